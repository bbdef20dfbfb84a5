//! What stalled connections cost.
//!
//! With `STALLED` set to a number of connections, every kind is measured, or those whose names hold `STALLED_KIND`.
//! Without it, fewer connections of a few kinds are, and the rest is projected.

use std::time::Duration;

use super::kinds::{KINDS, Kind, Over, fill, stall};
use super::requests;
use super::site::Site;
use crate::harness::{Launch, eventually};
use crate::uploads::peak_memory_bytes;

const PROMISED_CONNECTIONS: usize = 10_000;
const PROMISED_BYTES: usize = 1 << 30;
/// The first half uses up the server's budgets, so that the second shows what each further connection costs.
const CONNECTIONS_BY_DEFAULT: usize = 2400;
const KINDS_BY_DEFAULT: [(&str, Over); 5] = [
    ("stranger's bulk delete", Over::Http),
    ("listing", Over::Http),
    ("large handshake", Over::RawHttps),
    ("large head", Over::Http),
    ("upload with many headers", Over::Http),
];

/// The peak, once the server has taken in all that it was sent.
fn settled_peak_bytes(site: &Site) -> usize {
    site.serves_others();
    let mut last = 0;
    eventually("memory stops growing", || {
        std::thread::sleep(Duration::from_millis(200));
        let before = std::mem::replace(&mut last, peak_memory_bytes(&site.node));
        (last < before + (256 << 10)).then_some(last)
    })
}

/// The peak with the promised number of connections: measured, or projected from fewer.
fn peak_bytes(kind: &Kind, over: Over, count: usize) -> usize {
    let site = Site::start(Launch::serve(), over != Over::Http, |node| {
        fill(node);
        if requests::KINDS.iter().any(|other| other.name == kind.name) {
            requests::fill(node);
        }
    });
    let (bytes, mut stalled) = ((kind.bytes)(&site), Vec::new());
    let [half, whole] = [(); 2].map(|()| {
        stalled.extend((0..count / 2).map(|_| stall(&site, over, &bytes)));
        settled_peak_bytes(&site)
    });
    let each = whole.saturating_sub(half) / (count / 2);
    let peak = whole + each * PROMISED_CONNECTIONS.saturating_sub(count);
    let scheme = if over == Over::Http { "HTTP" } else { "HTTPS" };
    println!(
        "{} over {scheme}: {} MiB, and {} KiB for each of the later half",
        kind.name,
        peak >> 20,
        each >> 10
    );
    peak
}

#[test]
fn ten_thousand_stalled_connections_of_any_kind_fit_in_a_gibibyte_and_hold_up_nobody() {
    super::allow_many_sockets();
    let count = std::env::var("STALLED").ok().map(|count| count.parse().unwrap());
    let wanted = std::env::var("STALLED_KIND").unwrap_or_default();
    let mut cases = Vec::from_iter(
        KINDS.iter().chain(requests::KINDS).flat_map(|kind| kind.over.iter().map(move |&over| (kind, over))),
    );
    cases.retain(|&(kind, over)| match count {
        Some(_) => kind.name.contains(&wanted),
        None => KINDS_BY_DEFAULT.contains(&(kind.name, over)),
    });
    assert!(!cases.is_empty(), "no kind is named {wanted:?}");
    let count = count.unwrap_or(CONNECTIONS_BY_DEFAULT);
    // A projection multiplies the noise of its measurement, so only the full number can fail a kind.
    let too_large = cases.into_iter().filter(|&(kind, over)| {
        peak_bytes(kind, over, count) >= PROMISED_BYTES
            && (count >= PROMISED_CONNECTIONS
                || peak_bytes(kind, over, PROMISED_CONNECTIONS) >= PROMISED_BYTES)
    });
    assert_eq!(Vec::from_iter(too_large.map(|(kind, _)| kind.name)), [""; 0]);
}
