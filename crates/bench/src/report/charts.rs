//! Which charts results get.

use super::bars::bars;
use super::svg::{Chart, Line};
use crate::machine::Usage;
use crate::results::{Latency, Parameter, Point, Row, Run, Section, Series, sections};

/// Told apart by the colour-blind too, on white and on black.
const COLOURS: [&str; 8] =
    ["#2f7ed8", "#e8830c", "#12a37f", "#c962a6", "#8a6fdf", "#a89a12", "#4cb5e0", "#8c6d58"];
const ERROR_COLOUR: &str = "#e0392d";
const PERCENTILE_MARKS: [&str; 6] = ["0%", "90%", "99%", "99.9%", "99.99%", "99.999%"];
/// Lines further apart than this factor get a logarithmic axis.
const WIDE_RANGE: f64 = 20.0;

pub struct Charts<'a> {
    sections: &'a [Section<'a>],
    /// An endpoint has one colour throughout.
    endpoints: Vec<&'a str>,
}

/// Each chart, with a name for its file.
pub fn svg_files(runs: &[Run]) -> Vec<(String, String)> {
    let sections = sections(runs);
    let charts = Charts::new(&sections);
    let drawn = |chart: Chart| (chart.title.clone(), chart.svg());
    let mut all: Vec<_> = charts.of_sweeps().into_iter().map(drawn).collect();
    for section in &sections {
        let titled = |chart: Chart| Chart { title: format!("{}: {}", section.title(), chart.title), ..chart };
        all.extend(charts.bars(section).map(|svg| (section.title(), svg)));
        all.extend(charts.of_section(section).into_iter().map(titled).map(drawn));
    }
    let file = |(number, (title, svg)): (u32, (String, String))| {
        let title = title.to_lowercase();
        let words =
            title.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        (format!("{number:02}-{:.120}.svg", words.collect::<Vec<_>>().join("-")), svg)
    };
    (1..).zip(all).map(file).collect()
}

fn line(name: &str, colour: usize, points: Vec<(f64, f64)>) -> Line {
    Line { name: name.into(), colour: COLOURS[colour % COLOURS.len()], is_dashed: false, points }
}

fn over_time(title: &str, unit: &'static str, run: &Run, lines: Vec<Line>) -> Chart {
    let (title, x_title, warm_up) = (title.into(), "seconds".into(), run.warm_up.seconds as f64);
    Chart { title, unit, x_title, warm_up, lines, ..Chart::default() }
}

fn is_wide(values: impl Iterator<Item = f64> + Clone) -> bool {
    let values = values.filter(|value| *value > 0.0);
    values.clone().fold(0.0, f64::max) > WIDE_RANGE * values.fold(f64::INFINITY, f64::min)
}

