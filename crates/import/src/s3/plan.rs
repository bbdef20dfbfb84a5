//! From one key's versions on both sides to the steps that make the destination match.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::time::Time;

pub const NULL: &str = "null";

/// A version or a delete marker.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    pub id: String,
    pub time: Time,
    /// Whether no other version of the key can have that time.
    pub is_exact: bool,
    pub is_latest: bool,
    pub is_marker: bool,
    /// Whether it came to the destination from another store.
    pub is_kept: bool,
    pub etag: String,
    pub size: u64,
}

impl Row {
    /// Its id, if Apus can keep that.
    pub fn kept_id(&self) -> Option<&str> {
        let is_foreign =
            (24..=255).contains(&self.id.len()) && self.id.bytes().all(|byte| byte.is_ascii_graphic());
        (is_foreign || self.id == NULL || self.is_named_by_time()).then_some(&self.id)
    }

    fn is_named_by_time(&self) -> bool {
        self.id == self.time.to_string()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Removes a version that the source doesn't list.
    Remove(Row),
    /// Writes a version with this time. A null version takes the place of the `old` one.
    Copy { row: Row, time: Time, old: Option<Row> },
    /// The same, unless the source's ETag is no digest: nothing else tells the two apart.
    CopyIfOther { row: Row, time: Time, old: Row },
    /// Both sides have it.
    Compare { row: Row, old: Row },
    /// The destination has a later write of its own in this one's place.
    Overtaken,
}

/// Both sides come with the newest first. With `deletes`, the source overrules the destination's own writes.
pub fn plan(mut source: Vec<Row>, destination: &[Row], deletes: bool) -> Vec<Step> {
    source.reverse();
    // Amazon dates an upload in parts by its beginning, so the latest version needn't have the latest time.
    source.sort_by_key(|row| (row.is_latest && !row.is_exact, row.time));
    let by_id = HashMap::<_, _>::from_iter(destination.iter().map(|old| (&*old.id, old)));
    let by_time = BTreeMap::from_iter(destination.iter().map(|old| (old.time, old)));
    let (mut steps, mut matched, mut previous) = (Vec::new(), HashSet::new(), Time::default());
    for row in source {
        let mut time = if row.is_exact { row.time } else { row.time.max(previous.next()) };
        // A version whose id couldn't be kept goes by its time.
        let is_twin = |old: &&&Row| old.is_named_by_time() && (&old.etag, old.size) == (&row.etag, row.size);
        let twin = by_time.get(&time).filter(|_| row.id == NULL || row.kept_id().is_none()).filter(is_twin);
        let old = twin.or(by_id.get(&*row.id)).map(|old| (*old).clone());
        matched.extend(old.as_ref().map(|old| old.time));
        if let Some(old) = old.as_ref().filter(|old| twin.is_some() || row.id != NULL || is_same(&row, old)) {
            previous = previous.max(old.time);
            steps.push(Step::Compare { row, old: old.clone() });
            continue;
        }
        time = old.as_ref().map_or(time, |old| time.max(old.time.next()));
        while !row.is_named_by_time() && by_time.contains_key(&time) {
            time = time.next();
        }
        previous = time;
        steps.push(match old {
            Some(old) if !old.is_kept && old.time > row.time && !deletes => Step::Overtaken,
            Some(old)
                if old.is_kept
                    && old.size == row.size
                    && !row.is_exact
                    && row.time.begins_second_of(old.time) =>
            {
                Step::CopyIfOther { row, time, old }
            }
            old => Step::Copy { row, time, old },
        });
    }
    let extra = destination.iter().filter(|old| !matched.contains(&old.time));
    extra.cloned().map(Step::Remove).chain(steps).collect()
}

/// Of two null versions. The same bytes with a later time may have come with other metadata.
fn is_same(row: &Row, old: &Row) -> bool {
    let is_precise = row.is_exact || !row.time.begins_second_of(row.time);
    (row.size, row.is_marker) == (old.size, old.is_marker)
        && ((row.etag == old.etag && old.time >= row.time) || (old.time == row.time && is_precise))
}

#[cfg(test)]
mod tests {
    use super::{Row, Step, Time, plan};

    /// `ID@TICKS`, then `=ETAG` if that matters, and `!` for a write of the destination's own.
    fn rows(text: &str) -> Vec<Row> {
        let row = |(index, word): (usize, &str)| {
            let (id, rest) = word.trim_end_matches('!').split_once('@').unwrap();
            let (ticks, etag) = rest.split_once('=').unwrap_or((rest, ""));
            let time = Time(ticks.parse().unwrap());
            let id = match id {
                "null" | "short" => id.into(),
                "" => time.to_string(),
                _ => id.repeat(32),
            };
            Row {
                id,
                time,
                etag: etag.into(),
                is_latest: index == 0,
                is_kept: !word.ends_with('!'),
                ..Row::default()
            }
        };
        text.split_whitespace().enumerate().map(row).collect()
    }

    #[test]
    fn each_version_gets_a_time_of_its_own_in_the_sources_order() {
        for (source, destination, deletes, expected) in [
            ("c@9 b@5 a@5", "", false, "a@5 b@6 c@9"),
            ("c@9 b@5 a@5", "b@6 a@5", false, "=a =b c@9"),
            ("c@5 b@5", "b@6 a@5", false, "-a =b c@7"),
            ("b@3 a@5", "", false, "a@5 b@6"),
            ("c@9 b@7 a@5", "c@9 a@5", false, "=a b@7 =c"),
            ("b@9 null@5=x", "b@9 @5=x", false, "=n =b"),
            ("short@5=x", "@5=x", false, "=s"),
            ("null@9=x", "null@5=x", false, "n@9"),
            ("null@5=y", "null@9=x", false, "n@10"),
            ("null@5=y", "null@10=y", false, "=n"),
            ("null@5=y", "null@9=x!", false, "overtaken"),
            ("null@5=y", "null@9=x!", true, "n@10"),
            ("null@5=y", "null@5=x", false, "=n"),
            ("null@100000=y", "null@100000=x", false, "n?100001"),
            ("", "b@9 a@5", false, "-b -a"),
        ] {
            let word = |step| match step {
                Step::Remove(old) => format!("-{:.1}", old.id),
                Step::Copy { row, time, .. } => format!("{:.1}@{}", row.id, time.0),
                Step::CopyIfOther { row, time, .. } => format!("{:.1}?{}", row.id, time.0),
                Step::Compare { row, .. } => format!("={:.1}", row.id),
                Step::Overtaken => "overtaken".into(),
            };
            let steps = plan(rows(source), &rows(destination), deletes).into_iter().map(word);
            assert_eq!(Vec::from_iter(steps).join(" "), expected, "{source} | {destination} | {deletes}");
        }
    }
}
