//! Values as flags and files spell them, with their limits.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::figures::grouped;

const MAX_OBJECT_BYTES: u64 = 5 << 40;
const MAX_SECONDS: u64 = 30 * 24 * 3600;

pub fn whole(text: &str, range: RangeInclusive<u64>) -> Result<u64> {
    // Every limit is far below 2^53, so a float is exact, and reads 1e6 and 500.0 too.
    let number = text.trim().replace('_', "").parse::<f64>().ok().filter(|number| number.fract() == 0.0);
    let is_ambiguous = text.trim().ends_with(".000");
    let (least, most) = range.into_inner();
    let number = number.filter(|number| (least as f64..=most as f64).contains(number) && !is_ambiguous);
    number.map(|number| number as u64).with_context(|| {
        format!("{text:?} isn't a whole number from {least} to {}, in plain digits", grouped(most))
    })
}

pub fn count(text: &str) -> Result<u64> {
    whole(text, 0..=1_000_000_000_000)
}

pub fn positive_count(text: &str) -> Result<u64> {
    whole(text, 1..=1_000_000_000_000)
}

pub fn users(text: &str) -> Result<usize> {
    whole(text, 1..=100_000).map(|users| users as usize)
}

pub fn containers(text: &str) -> Result<u64> {
    whole(text, 1..=10_000_000)
}

/// Bytes. A lone k, M or G is a power of 1,024, as in swift-bench; kB, MB and KiB mean what they say.
pub fn size(text: &str) -> Result<u64> {
    let mut spelt = text.trim().to_ascii_lowercase();
    if spelt.ends_with(['k', 'm', 'g', 't']) {
        spelt.push_str("ib");
    }
    let bytes =
        if spelt.ends_with('b') { spelt.parse().ok().map(|size: bytesize::ByteSize| size.0) } else { None };
    bytes
        .or_else(|| whole(text, 0..=MAX_OBJECT_BYTES).ok())
        .filter(|bytes| *bytes <= MAX_OBJECT_BYTES)
        .with_context(|| format!("{text:?} isn't a size up to 5 TiB, such as 4096, 64k or 10MB"))
}

/// A number of seconds, or a length with a unit, such as `5m`. Zero is allowed.
pub fn time(text: &str) -> Result<Duration> {
    let time = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text.trim()).ok(),
    };
    time.filter(|time| time.as_secs() <= MAX_SECONDS)
        .with_context(|| format!("{text:?} isn't a time up to 30 days, such as 30 (seconds) or 5m"))
}

pub fn positive_time(text: &str) -> Result<Duration> {
    let time = time(text)?;
    ensure!(!time.is_zero(), "the time must be above zero");
    Ok(time)
}

pub fn whole_seconds(text: &str) -> Result<Duration> {
    let time = time(text)?;
    ensure!(time.subsec_nanos() == 0, "{text:?} isn't a whole number of seconds");
    Ok(time)
}

pub fn decimal(text: &str, range: RangeInclusive<f64>) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|number| range.contains(number));
    number.with_context(|| format!("{text:?} isn't a number from {} to {}", range.start(), range.end()))
}

pub fn yes_or_no(text: &str) -> Result<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "yes" | "y" | "true" | "t" | "on" | "1" => Ok(true),
        "no" | "n" | "false" | "f" | "off" | "0" => Ok(false),
        _ => bail!("{text:?} is neither yes nor no"),
    }
}

/// A container's or a policy's.
pub fn name(text: &str) -> Result<String> {
    let is_sound = !text.is_empty() && !text.contains(|letter: char| letter == '/' || letter.is_control());
    ensure!(is_sound, "{text:?} isn't a name: it must have some text, and no slash");
    ensure!(!text.contains('\u{fffd}'), "{text:?} isn't UTF-8; save the file as UTF-8");
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::{count, size};

    #[test]
    fn sizes_read_as_swift_bench_and_people_write_them() {
        let sizes =
            ["40960", "40k", "40K", "40 KiB", "40KB", "2M", "1.5k", "1e3", "0"].map(|it| size(it).unwrap());
        assert_eq!(sizes, [40_960, 40_960, 40_960, 40_960, 40_000, 2 << 20, 1536, 1000, 0]);
        assert!(
            ["", "k", "-1", "1.5", "40,960", "6T", "nan", "4 parsecs"].iter().all(|it| size(it).is_err())
        );
    }

    #[test]
    fn a_count_that_could_be_read_two_ways_is_refused() {
        assert_eq!(["1_000", "1e3", "1000.0"].map(|it| count(it).unwrap()), [1000; 3]);
        assert!(["1,000", "1.000", "1.500", "inf"].iter().all(|it| count(it).is_err()));
    }
}
