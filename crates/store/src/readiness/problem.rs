use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Something that is wrong, and the way out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// For programs. docs/operating.md lists them.
    pub kind: String,
    /// A sentence. Those of [`crate::Readiness`] name no path, host or account.
    pub summary: String,
    /// The error that showed it.
    pub cause: Option<String>,
    /// What to do next.
    pub advice: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = self.cause.as_ref().map(|cause| format!(" Cause: {cause}.")).unwrap_or_default();
        write!(formatter, "{}{cause} {}", self.summary, self.advice)
    }
}

const BRING_DISKS: &str = "Start the nodes that are down, mount the missing disks, and give a node all of its \
    --data folders; or add disks.";

impl Problem {
    pub(crate) fn new(kind: &str, summary: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { kind: kind.into(), summary: summary.into(), cause: None, advice: advice.into() }
    }

    pub(crate) fn catalog(error: &Error, is_lone: bool) -> Self {
        let advice = match error {
            Error::Full => "Give the catalog's disk more room, or delete objects; deletes still work.",
            _ if is_lone => {
                "Wait while its index is rebuilt. If this lasts, look for the first error in the node's log, mend \
                 the disks, and restart the node. If they are lost, rebuild the catalog with `apus salvage`."
            }
            _ => {
                "See that PostgreSQL has a primary that can be reached and isn't read-only, and that its \
                 synchronous standby is connected. Writes then resume by themselves."
            }
        };
        let (kind, summary) = match error {
            Error::Full => ("catalog_full", "The catalog has no room for writes."),
            _ => ("catalog", "The catalog doesn't answer, or takes no commits."),
        };
        Self { cause: Some(error.to_string()), ..Self::new(kind, summary, advice) }
    }

    pub(crate) fn too_few_disks(lacking: u64) -> Self {
        let summary = format!("Too few disks are up to take writes: it takes {lacking} more.");
        Self::new("too_few_disks", summary, BRING_DISKS)
    }

    pub(crate) fn upgrade_unfinished() -> Self {
        Self::new(
            "upgrade_unfinished",
            "The store keeps to an earlier release's formats, so newer features are refused.",
            "Once every process is upgraded and you won't go back, run `apus upgrade finish`.",
        )
    }

    pub(crate) fn disks_full() -> Self {
        Self::new(
            "disks_full",
            "Too few disks have room to take writes.",
            "Add a disk, or delete objects and wait some minutes for their space; reads and deletes still work.",
        )
    }

    pub(crate) fn writes_fail(error: &Error) -> Self {
        let advice = "See whether their file systems are read-only, out of inodes or over a quota, and look for \
            the first error in the nodes' logs. Writes then resume by themselves.";
        let summary = "The disks report room, but writes to them fail.";
        Self { cause: Some(error.to_string()), ..Self::new("writes_fail", summary, advice) }
    }

    pub(crate) fn uploads_stalled() -> Self {
        Self::new(
            "uploads_stalled",
            "Uploads are waiting for memory, and none has been given any for a while.",
            "Look for a disk or a catalog that hangs. If there is none, restart the process whose \
             /_apus/ready answers 503, and raise store.upload_memory.",
        )
    }

    pub(crate) fn policy_lacks_disks(name: &str, wanted: u8, serving: usize) -> Self {
        Self::new(
            "policy_lacks_disks",
            format!("The policy {name} wants {wanted} copies, and the disks in service number {serving}."),
            format!(
                "{BRING_DISKS} To keep fewer copies for good, run `apus policy set {name} --copies N --yes`."
            ),
        )
    }
}
