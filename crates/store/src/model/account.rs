use std::iter::Sum;

use apus_catalog::Tally;
use serde::{Deserialize, Serialize};

use super::Metadata;
use crate::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    /// Set once the account is deleted. Its row goes when its contents have been reaped.
    pub deleted: Option<Timestamp>,
    pub created: Timestamp,
    pub properties: Properties,
}

/// What can be set on an account or a container.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Properties {
    /// The client's own, named without a prefix such as `x-container-meta-`.
    pub user: Metadata,
    /// What features keep, such as ACLs. Clients never reach these by name.
    pub system: Metadata,
}

/// Exact as of the last acknowledged write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Names that have a current object.
    pub objects: u64,
    /// The stored size of every object, version and part of an unfinished upload.
    pub bytes: u64,
    /// Zero for a container's own usage.
    pub containers: u64,
}

impl From<Tally> for Usage {
    fn from(tally: Tally) -> Self {
        let [objects, bytes, containers] = tally.map(|count| u64::try_from(count).unwrap_or(0));
        Self { objects, bytes, containers }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            objects: total.objects.saturating_add(part.objects),
            bytes: total.bytes.saturating_add(part.bytes),
            containers: total.containers.saturating_add(part.containers),
        })
    }
}
