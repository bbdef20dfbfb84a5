//! What keeps a version from being destroyed.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::replica::REPLICA_MARK;
use super::{Attributes, Kind, Metadata, TAG_PREFIX};
use crate::{Error, Result, Timestamp};

/// The system attribute that makes an object a dynamic large one: a percent-encoded `container/prefix`.
pub const SEGMENT_PREFIX: &str = "segment-prefix";
/// The system attribute that holds an S3 ACL. Those that go with it start alike.
pub const S3_ACL: &str = "s3-acl";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub retention: Option<Retention>,
    /// `None` if it was never set, which S3 tells from off.
    pub legal_hold: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    pub mode: RetentionMode,
    /// In Unix time. It may lie past the last `Timestamp`.
    pub until_millis: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RetentionMode {
    /// A caller with the right to bypass it may shorten it, or destroy the version.
    Governance,
    /// Nobody may.
    Compliance,
}

/// What a request does about retention in governance mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Governance {
    Obey,
    Bypass,
}

/// Says that a container has object lock, which it then has for as long as it exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContainerLock {
    /// For each new version that asks for no retention of its own.
    pub default: Option<(RetentionMode, Period)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Days(u16),
    Years(u16),
}

/// Each is an [`Error::Invalid`] with a text of its own, because that type is closed to new variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockRefusal {
    Locked,
    Frozen,
    NotEnabled,
    NotLockable,
    NeedsVersioning,
    Permanent,
    InAccount,
}

impl Lock {
    pub(crate) fn forbids_destruction(self, now: Timestamp, governance: Governance) -> bool {
        self.legal_hold == Some(true) || self.retention.is_some_and(|it| it.binds(now, governance))
    }

    /// Whether `next` may take its place.
    pub(crate) fn may_become(self, next: Self, now: Timestamp, governance: Governance) -> bool {
        self.retention.is_none_or(|old| !old.binds(now, governance) || old.is_kept_by(next.retention))
    }

    /// Whether `next` protects no less.
    pub(crate) fn is_kept_by(self, next: Self) -> bool {
        (self.legal_hold != Some(true) || next.legal_hold == Some(true))
            && self.retention.is_none_or(|old| {
                let stricter = Retention { mode: RetentionMode::Compliance, ..old };
                old.is_kept_by(next.retention) || stricter.is_kept_by(next.retention)
            })
    }
}

impl Retention {
    fn binds(self, now: Timestamp, governance: Governance) -> bool {
        u128::from(self.until_millis) > now.since_epoch().as_millis()
            && (self.mode, governance) != (RetentionMode::Governance, Governance::Bypass)
    }

    fn is_kept_by(self, next: Option<Self>) -> bool {
        next.is_some_and(|next| next.mode == self.mode && next.until_millis >= self.until_millis)
    }
}

impl RetentionMode {
    /// As S3 spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Governance => "GOVERNANCE",
            Self::Compliance => "COMPLIANCE",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Governance, Self::Compliance].into_iter().find(|mode| mode.name() == name)
    }
}

impl ContainerLock {
    /// Its key in a container's system metadata.
    pub const KEY: &str = "must:lock";
    const WITHOUT_DEFAULT: &str = "Enabled";

    pub fn of(system: &Metadata) -> Result<Option<Self>> {
        let parse = |text: &str| match Vec::from_iter(text.split(' '))[..] {
            [Self::WITHOUT_DEFAULT] => Some(None),
            [mode, days, "Days"] => {
                Some(Some((RetentionMode::named(mode)?, Period::Days(days.parse().ok()?))))
            }
            [mode, years, "Years"] => {
                Some(Some((RetentionMode::named(mode)?, Period::Years(years.parse().ok()?))))
            }
            _ => None,
        };
        let damaged =
            || Error::Unusable("a container's lock configuration can't be read; set it again".into());
        let read = |_| Ok(Self { default: system.text(Self::KEY).and_then(parse).ok_or_else(damaged)? });
        system.get(Self::KEY).map(read).transpose()
    }

    pub fn store(self, system: &mut Metadata) {
        let text = self.default.map(|(mode, period)| format!("{} {period}", mode.name()));
        system.set(Self::KEY, text.unwrap_or_else(|| Self::WITHOUT_DEFAULT.into()));
    }

    pub(crate) fn retention_from(self, start: Timestamp) -> Option<Retention> {
        let (mode, period) = self.default?;
        let end = start.since_epoch() + Duration::from_hours(24 * period.days());
        Some(Retention { mode, until_millis: end.as_micros().div_ceil(1000) as u64 })
    }
}

impl Period {
    /// Years get every leap day that they could have.
    fn days(self) -> u64 {
        match self {
            Self::Days(days) => days.into(),
            Self::Years(years) => u64::from(years) * 365 + u64::from(years).div_ceil(4),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Days(days) => write!(formatter, "{days} Days"),
            Self::Years(years) => write!(formatter, "{years} Years"),
        }
    }
}

impl LockRefusal {
    const ALL: [Self; 7] = [
        Self::Locked,
        Self::Frozen,
        Self::NotEnabled,
        Self::NotLockable,
        Self::NeedsVersioning,
        Self::Permanent,
        Self::InAccount,
    ];

    pub fn of(error: &Error) -> Option<Self> {
        Self::ALL.into_iter().find(|refusal| matches!(error, Error::Invalid(text) if *text == refusal.text()))
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::Locked => "Object lock protects this version, by its retention or a legal hold.",
            Self::Frozen => {
                "The catalog was recovered and may lack locks, so every version here is protected until an operator \
                 runs `apus catalog release`."
            }
            Self::NotEnabled => "The bucket has no object lock; enable it first.",
            Self::NotLockable => {
                "Object lock can't protect a symlink or a manifest, whose bytes lie elsewhere."
            }
            Self::NeedsVersioning => {
                "Object lock needs versioning to be enabled, and no other container as an archive."
            }
            Self::Permanent => "Object lock can't be switched off.",
            Self::InAccount => "The account has a container with object lock; empty and delete that first.",
        }
    }
}

impl From<LockRefusal> for Error {
    fn from(refusal: LockRefusal) -> Self {
        Self::Invalid(refusal.text())
    }
}

/// Whether the bytes that it serves are its own.
pub(crate) fn is_lockable(kind: &Kind, attributes: &Attributes) -> bool {
    matches!(kind, Kind::Plain | Kind::Multipart(_)) && attributes.system.get(SEGMENT_PREFIX).is_none()
}

/// Whether a locked version may go from the one to the other: its tags, ACL and storage policy may change, and its
/// expiry be lifted.
pub(crate) fn is_harmless_change(old: &Attributes, new: &Attributes) -> bool {
    fn fixed(system: &Metadata) -> impl Iterator<Item = (&str, &bytes::Bytes)> {
        let is_free =
            |key: &str| key.starts_with(TAG_PREFIX) || key.starts_with(S3_ACL) || key == REPLICA_MARK;
        system.iter().filter(move |(key, _)| !is_free(key))
    }
    let mut old = old.clone();
    old.set_own_policy(new.own_policy());
    let Attributes { content_type, expires, headers, user, system } = new;
    (content_type, headers, user) == (&old.content_type, &old.headers, &old.user)
        && (expires.is_none() || *expires == old.expires)
        && fixed(system).eq(fixed(&old.system))
}
