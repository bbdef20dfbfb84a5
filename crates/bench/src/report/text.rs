use super::table::printable;
use super::tables::{Remark, operations, remarks, setting, summary};
use crate::results::{Run, sections};

pub fn text(runs: &[Run], percentile: f64) -> String {
    let sections = sections(runs);
    let mut blocks = Vec::new();
    for section in &sections {
        for series in &section.series {
            let heading = format!("{} on {}: {}", section.title(), series.pooled.endpoint, setting(series));
            let mut block =
                format!("{}\n{}", printable(&heading), operations(&series.pooled, percentile).text());
            for Remark { topic, text } in remarks(series) {
                block += &format!("{topic}: {}\n", printable(&text));
            }
            blocks.push(block);
        }
    }
    if blocks.len() > 1 {
        blocks.push(summary(&sections).text());
    }
    blocks.join("\n")
}
