//! Runs seeds, each on a runtime of its own whose time is simulated.

use std::cell::Cell;
use std::ops::Range;
use std::panic;
use std::sync::Once;
use std::thread;

use parking_lot::Mutex;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;

const FAILURES_MAX: usize = 10;

thread_local! {
    /// The runtime swallows the panics of the store's tasks, so they are counted here.
    static PANICS: Cell<usize> = const { Cell::new(0) };
}

struct SimulatedTime(tokio::time::Instant);

impl FormatTime for SimulatedTime {
    fn format_time(&self, to: &mut Writer<'_>) -> std::fmt::Result {
        write!(to, "{:8.3}", self.0.elapsed().as_secs_f64())
    }
}

pub fn chosen() -> Option<Range<u64>> {
    let text = std::env::var("SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range such as 0..10000");
    Some(match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

/// The seed's transcript, or `None` if it failed.
pub fn run(seed: u64) -> Option<String> {
    static COUNT_PANICS: Once = Once::new();
    COUNT_PANICS.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANICS.set(PANICS.get() + 1);
            report(panic);
        }));
    });
    let panics = PANICS.get();
    let transcript = panic::catch_unwind(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(async {
            let _log = (chosen() == Some(seed..seed + 1)).then(|| {
                let log = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_test_writer();
                let log = log.with_target(false).with_timer(SimulatedTime(tokio::time::Instant::now()));
                tracing::subscriber::set_default(log.finish())
            });
            Box::pin(super::simulate(seed)).await
        })
    });
    let transcript = transcript.ok().filter(|_| PANICS.get() == panics);
    if transcript.is_none() {
        eprintln!("seed {seed} failed. To replay it: SEEDS={seed} cargo test -p apus-store no_seed");
    }
    transcript
}

pub fn run_all(seeds: Vec<u64>) {
    assert!(!seeds.is_empty(), "no seed was chosen");
    let (left, failed) = (Mutex::new(seeds.into_iter()), Mutex::new(Vec::new()));
    let next = || left.lock().next().filter(|_| failed.lock().len() < FAILURES_MAX);
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            let work = || {
                for seed in std::iter::from_fn(next).filter(|&seed| run(seed).is_none()) {
                    failed.lock().push(seed);
                }
            };
            thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, work).unwrap();
        }
    });
    let failed = failed.into_inner();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
