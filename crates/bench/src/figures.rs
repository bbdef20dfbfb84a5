//! Numbers as a reader wants them.

use std::ops::RangeInclusive;

pub fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// Three digits, or as many as the whole part has.
pub fn rounded(number: f64) -> String {
    match number {
        0.0 => "0".into(),
        99.95.. => grouped(number.round() as u64),
        9.995.. => format!("{number:.1}"),
        0.9995.. => format!("{number:.2}"),
        _ => format!("{number:.3}"),
    }
}

/// Exact, in the largest unit that divides it.
pub fn size(bytes: u64) -> String {
    let units = [
        (1 << 30, "GiB"),
        (1_000_000_000, "GB"),
        (1 << 20, "MiB"),
        (1_000_000, "MB"),
        (1 << 10, "KiB"),
        (1000, "kB"),
    ];
    let fitting = units.into_iter().find(|(unit, _)| bytes > 0 && bytes.is_multiple_of(*unit));
    let (unit, name) = fitting.unwrap_or((1, "B"));
    format!("{} {name}", grouped(bytes / unit))
}

pub fn size_range(sizes: &RangeInclusive<u64>) -> String {
    let (least, most) = (size(*sizes.start()), size(*sizes.end()));
    if least == most { least } else { format!("{least} to {most}") }
}

/// Such as "1 user" or "2,048 users".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::{rounded, size};

    #[test]
    fn figures_keep_what_matters() {
        let figures = [0.0, 0.0412, 9.999, 45.67, 1_234_567.8].map(rounded);
        assert_eq!(figures, ["0", "0.041", "10.0", "45.7", "1,234,568"]);
        assert_eq!([0, 4096, 4097, 10_000_000].map(size), ["0 B", "4 KiB", "4,097 B", "10 MB"]);
    }
}
