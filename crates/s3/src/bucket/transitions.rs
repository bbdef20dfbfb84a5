//! The transitions in lifecycle rules, which give objects another storage class.

use apus_store::{Expiration, Filter, OldVersions, Policy, Transition, TransitionTime};

use super::lifecycle::{filter, midnight};
use crate::document::Element;
use crate::error::{INVALID_ARGUMENT, MALFORMED_XML, Result};
use crate::storage_class;

pub const CURRENT: &str = "Transition";
pub const OLD: &str = "NoncurrentVersionTransition";
/// Amazon leaves smaller objects where they are, unless the rule or the request says otherwise.
const USUAL_BYTES_MIN: u64 = 128 << 10;
const TRANSITIONS_MAX: usize = 2000;

/// Those of the rules that are enabled. The others' are checked too.
pub fn enabled(document: &Element, policies: &[Policy], has_usual_minimum: bool) -> Result<Vec<Transition>> {
    let mut transitions = Vec::new();
    for rule in &document.children {
        let mut filter = filter(rule)?;
        if has_usual_minimum && filter.larger_than_bytes.or(filter.smaller_than_bytes).is_none() {
            filter.larger_than_bytes = Some(USUAL_BYTES_MIN - 1);
        }
        for action in rule.all(CURRENT).chain(rule.all(OLD)) {
            let transition = transition(action, &filter, policies)?;
            transitions.extend((rule.word("Status") == Some("Enabled")).then_some(transition));
            if transitions.len() > TRANSITIONS_MAX {
                return Err(INVALID_ARGUMENT
                    .saying(format!("A lifecycle has at most {TRANSITIONS_MAX} transitions.")));
            }
        }
    }
    Ok(transitions)
}

fn transition(action: &Element, filter: &Filter, policies: &[Policy]) -> Result<Transition> {
    let time = if action.name == OLD {
        action.allow_once(&["NoncurrentDays", "NewerNoncurrentVersions", "StorageClass"])?;
        let days = action.value("NoncurrentDays")?.ok_or(MALFORMED_XML)?;
        TransitionTime::Old(OldVersions { days, kept: action.value("NewerNoncurrentVersions")?.unwrap_or(0) })
    } else {
        action.allow_once(&["Days", "Date", "StorageClass"])?;
        TransitionTime::Current(match (action.value("Days")?, action.word("Date")) {
            (Some(days), None) => Expiration::AfterDays(days),
            (None, Some(date)) => Expiration::At(midnight(date)?),
            _ => return Err(MALFORMED_XML.saying("A transition has one of Days and Date.")),
        })
    };
    let policy = storage_class::named(policies, action.word("StorageClass").ok_or(MALFORMED_XML)?)?;
    Ok(Transition { filter: filter.clone(), time, policy })
}
