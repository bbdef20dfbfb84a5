use anyhow::Result;

use super::tables::rows_with_sums;
use crate::results::Run;

const HEADINGS: &str = "workload,stage,endpoint,sweep,sweep_value,round,users,containers,seconds,operation,size,\
                        count,errors,per_second,bytes_per_second";

/// A record for each operation and size of each run, and for their sums, whose size is `all`.
pub fn csv(runs: &[Run], percentile: f64) -> Result<String> {
    let mut percents = vec![50.0, 90.0, 95.0, 99.0, 99.9];
    if !percents.contains(&percentile) {
        percents.push(percentile);
    }
    let mut headings: Vec<_> = HEADINGS.split(',').map(str::to_owned).collect();
    for byte in ["first_byte", "last_byte"] {
        headings.extend(percents.iter().map(|percent| format!("{byte}_p{percent}_ms")));
        headings.extend(["mean", "max"].map(|figure| format!("{byte}_{figure}_ms")));
    }
    headings.push("worst_transaction_id".into());

    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(headings)?;
    for run in runs {
        for row in rows_with_sums(run) {
            let mut record = Vec::from([&run.workload, &run.stage, &run.endpoint].map(|text| inert(text)));
            record.push(optional(run.sweep.map(|point| point.parameter)));
            record.extend([optional(run.sweep.map(|point| point.value)), optional(run.round)]);
            record.extend([run.users.to_string(), optional(run.containers), format!("{:.3}", run.seconds)]);
            record.extend([
                inert(&row.operation),
                inert(&row.size),
                row.count.to_string(),
                row.errors.to_string(),
            ]);
            record.extend([format!("{:.2}", row.per_second), format!("{:.0}", row.bytes_per_second)]);
            for latency in [&row.first_byte, &row.last_byte] {
                record.extend(percents.iter().map(|percent| optional(latency.percentile(*percent))));
                record.extend([latency.mean(), latency.max()].map(optional));
            }
            record.push(inert(row.worst_transaction_id.as_deref().unwrap_or_default()));
            writer.write_record(record)?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Text that a spreadsheet won't take for a formula.
fn inert(text: &str) -> String {
    let text = super::table::printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
