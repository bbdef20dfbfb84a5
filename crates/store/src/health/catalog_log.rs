//! What the state of a lone node's catalog means to an operator.

use std::path::PathBuf;

use apus_catalog::{CopyState, LogCopy, LogStatus};

use crate::{Health, Problem, Store};

impl Store {
    /// It needs neither the catalog nor a disk to answer.
    #[doc(hidden)]
    pub fn catalog_log(&self) -> Option<LogStatus> {
        self.catalog().log_status()
    }

    pub(super) fn with_catalog_log(&self, mut health: Health) -> Health {
        health.problems.extend(self.catalog().damage().map(|damage| Problem {
            cause: Some(damage),
            ..Problem::new(
                "catalog_damaged",
                "The catalog's files are damaged, and it has no log to be rebuilt from.",
                "Stop the node and run `apus salvage --force`. Until then some names can't be read, and in \
                 time writes get 503.",
            )
        }));
        health.catalog_log = self.catalog_log();
        // An outage shows as a catalog that takes no commits.
        if let Some(log) = health.catalog_log.as_ref().filter(|log| log.outage.is_none()) {
            let has_no_spare = log.working_copies() < log.wanted_copies.min(2);
            if has_no_spare { &mut health.problems } else { &mut health.warnings }
                .extend(short_of_copies(log));
            health.warnings.extend(displaced(log).into_iter().chain(set_aside(&log.set_aside)));
        }
        Health { healthy: health.problems.is_empty(), ..health }
    }
}

fn short_of_copies(log: &LogStatus) -> Option<Problem> {
    let fault = |LogCopy { folder, state, .. }: &LogCopy| {
        let fault = match state {
            CopyState::InStep => return None,
            CopyState::Behind => "its disk is slow, so it is behind",
            CopyState::Filling => "it is being filled",
            CopyState::Lost { cause } => cause,
        };
        Some(format!("{}: {fault}", folder.display()))
    };
    let in_step = log.copies.iter().filter(|copy| copy.state == CopyState::InStep).count();
    let faults = Vec::from_iter(log.copies.iter().filter_map(fault));
    (in_step < log.wanted_copies).then(|| Problem {
        cause: (!faults.is_empty()).then(|| faults.join("; ")),
        ..Problem::new(
            "catalog_log_short",
            format!("The catalog's log is in step on {in_step} of {} disks.", log.wanted_copies),
            "Bring that disk back, give it room, or put a blank one in its place. It then gets the log by itself.",
        )
    })
}

fn displaced(log: &LogStatus) -> Option<Problem> {
    let named = log.displaced_from.as_ref()?.display();
    Some(Problem::new(
        "catalog_displaced",
        format!("The catalog's index is in {}, since {named} can't be used.", log.index.display()),
        format!("Mend or replace that disk, make the folder {named}, and restart the node."),
    ))
}

fn set_aside(folders: &[PathBuf]) -> Option<Problem> {
    let folders = Vec::from_iter(folders.iter().map(|folder| folder.display().to_string()));
    (!folders.is_empty()).then(|| {
        Problem::new(
            "catalog_log_set_aside",
            format!("Logs that aren't this catalog's history are kept in {}.", folders.join(", ")),
            "Remove them once `apus check` finds all sound and you miss nothing.",
        )
    })
}
