//! What a long-running command asks of its process: a log, file descriptors, a runtime and signals.

use std::io;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// How long work that is stuck on a disk may hold up the end of the process.
const LAST_WAIT: Duration = Duration::from_secs(10);

/// Harmless to call again.
pub fn prepare() {
    log_to_stderr();
    apus_catalog::Embedded::capture_engine_log();
    raise_open_file_limit();
}

/// Runs `work` on a runtime with a thread for each core.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_timeout(LAST_WAIT);
    outcome
}

/// Sends the log to standard error, unless the program has a subscriber already.
fn log_to_stderr() {
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
    // Reporting a failed write would panic, and every write fails once a terminal has hung up.
    let _ = log.log_internal_errors(false).try_init();
}

/// Each connection and each open volume is a descriptor, and the usual soft limit is only 1,024.
fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}

/// Clients get at most half the descriptors, so that however many come, the store can still open its files.
pub fn affordable_connections(wanted: NonZeroU32) -> NonZeroU32 {
    let half = getrlimit(Resource::Nofile).current.and_then(|limit| u32::try_from(limit / 2).ok());
    let affordable = half.and_then(NonZeroU32::new).map_or(wanted, |half| half.min(wanted));
    if affordable < wanted {
        tracing::info!(
            "the limit on open files leaves room for {affordable} connections at once, not {wanted}"
        );
    }
    affordable
}

/// Calls `act` at each SIGHUP after this call, for as long as the future is run.
pub fn on_hangup(act: impl Fn()) -> io::Result<impl Future<Output = ()>> {
    let mut hangups = signal(SignalKind::hangup())?;
    Ok(async move {
        while hangups.recv().await.is_some() {
            act();
        }
    })
}

/// Resolves at the first SIGTERM or SIGINT after this call. A second one ends the process at once, which
/// loses no acknowledged write. From this call on, SIGHUP ends nothing.
pub fn stop_signal() -> io::Result<impl Future<Output = ()> + use<>> {
    tokio::spawn(on_hangup(|| tracing::info!("going on after SIGHUP; changed settings take a restart"))?);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (stop, stopping) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let mut next = async || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        next().await;
        tracing::info!("stopping once the running requests finish; signal again to stop at once");
        let _ = stop.send(());
        next().await;
        std::process::exit(1);
    });
    Ok(async move {
        let _ = stopping.await;
    })
}
