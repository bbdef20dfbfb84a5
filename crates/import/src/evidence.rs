//! What the source must confirm, by name, before anything is removed on the word of its listing.

use crate::census::ADVICE;
use crate::listing::Row;
use crate::object::Object;
use crate::plan::{Step, current};
use crate::remote::{Failure, Result};
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// The name has no current object.
    NothingIsCurrent,
    /// The source lacks this version, or with `None` an object that is not a version.
    Lacks(Option<Time>),
    /// The source can give this version, or with `None` a current object.
    Has(Option<Time>),
}

/// What `steps` take for granted of the source, whose rows for the name are `listed`.
pub fn claims(listed: &[Row], steps: &[Step]) -> Vec<Claim> {
    if !steps.iter().any(Step::is_removal) {
        return Vec::new();
    }
    let has_current = current(listed).is_some();
    let listed = std::collections::HashSet::<_>::from_iter(listed.iter().map(|row| row.version));
    let claim = |step: &Step| match step {
        Step::Remove(None) if !has_current => None,
        Step::Remove(version) if !listed.contains(version) => Some(Claim::Lacks(*version)),
        // What is removed to make room is copied again, which stops at the first copy that fails.
        Step::Copy(row) if !row.is_marker => Some(Claim::Has(row.version)),
        _ => None,
    };
    (!has_current)
        .then_some(Claim::NothingIsCurrent)
        .into_iter()
        .chain(steps.iter().filter_map(claim))
        .collect()
}

impl Claim {
    pub async fn check(self, object: &Object<'_>) -> Result<()> {
        let mismatch = match self {
            Self::NothingIsCurrent if object.is_at_source(None).await? => {
                "has it, and doesn't list it".into()
            }
            Self::Lacks(None) if object.current_at_source().await? == Some(None) => {
                "has it as an object without a version, and doesn't list that".into()
            }
            Self::Lacks(Some(id)) if object.is_at_source(Some(id)).await? => {
                format!("has version {id}, and doesn't list it")
            }
            Self::Has(version) if !object.is_at_source(version).await? => match version {
                Some(id) => format!("lists version {id}, and answers 404 for it"),
                None => "lists it, and answers 404 for it".into(),
            },
            _ => return Ok(()),
        };
        Err(Failure::Other(format!("the source {mismatch}, so it is left as it is; {ADVICE}")))
    }
}

/// Marks the row that is current, where the listing can't tell.
///
/// Swift finds the latest version through the name's own row, which a page that begins inside the name has
/// passed. An older version that was restored then looks like any other.
pub async fn find_current(rows: &mut [Row], object: &Object<'_>) -> Result<()> {
    if current(rows).is_some() {
        return Ok(());
    }
    let Some(version) = object.current_at_source().await? else { return Ok(()) };
    rows.iter_mut().for_each(|row| row.is_latest = row.version == version);
    let unlisted = || Failure::Other(format!("the source doesn't list its current version; {ADVICE}"));
    current(rows).map(drop).ok_or_else(unlisted)
}
