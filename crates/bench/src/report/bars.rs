//! Endpoints' throughput as bars, with the range of their rounds.

use super::svg::{WIDTH, opening, shortened};
use super::table::markup;
use crate::figures::rounded;
use crate::results::{Section, Series};

const TOP: f64 = 44.0;
const STEP: f64 = 40.0;
/// The rest is for the figure beside the longest bar.
const LONGEST: f64 = WIDTH - 150.0;

pub fn bars(section: &Section, colour_of: impl Fn(&str) -> &'static str) -> String {
    let range = |series: &Series| {
        let rates = series.rounds.iter().map(|run| run.total.per_second);
        rates.fold((f64::INFINITY, 0.0), |(least, most): (f64, f64), rate| (least.min(rate), most.max(rate)))
    };
    let scale = LONGEST / section.series.iter().map(|series| range(series).1).fold(1e-9, f64::max);
    let has_rounds = section.series.iter().any(|series| series.rounds.len() > 1);
    let unit =
        if has_rounds { "requests a second, with the range of the rounds" } else { "requests a second" };
    let mut svg = opening(&section.title(), unit, TOP + STEP * section.series.len() as f64);

    for (index, series) in section.series.iter().enumerate() {
        let (run, (least, most)) = (&series.pooled, range(series));
        let (name, colour) = (markup(&shortened(&run.endpoint)), colour_of(&run.endpoint));
        let ratio =
            section.ratio(series).filter(|_| index > 0).map(|it| format!(" ({}×)", rounded(it.median)));
        let figure = rounded(run.total.per_second) + &ratio.unwrap_or_default();
        let [length, least, most] = [run.total.per_second, least, most].map(|rate| (rate * scale).max(1.0));
        let (top, beside) = (TOP + STEP * index as f64, most + 8.0);
        svg += &format!(
            "<g transform=\"translate(0 {top})\"><text y=\"13\">{name}</text>\
             <rect y=\"18\" width=\"{length:.1}\" height=\"18\" rx=\"2\" fill=\"{colour}\"/>\
             <text class=\"heading\" x=\"{beside:.1}\" y=\"31\" font-weight=\"600\">{figure}</text>"
        );
        if has_rounds {
            svg += &format!(
                "<path d=\"M{least:.1} 23v8v-4H{most:.1}v-4v8\" fill=\"none\" stroke=\"currentColor\"/>"
            );
        }
        svg += "</g>\n";
    }
    svg + "</svg>\n"
}
