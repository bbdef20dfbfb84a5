//! What a long-running command asks of its process: a log, file descriptors, and signals.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Sends the log to standard error, unless the program has a subscriber already.
pub fn log_to_stderr() {
    let _ = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).try_init();
}

/// Each connection and each open volume is a descriptor, and the usual soft limit is only 1,024.
pub fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}

/// Resolves at the first SIGTERM or SIGINT after this call. A second one ends the process at once, which
/// loses no acknowledged write.
pub fn stop_signal() -> io::Result<impl Future<Output = ()> + use<>> {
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
