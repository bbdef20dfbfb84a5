//! What a write asks of the object that it replaces or deletes, and the answer when a condition fails.

use apus_gateway::{Conditions, Precedence, Validators, Verdict};
use apus_store::Object;
use http::{HeaderMap, HeaderValue};

use super::attributes::etag;
use crate::error::{Error, NO_SUCH_KEY, NOT_IMPLEMENTED, PRECONDITION_FAILED, Result};

#[derive(Clone, Default)]
pub struct Precondition {
    pub if_match: Option<HeaderValue>,
    pub wants_absence: bool,
}

impl Precondition {
    pub fn of(headers: &HeaderMap) -> Result<Self> {
        let Conditions { if_match, if_none_match, if_modified_since, if_unmodified_since, .. } =
            Conditions::of(headers);
        if if_modified_since.or(if_unmodified_since).or(if_none_match.filter(|tags| *tags != "*")).is_some() {
            return Err(NOT_IMPLEMENTED
                .saying("A write can have If-Match, or If-None-Match: *, and no other condition."));
        }
        Ok(Self { if_match: if_match.cloned(), wants_absence: if_none_match.is_some() })
    }

    pub fn is_set(&self) -> bool {
        self.if_match.is_some() || self.wants_absence
    }

    pub fn holds(&self, current: Option<&Object>) -> bool {
        let Some(current) = current else { return self.if_match.is_none() };
        let matches = |tags| {
            let (etag, conditions) =
                (etag(current), Conditions { if_match: Some(tags), ..Conditions::default() });
            conditions.judge(Validators { etag: etag.as_bytes(), modified_seconds: 0 }, Precedence::Standard)
                == Verdict::Proceed
        };
        !self.wants_absence && self.if_match.as_ref().is_none_or(matches)
    }

    /// Refuses early what the commit would refuse.
    pub fn check(&self, current: Option<&Object>) -> Result<()> {
        match current {
            current if self.holds(current) => Ok(()),
            Some(_) => Err(self.failure()),
            None => Err(NO_SUCH_KEY.into()),
        }
    }

    /// The answer to an error of the write that had this condition.
    pub fn explain(&self, error: impl Into<Error>) -> Error {
        let error = error.into();
        if error.is(PRECONDITION_FAILED) { self.failure() } else { error }
    }

    fn failure(&self) -> Error {
        PRECONDITION_FAILED.with("Condition", if self.wants_absence { "If-None-Match" } else { "If-Match" })
    }
}

/// The conditions on the source that the header `source` names.
pub fn prefixed_conditions<'a>(headers: &'a HeaderMap, source: &str) -> Conditions<'a> {
    let condition = |name: &str| headers.get(format!("{source}-if-{name}")).filter(|value| !value.is_empty());
    Conditions {
        if_match: condition("match"),
        if_none_match: condition("none-match"),
        if_modified_since: condition("modified-since"),
        if_unmodified_since: condition("unmodified-since"),
        if_range: None,
    }
}

/// Names the condition of a read that led to `verdict`. The names of its headers start with `prefix`.
pub fn unmet(conditions: &Conditions<'_>, verdict: Verdict, prefix: &str) -> Error {
    let name = match verdict {
        Verdict::Failed if conditions.if_match.is_some() => "If-Match",
        Verdict::Failed => "If-Unmodified-Since",
        _ if conditions.if_none_match.is_some() => "If-None-Match",
        _ => "If-Modified-Since",
    };
    PRECONDITION_FAILED.with("Condition", format_args!("{prefix}{name}"))
}
