//! What a write asks of the object that it replaces or deletes.

use apus_gateway::{Conditions, Precedence, Validators, Verdict};
use apus_store::Object;
use http::{HeaderMap, HeaderValue};

use super::attributes::etag;
use crate::error::{NO_SUCH_KEY, NOT_IMPLEMENTED, PRECONDITION_FAILED, Result};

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
            Some(_) => Err(PRECONDITION_FAILED.into()),
            None => Err(NO_SUCH_KEY.into()),
        }
    }
}