impl<'a> Charts<'a> {
    pub fn new(sections: &'a [Section<'a>]) -> Self {
        let mut endpoints = Vec::new();
        for series in sections.iter().flat_map(|section| &section.series) {
            if !endpoints.contains(&series.pooled.endpoint.as_str()) {
                endpoints.push(&series.pooled.endpoint);
            }
        }
        Self { sections, endpoints }
    }

    fn colour_of(&self, endpoint: &str) -> &'static str {
        COLOURS[self.endpoints.iter().position(|name| *name == endpoint).unwrap_or(0) % COLOURS.len()]
    }

    fn line_of(&self, endpoint: &str, points: Vec<(f64, f64)>) -> Line {
        Line { name: endpoint.into(), colour: self.colour_of(endpoint), is_dashed: false, points }
    }

    /// As SVG; none for a lone endpoint.
    pub fn bars(&self, section: &Section) -> Option<String> {
        (section.series.len() > 1).then(|| bars(section, |endpoint| self.colour_of(endpoint)))
    }

    pub fn of_section(&self, section: &Section) -> Vec<Chart> {
        let mut charts = vec![self.throughput(section), self.latency(section), self.speed_up(section)];
        charts.extend(section.series.iter().flat_map(machines));
        charts.retain(|chart| !chart.is_empty());
        charts
    }

    fn throughput(&self, section: &Section) -> Chart {
        let mut lines = Vec::new();
        for run in section.series.iter().flat_map(|series| &series.rounds) {
            lines.push(self.line_of(&run.endpoint, run.rates(|second| second.count)));
            if !run.causes.is_empty() {
                let (name, points) =
                    (format!("errors of {}", run.endpoint), run.rates(|second| second.errors));
                lines.push(Line { name, colour: ERROR_COLOUR, is_dashed: true, points });
            }
        }
        let has_rounds = section.series[0].rounds.len() > 1;
        let title = if has_rounds { "Throughput, a line for each round" } else { "Throughput" };
        let is_logarithmic = is_wide(section.series.iter().map(|series| series.pooled.total.per_second));
        Chart { is_logarithmic, ..over_time(title, "requests a second", section.series[0].rounds[0], lines) }
    }

    /// The x axis counts nines, which gives the tail as much room as the middle.
    fn latency(&self, section: &Section) -> Chart {
        let curve = |latency: &Latency| -> Vec<_> {
            let reach = (latency.count() as f64).log10().min(PERCENTILE_MARKS.len() as f64 - 1.0);
            let steps = if latency.count() > 1 { 100 } else { 0 };
            let nines = (0..=steps).map(|step| (f64::from(step) / 100.0).powi(2) * reach);
            nines
                .filter_map(|nines| Some((nines, latency.percentile(100.0 - 100.0 / 10f64.powf(nines))?)))
                .collect()
        };
        let lines: Vec<_> = if let [Series { pooled: run, .. }] = section.series.as_slice() {
            let operations = run.rows.chunk_by(|one, next| one.operation == next.operation);
            let sums = operations.map(|rows| Row::sum(&rows[0].operation, rows, run.seconds));
            sums.enumerate().map(|(index, row)| line(&row.operation, index, curve(&row.last_byte))).collect()
        } else {
            let runs = section.series.iter().map(|series| &series.pooled);
            runs.map(|run| self.line_of(&run.endpoint, curve(&run.total.last_byte))).collect()
        };
        let reach =
            lines.iter().filter_map(|line| line.points.last()).fold(1.0, |most, point| point.0.max(most));
        let marks = (0..=reach.ceil() as u8).zip(PERCENTILE_MARKS);
        let mut x_marks: Vec<_> = marks.map(|(nines, text)| (f64::from(nines), text.to_owned())).collect();
        x_marks.insert(1, (2f64.log10(), "50%".into()));
        Chart {
            title: "Latency distribution".into(),
            unit: "milliseconds to the last byte",
            x_title: "percentile".into(),
            x_marks,
            is_logarithmic: true,
            lines,
            ..Chart::default()
        }
    }

    /// Against the baseline in the same second of the same round; alone, against its own first second. Rounds
    /// follow each other, so a server that is slow to warm up shows it.
    fn speed_up(&self, section: &Section) -> Chart {
        let baseline = &section.series[0];
        let is_alone = section.series.len() == 1;
        let opening = baseline.rounds[0].rates(|second| second.count).into_iter().find(|rate| rate.1 > 0.0);
        let mut lines = Vec::new();
        for series in section.series.iter().skip(usize::from(!is_alone)) {
            let (mut points, mut earlier) = (Vec::new(), 0.0);
            for (run, other) in series.beside(baseline) {
                let pairs =
                    run.rates(|second| second.count).into_iter().zip(other.rates(|second| second.count));
                let mut end = 0.0;
                for ((time, rate), beside) in pairs {
                    let (_, base) = opening.filter(|_| is_alone).unwrap_or(beside);
                    points.extend((base > 0.0).then(|| (earlier + time, rate / base)));
                    end = time;
                }
                earlier += end;
            }
            if !is_alone || points.len() > 1 {
                lines.push(self.line_of(&series.pooled.endpoint, points));
            }
        }
        let against = if is_alone { "the first second" } else { &baseline.pooled.endpoint };
        let chart =
            over_time(&format!("Speed-up over {against}"), "times the throughput", baseline.rounds[0], lines);
        match baseline.rounds.len() {
            1 => Chart { least_top: 1.0, ..chart },
            _ => {
                Chart { least_top: 1.0, warm_up: 0.0, x_title: "seconds, round after round".into(), ..chart }
            }
        }
    }

    pub fn of_sweeps(&self) -> Vec<Chart> {
        let mut sweeps: Vec<Vec<(Point, &Section)>> = Vec::new();
        for section in self.sections {
            let Some(point) = section.baseline().sweep else { continue };
            let is_same = |sweep: &&mut Vec<(Point, &Section)>| {
                sweep[0].0.parameter == point.parameter && sweep[0].1.work() == section.work()
            };
            match sweeps.iter_mut().find(is_same) {
                Some(sweep) => sweep.push((point, section)),
                None => sweeps.push(vec![(point, section)]),
            }
        }
        let mut charts = Vec::new();
        for mut sweep in sweeps {
            sweep.sort_by_key(|(point, _)| point.value);
            charts.push(self.sweep(&sweep, "throughput", "requests a second", |row| Some(row.per_second)));
            if sweep[0].0.parameter == Parameter::Size {
                let megabytes = |row: &Row| (row.bytes > 0).then_some(row.bytes_per_second / 1e6);
                charts.push(self.sweep(&sweep, "bandwidth", "MB a second", megabytes));
            }
            let unit = "milliseconds to the last byte, 99th percentile";
            charts.push(self.sweep(&sweep, "latency", unit, |row| row.last_byte.percentile(99.0)));
        }
        charts.retain(|chart| !chart.is_empty());
        charts
    }

    fn sweep(
        &self,
        sweep: &[(Point, &Section)],
        name: &str,
        unit: &'static str,
        figure: fn(&Row) -> Option<f64>,
    ) -> Chart {
        let x = |point: &Point| (point.value as f64).max(0.5).ln();
        let line = |endpoint: &&str| {
            let points = sweep.iter().filter_map(|(point, section)| {
                let series = section.series.iter().find(|series| series.pooled.endpoint == *endpoint)?;
                Some((x(point), figure(&series.pooled.total)?))
            });
            self.line_of(endpoint, points.collect())
        };
        let lines: Vec<_> = self.endpoints.iter().map(line).collect();
        let (first, section) = sweep[0];
        Chart {
            title: format!("{}: {name} by {}", section.work(), first.parameter),
            unit,
            x_title: format!("{}, log scale", first.parameter),
            x_marks: sweep.iter().map(|(point, _)| (x(point), point.value_text())).collect(),
            is_logarithmic: is_wide(lines.iter().flat_map(|line| &line.points).map(|point| point.1)),
            lines,
            ..Chart::default()
        }
    }
}

/// Of the last round.
fn machines(series: &Series) -> Vec<Chart> {
    let run = series.rounds[series.rounds.len() - 1];
    let telling = run.machines.iter().filter(|machine| machine.usage.is_telling());
    let charts = telling.map(|machine| {
        let percents = |share: &dyn Fn(&Usage) -> f64| -> Vec<_> {
            let seconds = (0..).zip(&machine.timeline).filter(|(_, usage)| usage.is_telling());
            seconds
                .map(|(start, it)| (f64::from(start) + it.seconds.min(1.0), share(it).min(1.0) * 100.0))
                .collect()
        };
        let workers = machine.workers.max(1) as f64;
        let mut lines = vec![
            line("CPU", 4, percents(&|usage| usage.cpu_busy)),
            line("load generator's threads", 3, percents(&|usage| usage.generator_cores / workers)),
            line("disk", 5, percents(&|usage| usage.disk_busy)),
        ];
        if machine.usage.network_busy > 0.0 {
            lines.push(line("network", 6, percents(&|usage| usage.network_busy)));
        }
        let title = format!("Load machine {}, against {}", machine.host, run.endpoint);
        Chart { least_top: 100.0, ..over_time(&title, "% busy", run, lines) }
    });
    charts.collect()
}
