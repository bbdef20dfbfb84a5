//! From one name's rows on both sides to the steps that make the destination match.

use std::collections::HashMap;

use crate::listing::Row;
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Writes an object, a version or a delete marker.
    Copy(Row),
    /// The destination has `old` in this row's place: look closer, and copy the metadata or everything.
    Refresh { row: Row, old: Row },
    /// Makes a version the current object.
    Restore(Row),
    /// Removes a version, or with `None` whatever is current.
    Remove(Option<Time>),
}

impl Step {
    pub fn is_removal(&self) -> bool {
        matches!(self, Self::Remove(_))
    }
}

/// The destination has a write that the source lacks, and the steps would bury it.
#[derive(Debug, PartialEq, Eq)]
pub struct Overtaken;

pub fn current(rows: &[Row]) -> Option<&Row> {
    rows.iter().find(|row| row.is_latest && !row.is_marker)
}

fn refresh(row: &Row, old: &Row) -> Option<Step> {
    (!row.is_marker && (row.modified > old.modified || row.fingerprint != old.fingerprint))
        .then(|| Step::Refresh { row: row.clone(), old: old.clone() })
}

/// For a destination that takes only the current object.
pub fn for_object(source: &[Row], destination: &[Row], deletes: bool) -> Vec<Step> {
    Vec::from_iter(match (current(source), current(destination)) {
        (Some(row), Some(old)) => refresh(row, old),
        (Some(row), None) => Some(Step::Copy(row.clone())),
        (None, old) => old.filter(|_| deletes).map(|_| Step::Remove(None)),
    })
}

/// For a destination that keeps versions under their ids. It only ever adds one after its newest.
pub fn for_history(source: &[Row], destination: &[Row], deletes: bool) -> Result<Vec<Step>, Overtaken> {
    let by_id = |rows| HashMap::<_, &Row>::from_iter(<[Row]>::iter(rows).map(|row| (row.version, row)));
    let (wanted, mut present) = (by_id(source), by_id(destination));
    let first_missing =
        source.iter().filter_map(|row| row.version).filter(|id| !present.contains_key(&Some(*id))).min();
    let Some(newest) = source.iter().map(|row| row.modified).max() else {
        return Ok(destination.iter().filter(|_| deletes).map(|old| Step::Remove(old.version)).collect());
    };

    let mut steps = Vec::new();
    let mut is_overtaken = false;
    for old in destination {
        let is_extra = !wanted.contains_key(&old.version);
        let is_in_the_way = first_missing.is_some_and(|first| old.version.is_none_or(|id| id > first));
        is_overtaken |= (is_extra || is_in_the_way) && old.modified > newest && !deletes;
        if is_extra && is_in_the_way && old.version.is_some() && !deletes {
            return Err(Overtaken);
        }
        if is_in_the_way || (is_extra && deletes) {
            present.remove(&old.version);
            steps.push(Step::Remove(old.version));
        }
    }

    let mut now_current = current(destination).filter(|old| present.contains_key(&old.version));
    let mut oldest_first = Vec::from_iter(source);
    oldest_first.sort_by_key(|row| (row.version.is_none(), row.version));
    for row in oldest_first {
        if let Some(old) = present.get(&row.version) {
            steps.extend(refresh(row, old));
        } else {
            steps.push(Step::Copy(row.clone()));
            now_current = Some(row).filter(|row| !row.is_marker);
        }
    }
    match (current(source), now_current) {
        (Some(row), old) if old.is_none_or(|old| old.version != row.version) => {
            steps.extend(old.filter(|old| old.version.is_none()).map(|_| Step::Remove(None)));
            steps.push(Step::Restore(row.clone()));
        }
        (None, Some(old)) if wanted.contains_key(&old.version) => steps.push(Step::Remove(None)),
        _ => {}
    }
    if is_overtaken && !steps.is_empty() { Err(Overtaken) } else { Ok(steps) }
}

#[cfg(test)]
mod tests {
    use super::{Row, Step, Time, for_history};

    /// A digit is a version's id and time. `n` before it makes a null version, `x` a marker, `*` the latest,
    /// and `+` a later change of metadata.
    fn rows(text: &str) -> Vec<Row> {
        let row = |word: &str| {
            let time = word.chars().find_map(|it| it.to_digit(10)).map(u64::from).unwrap();
            Row {
                version: (!word.contains('n')).then_some(Time(time)),
                modified: Time(time + if word.contains('+') { 10 } else { 0 }),
                is_latest: word.contains('*'),
                is_marker: word.contains('x'),
                ..Row::default()
            }
        };
        text.split_whitespace().map(row).collect()
    }

    fn plan(source: &str, destination: &str, deletes: bool) -> String {
        let id = |version: Option<Time>| version.map_or("n".into(), |id| id.0.to_string());
        let word = |step| match step {
            Step::Copy(row) => format!("copy-{}", id(row.version)),
            Step::Refresh { row, .. } => format!("refresh-{}", id(row.version)),
            Step::Restore(row) => format!("restore-{}", id(row.version)),
            Step::Remove(version) => format!("remove-{}", id(version)),
        };
        for_history(&rows(source), &rows(destination), deletes)
            .map_or("overtaken".into(), |steps| Vec::from_iter(steps.into_iter().map(word)).join(" "))
    }

    #[test]
    fn a_history_is_replayed_from_where_the_two_differ() {
        for (source, destination, deletes, expected) in [
            ("*3 x2 1", "", false, "copy-1 copy-2 copy-3"),
            ("*3 x2 1", "*3 x2 1", true, ""),
            ("*3 2 +1", "*2 1", false, "refresh-1 copy-3"),
            ("*3 2 1", "*3 1", false, "remove-3 copy-2 copy-3"),
            ("2 *1", "", false, "copy-1 copy-2 restore-1"),
            ("2 1", "", false, "copy-1 copy-2 remove-n"),
            ("*x2 1", "*1", false, "copy-2"),
            ("*n3 1", "", false, "copy-1 copy-n"),
            ("*2 1", "*n1", false, "remove-n copy-1 copy-2"),
            ("*n3 2", "*n1", false, "remove-n copy-2 copy-n"),
            ("*2", "*2 1", false, ""),
            ("*2", "*2 1", true, "remove-1"),
            ("", "*2 1", false, ""),
            ("", "*2 1", true, "remove-2 remove-1"),
            ("*1", "*5 1", false, "overtaken"),
            ("*2 1", "*5 1", false, "overtaken"),
            ("*2 1", "*n5 1", false, "overtaken"),
            ("*1", "*5 1", true, "remove-5 restore-1"),
        ] {
            assert_eq!(plan(source, destination, deletes), expected, "{source} | {destination} | {deletes}");
        }
    }
}
