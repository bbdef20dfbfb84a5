//! One page that needs nothing else: no script, font or image from anywhere.

use std::time::{Duration, UNIX_EPOCH};

use super::charts::Charts;
use super::svg::Chart;
use super::table::markup;
use super::tables::{Remark, operations, remarks, setting, summary};
use crate::figures::counted;
use crate::results::{Run, Section, sections};

const STYLE: &str = include_str!("page.css");
/// Up to this many, the sections start open.
const FEW_SECTIONS: usize = 3;
/// The year 9999, the last that has a timestamp.
const LAST_SECOND: u64 = 253_402_300_799;

pub fn html(runs: &[Run], percentile: f64) -> String {
    let sections = sections(runs);
    let charts = Charts::new(&sections);
    let first = runs.first().map_or("", |run| &run.workload);
    let title =
        markup(if runs.iter().all(|run| run.workload == first) { first } else { "Benchmark results" });
    let started = runs.iter().map(|run| run.started as u64).min().unwrap_or(0).min(LAST_SECOND);
    let started = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(started)).to_string();
    let started = started.replace('T', " ").replace('Z', " UTC");

    // A sweep has its own charts in the summary, so its bars go with each of its sections.
    let bars = |section: &Section, of_sweep: bool| {
        charts.bars(section).filter(|_| section.baseline().sweep.is_some() == of_sweep)
    };
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title} · apus bench</title>\n<style>\n{STYLE}</style>\n<main>\n\
         <header><h1>{title}</h1><p>apus bench · {} · {started}</p></header>\n\
         <section><h2>Summary</h2>\n{}{}</section>\n",
        counted(runs.len() as u64, "run"),
        summary(&sections).html(),
        figures(sections.iter().filter_map(|section| bars(section, false)), &charts.of_sweeps()),
    );
    for section in &sections {
        let open = if sections.len() <= FEW_SECTIONS { " open" } else { "" };
        page += &format!("<details{open}><summary><h2>{}</h2></summary>\n", markup(&section.title()));
        page += &figures(bars(section, true).into_iter(), &charts.of_section(section));
        page += &details(section, percentile);
        page += "</details>\n";
    }
    page + "<footer>Failed requests count as errors, never as throughput or latency. A ratio is the median over \
            the rounds. MB is 1,000,000 bytes.</footer>\n</main>\n</html>\n"
}

fn figures(drawn: impl Iterator<Item = String>, charts: &[Chart]) -> String {
    let all = drawn.chain(charts.iter().map(Chart::svg));
    let figures: String = all.map(|svg| format!("<figure>{svg}</figure>\n")).collect();
    if figures.is_empty() { figures } else { format!("<div class=\"charts\">\n{figures}</div>\n") }
}

fn details(section: &Section, percentile: f64) -> String {
    let mut html = String::new();
    for series in &section.series {
        let (endpoint, setting) = (markup(&series.pooled.endpoint), markup(&setting(series)));
        html += &format!("<h3>{endpoint} <small>{setting}</small></h3>\n");
        html += &operations(&series.pooled, percentile).html();
        html += "<dl>\n";
        for Remark { topic, text } in remarks(series) {
            html +=
                &format!("<dt class=\"{}\">{topic}</dt><dd>{}</dd>\n", topic.to_lowercase(), markup(&text));
        }
        html += "</dl>\n";
    }
    html
}
