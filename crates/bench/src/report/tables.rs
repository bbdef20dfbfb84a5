//! What the text and the page both say.

use super::table::{Column, Table};
use crate::figures::{counted, grouped, rounded};
use crate::results::{Row, Run, Section, Series};

fn milliseconds(figure: Option<f64>) -> String {
    figure.map_or("-".into(), rounded)
}

/// A run's rows, with a sum for each operation that has several sizes, and the total if it adds anything.
pub fn rows_with_sums(run: &Run) -> Vec<Row> {
    let mut operations: Vec<&str> = Vec::new();
    for row in &run.rows {
        if !operations.contains(&row.operation.as_str()) {
            operations.push(&row.operation);
        }
    }
    let mut rows = Vec::new();
    for operation in &operations {
        let sizes: Vec<_> = run.rows.iter().filter(|row| row.operation == *operation).collect();
        rows.extend(sizes.iter().copied().cloned());
        rows.extend((sizes.len() > 1).then(|| Row::sum(operation, sizes, run.seconds)));
    }
    rows.extend((operations.len() != 1).then(|| run.total.clone()));
    rows
}

pub fn operations(run: &Run, percentile: f64) -> Table {
    let mut percents = vec![50.0, percentile, 99.0];
    percents.sort_by(f64::total_cmp);
    percents.dedup();
    let mut columns = vec![Column::text("operation"), Column::text("size")];
    columns.extend(["done", "errors", "per s", "MB/s"].map(Column::number));
    for group in ["first byte, ms", "last byte, ms"] {
        columns.extend(percents.iter().map(|percent| Column::grouped(group, &format!("p{percent}"))));
        columns.push(Column::grouped(group, "max"));
    }
    columns.push(Column::text("worst transaction"));

    let cells = |row: Row| {
        let mut cells = vec![row.operation, row.size, grouped(row.count), grouped(row.errors)];
        cells.extend([row.per_second, row.bytes_per_second / 1e6].map(rounded));
        for latency in [&row.first_byte, &row.last_byte] {
            cells.extend(percents.iter().map(|percent| milliseconds(latency.percentile(*percent))));
            cells.push(milliseconds(latency.max()));
        }
        cells.push(row.worst_transaction_id.unwrap_or_else(|| "-".into()));
        cells
    };
    let rows = rows_with_sums(run);
    let sums = (0..rows.len()).filter(|index| rows[*index].size == "all").collect();
    Table { columns, rows: rows.into_iter().map(cells).collect(), sums }
}

/// A line for each endpoint in each section.
pub fn summary(sections: &[Section]) -> Table {
    let compares = sections.iter().any(|section| section.series.len() > 1);
    let mut columns = vec![Column::text("workload"), Column::text("endpoint")];
    columns.extend(["per s", "MB/s", "p50, ms", "p99, ms", "errors"].map(Column::number));
    if compares {
        columns.extend(["ratio", "range of rounds"].map(Column::number));
    }
    columns.push(Column::text("limit"));

    let mut rows = Vec::new();
    for section in sections {
        for (index, series) in section.series.iter().enumerate() {
            let Run { endpoint, total, limit, .. } = &series.pooled;
            let latency = &total.last_byte;
            let mut cells = vec![if index == 0 { section.title() } else { String::new() }, endpoint.clone()];
            cells.extend([total.per_second, total.bytes_per_second / 1e6].map(rounded));
            cells.extend([50.0, 99.0].map(|percent| milliseconds(latency.percentile(percent))));
            cells.push(grouped(total.errors));
            if compares {
                cells.extend(match section.ratio(series).filter(|_| index > 0) {
                    Some(ratio) => {
                        let range = format!("{} to {}", rounded(ratio.min), rounded(ratio.max));
                        [
                            rounded(ratio.median) + "×",
                            if ratio.rounds.len() > 1 { range } else { String::new() },
                        ]
                    }
                    None if index == 0 && section.series.len() > 1 => ["baseline".into(), String::new()],
                    None => ["-".into(), String::new()],
                });
            }
            cells.push(limit.resource.name().into());
            rows.push(cells);
        }
    }
    Table { columns, rows, sums: Vec::new() }
}

/// How the load was made.
pub fn setting(series: &Series) -> String {
    let run = &series.pooled;
    let mut parts = vec![counted(run.users as u64, "user")];
    parts.extend(run.containers.map(|count| counted(count, "container")));
    parts.extend(run.target_rate.map(|rate| format!("a set rate of {}/s", rounded(rate))));
    parts.extend((run.machines.len() > 1).then(|| counted(run.machines.len() as u64, "load machine")));
    parts.extend((series.rounds.len() > 1).then(|| counted(series.rounds.len() as u64, "round")));
    parts.push(format!("{} s measured", rounded(run.seconds)));
    parts.join(", ")
}

pub struct Remark {
    pub topic: &'static str,
    pub text: String,
}

/// What a table doesn't show.
pub fn remarks(series: &Series) -> Vec<Remark> {
    let run = &series.pooled;
    let mut remarks = Vec::new();
    let mut remark = |topic, text| remarks.push(Remark { topic, text });
    for (name, cause) in &run.causes {
        remark("Errors", format!("{} × {}", grouped(cause.count), cause.describe(name)));
    }
    if run.warm_up.seconds > 0 {
        let rate = rounded(run.warm_up.count as f64 / run.warm_up.seconds as f64);
        let errors = counted(run.warm_up.errors, "error");
        remark(
            "Warm-up",
            format!("{} s at {rate}/s with {errors}, left out of the table.", run.warm_up.seconds),
        );
    }
    if series.rounds.len() > 1 {
        let rates: Vec<_> =
            series.rounds.iter().map(|round| rounded(round.total.per_second) + "/s").collect();
        remark("Rounds", rates.join(", "));
    }
    if run.interrupted {
        remark("Note", "It was interrupted.".into());
    }
    if let Some(rate) = run.missed_rate() {
        let reached = rounded(run.total.per_second);
        let cause = "Latencies include the wait for a free user";
        remark("Note", format!("It reached {reached}/s of the {}/s asked for. {cause}.", rounded(rate)));
    }
    run.notes.iter().for_each(|note| remark("Note", note.clone()));
    remark("Limit", format!("{}. {}", run.limit.resource.name(), run.limit.explanation));
    for machine in run.machines.iter().filter(|machine| machine.usage.is_telling()) {
        let usage = &machine.usage;
        let mut text = format!(
            "{}: CPU {:.0}% of {}, load generator {:.2} cores; network {} MB/s; disk {:.0}% busy",
            machine.host,
            usage.cpu_busy * 100.0,
            counted(machine.cores as u64, "core"),
            usage.generator_cores,
            rounded(usage.network_bytes_per_second / 1e6),
            usage.disk_busy * 100.0,
        );
        if machine.server_is_local {
            let writes = rounded(machine.disk_writes_per_request);
            let kilobytes = rounded(machine.disk_bytes_per_request / 1000.0);
            text += &format!(", {writes} writes and {kilobytes} kB a request");
        }
        remark("Machine", text);
    }
    remarks
}
