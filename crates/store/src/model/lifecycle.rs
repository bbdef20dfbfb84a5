use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Object;
use crate::{PolicyId, Timestamp};

const DAY_SECONDS: u64 = 86_400;

/// Starts the name of each of an object's tags in [`crate::Attributes::system`].
pub const TAG_PREFIX: &str = "tag:";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lifecycle {
    /// The rules that are in force.
    pub rules: Vec<Rule>,
    /// What the client wrote, to be shown again.
    pub document: Bytes,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub filter: Filter,
    /// When a current object is deleted. With versioning enabled it becomes an old version.
    pub expiration: Option<Expiration>,
    /// Whether a delete marker goes once it is its name's only version.
    pub removes_lone_markers: bool,
    pub old_versions: Option<OldVersions>,
    /// How long after its beginning an unfinished upload is aborted.
    pub upload_days: Option<u32>,
}

/// Selects the objects for which all of it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    pub prefix: String,
    pub tags: Vec<(String, String)>,
    pub larger_than_bytes: Option<u64>,
    pub smaller_than_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expiration {
    AfterDays(u32),
    At(Timestamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OldVersions {
    /// Counted from when a newer version took its place.
    pub days: u32,
    /// This many of a name's newest old versions stay, however old they are.
    pub kept: u32,
}

/// Gives the objects that it selects a storage policy of their own. Its fields are stored, and never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transition {
    pub filter: Filter,
    pub time: TransitionTime,
    /// `None` for their container's.
    pub policy: Option<PolicyId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TransitionTime {
    Current(Expiration),
    Old(OldVersions),
}

impl Transition {
    /// From when it holds for an object. An `old` version comes with when it became one, and its place among
    /// its name's old versions, from 1 for the newest.
    pub(crate) fn begins(
        &self,
        name: &str,
        object: &Object,
        old: Option<(Timestamp, u32)>,
    ) -> Option<Timestamp> {
        let time = match (self.time, old) {
            (TransitionTime::Current(Expiration::AfterDays(days)), None) => days_after(object.created, days),
            (TransitionTime::Current(Expiration::At(time)), None) => time,
            (TransitionTime::Old(rule), Some((since, place))) if place > rule.kept => {
                days_after(since, rule.days)
            }
            _ => return None,
        };
        self.filter.selects(name, object).then_some(time)
    }
}

/// As in S3, a span of days ends at the next midnight, UTC.
pub(crate) fn days_after(start: Timestamp, days: u32) -> Timestamp {
    let end = start.seconds_rounded_up() + u64::from(days) * DAY_SECONDS;
    Timestamp::from_seconds(end.next_multiple_of(DAY_SECONDS))
}

impl Filter {
    pub(crate) fn selects(&self, name: &str, object: &Object) -> bool {
        let (size, system) = (object.listed_size(), &object.attributes.system);
        name.starts_with(&self.prefix)
            && self.larger_than_bytes.is_none_or(|bytes| size > bytes)
            && self.smaller_than_bytes.is_none_or(|bytes| size < bytes)
            && self.tags.iter().all(|(key, value)| system.text(&format!("{TAG_PREFIX}{key}")) == Some(value))
    }
}

impl Rule {
    /// When the rule deletes a current object, if it selects it.
    #[doc(hidden)]
    pub fn expiry(&self, name: &str, current: &Object) -> Option<Timestamp> {
        let end = match self.expiration? {
            Expiration::AfterDays(days) => days_after(current.created, days),
            Expiration::At(time) => time,
        };
        self.filter.selects(name, current).then_some(end)
    }

    /// When the rule aborts an upload that was `begun` then, if it selects it.
    #[doc(hidden)]
    pub fn abort_time(&self, name: &str, begun: Timestamp) -> Option<Timestamp> {
        let days = self.upload_days.filter(|_| name.starts_with(&self.filter.prefix))?;
        Some(days_after(begun, days))
    }
}
