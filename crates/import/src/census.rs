//! Whether a listing of the source is whole, judged by what the source itself counts.
//!
//! A listing can lag behind, come from a stale replica or end early, and still look like any other.

use std::ops::RangeInclusive;

use crate::remote::{Failure, Headers};
use crate::run::Run;

pub struct Count {
    header: &'static str,
    noun: &'static str,
}

pub const OBJECTS: Count = Count { header: "x-container-object-count", noun: "objects" };
pub const CONTAINERS: Count = Count { header: "x-account-container-count", noun: "containers" };

/// What Swift does to catch up, for the end of a message.
pub const ADVICE: &str = "stop writes there, let its updaters and replicators finish, and run this again";

impl Count {
    pub fn of(&self, headers: &Headers) -> Option<u64> {
        headers.text(self.header)?.parse().ok()
    }

    /// Whether the listing can be believed. If not, the tally says why.
    ///
    /// `listed` is what the count may be, going by the listing. `heads` are the source's answers before and after
    /// it: while clients write, any count between the two is right.
    pub fn confirms(&self, run: &Run, path: &str, listed: RangeInclusive<u64>, heads: [&Headers; 2]) -> bool {
        let counts = heads.map(|headers| self.of(headers));
        let (Some(&least), Some(&most)) = (counts.iter().flatten().min(), counts.iter().flatten().max())
        else {
            return true;
        };
        if least <= *listed.end() && *listed.start() <= most {
            return true;
        }
        let counted = if least > *listed.end() { least } else { most };
        let mismatch =
            format!("the source counts {counted} {} here, and lists {}", self.noun, listed.start());
        if run.ignores_counts {
            run.tally.note(path, mismatch);
        } else {
            let message = format!(
                "{mismatch}, so some may not have been copied, and none was deleted; {ADVICE}, \
                 with --ignore-counts if it is the count that is wrong"
            );
            run.tally.fail(path, &Failure::Other(message));
        }
        run.ignores_counts
    }
}
