//! The names that a request's parameters select.

use apus_store::Folders;

use crate::limits;
use crate::query::Query;
use crate::refusal::{Refusal, Result};

pub fn selection(query: &Query) -> Result<apus_store::Query<'_>> {
    let limit = match query.non_empty("limit").filter(|text| text.bytes().all(|byte| byte.is_ascii_digit())) {
        Some(digits) => digits.parse().unwrap_or(usize::MAX),
        None => limits::LISTING_ENTRIES,
    };
    if limit > limits::LISTING_ENTRIES {
        return Err(Refusal::precondition_failed(format!("Maximum limit is {}", limits::LISTING_ENTRIES)));
    }
    let text = |name| query.get(name).unwrap_or_default();
    Ok(apus_store::Query {
        prefix: text("prefix"),
        marker: text("marker"),
        end_marker: text("end_marker"),
        folders: query.non_empty("delimiter").map_or(Folders::Flat, Folders::Folded),
        reverse: query.is_true("reverse"),
        limit,
    })
}
