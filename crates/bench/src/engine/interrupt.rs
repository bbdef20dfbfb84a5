//! The first Ctrl-C ends the measuring, which keeps its figures and tidies up. The second ends the process.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};

use crate::progress::announce;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// How long a sleeper may take to notice an interrupt.
pub(super) const NAP: Duration = Duration::from_millis(200);

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub fn watch_for_interrupts() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _context = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    std::thread::Builder::new().spawn(move || {
        runtime.block_on(async {
            loop {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                if INTERRUPTED.swap(true, Ordering::Relaxed) {
                    std::process::exit(130);
                }
                announce("Stopping and tidying up; interrupt again to end at once.");
            }
        })
    })?;
    Ok(())
}

/// Sleeps, unless interrupted.
pub fn pause(length: Duration) {
    let began = Instant::now();
    while let Some(left) = length.checked_sub(began.elapsed()).filter(|_| !interrupted()) {
        std::thread::sleep(left.min(NAP));
    }
}
