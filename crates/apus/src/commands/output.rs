//! What commands print: a table for people, or JSON for programs.

use std::io::{self, ErrorKind, Write};

use anyhow::Result;
use serde::Serialize;

#[derive(clap::Args)]
pub struct OutputFlags {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl OutputFlags {
    /// A reader that has seen enough, as `head` has, is no failure.
    pub fn print<T: Serialize>(&self, value: &T, describe: impl FnOnce(&T) -> String) -> Result<()> {
        let text = if self.json { serde_json::to_string_pretty(value)? } else { describe(value) };
        match writeln!(io::stdout(), "{}", text.trim_end()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// Spells control characters out, so that no name can drive the terminal.
pub fn harmless(text: String) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Aligns the columns.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [headings.map(str::to_owned)]
        .into_iter()
        .chain(rows.into_iter().map(|row| row.map(harmless)))
        .collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// Such as "1 object" or "20 objects".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
