use std::collections::HashSet;

use bytes::Bytes;

use crate::{
    Error, KEY_BYTES_MAX, Level, ROUTINE_KEYS_MAX, Range, Result, TRANSACTION_BYTES_MAX,
    TRANSACTION_STEPS_MAX,
};

/// A counter's fields. What each one counts is the caller's business.
pub type Tally = [i64; 3];

/// Writes that happen together, in order, and only if every check holds beforehand.
#[derive(Clone, Debug, Default)]
pub struct Transaction {
    pub checks: Vec<Check>,
    pub writes: Vec<Write>,
    pub ceilings: Vec<Ceiling>,
    /// It is a step towards freeing space, or a small change that may withdraw access. A catalog that
    /// is short of room takes it as it would a delete.
    pub frees_space: bool,
    /// Like `frees_space`, for a change that clients can repeat without end. Such changes get only a
    /// share of the last room, so that they can't crowd deletes out.
    pub amends: bool,
    /// See [`Transaction::need_level`].
    pub level_min: Level,
    /// See [`Transaction::assume_level`].
    pub level_max: Option<Level>,
}

/// Makes a transaction conflict if its additions would raise a field of the sum of some counters past a limit.
/// Transactions whose ceilings start with the same counter are judged one after another.
#[derive(Clone, Debug)]
pub struct Ceiling {
    pub counters: Vec<Bytes>,
    pub most: Tally,
}

impl Ceiling {
    /// Whether `writes` fit, if the counters have the `totals`.
    pub fn admits(&self, writes: &[Write], totals: impl IntoIterator<Item = Tally>) -> bool {
        let add =
            |sum: Tally, more: Tally| std::array::from_fn(|field| sum[field].saturating_add(more[field]));
        let added = writes.iter().filter_map(|write| match write {
            Write::Add { counter, amounts } if self.counters.contains(counter) => Some(*amounts),
            _ => None,
        });
        let rise = added.fold(Tally::default(), add);
        let after = totals.into_iter().fold(rise, add);
        (0..rise.len()).all(|field| rise[field] <= 0 || after[field] <= self.most[field])
    }
}

#[derive(Clone, Debug)]
pub enum Check {
    /// The row holds exactly this value, or with `None` doesn't exist.
    Is { key: Bytes, value: Option<Bytes> },
    /// The row exists, and its value starts with these bytes.
    StartsWith { key: Bytes, prefix: Bytes },
    /// No row lies in the range. Every transaction that adds a row to it must check `parent`,
    /// which lets a catalog lock one key in place of the range.
    Empty { range: Range, parent: Bytes },
}

#[derive(Clone, Debug)]
pub enum Write {
    Put {
        key: Bytes,
        value: Bytes,
    },
    Delete {
        key: Bytes,
    },
    /// Adds to each field of a counter. Additions never conflict with each other.
    Add {
        counter: Bytes,
        amounts: Tally,
    },
    /// Raises a counter's first field to at least this. A counter is either added to or raised.
    Raise {
        counter: Bytes,
        to: i64,
    },
    /// Forgets a counter.
    Clear {
        counter: Bytes,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    Committed,
    /// A check failed, and nothing was written. Reads that begin now see what made it fail.
    Conflict,
}

impl Transaction {
    pub fn freeing_space() -> Self {
        Self { frees_space: true, ..Self::default() }
    }

    /// For writes that lower levels can't hold. Below `level` the commit fails with [`Error::NeedsLevel`].
    pub fn need_level(&mut self, level: Level) {
        self.level_min = self.level_min.max(level);
    }

    /// For a transaction that leaves out what levels above `level` demand, such as an index's row. If the
    /// catalog has risen past it, the commit is a conflict, after which [`Catalog::level`] has the new level.
    ///
    /// [`Catalog::level`]: crate::Catalog::level
    pub fn assume_level(&mut self, level: Level) {
        self.level_max = Some(self.level_max.map_or(level, |most| most.min(level)));
    }

    /// What a catalog at `level` answers without looking at its rows, if anything.
    pub(crate) fn refusal_at(&self, level: Level) -> Option<Result<Outcome>> {
        if level < self.level_min {
            return Some(Err(Error::NeedsLevel(self.level_min)));
        }
        self.level_max.is_some_and(|most| most < level).then_some(Ok(Outcome::Conflict))
    }

    /// Adds the steps of `other`, and its demands on the level.
    pub fn join(&mut self, other: Self) {
        self.checks.extend(other.checks);
        self.writes.extend(other.writes);
        self.ceilings.extend(other.ceilings);
        self.need_level(other.level_min);
        other.level_max.into_iter().for_each(|level| self.assume_level(level));
    }

    pub fn check(&mut self, key: Bytes, value: Option<Bytes>) {
        self.checks.push(Check::Is { key, value });
    }

    pub fn check_starts_with(&mut self, key: Bytes, prefix: Bytes) {
        self.checks.push(Check::StartsWith { key, prefix });
    }

    pub fn check_empty(&mut self, range: Range, parent: Bytes) {
        self.checks.push(Check::Empty { range, parent });
    }

    pub fn put(&mut self, key: Bytes, value: Bytes) {
        self.writes.push(Write::Put { key, value });
    }

    pub fn delete(&mut self, key: Bytes) {
        self.writes.push(Write::Delete { key });
    }

    pub fn add(&mut self, counter: Bytes, amounts: Tally) {
        self.writes.push(Write::Add { counter, amounts });
    }

    pub fn raise(&mut self, counter: Bytes, to: i64) {
        self.writes.push(Write::Raise { counter, to });
    }

    pub fn clear(&mut self, counter: Bytes) {
        self.writes.push(Write::Clear { counter });
    }

    /// Whether it touches at most [`ROUTINE_KEYS_MAX`] rows and counters.
    pub fn is_routine(&self) -> bool {
        self.count_keys() <= ROUTINE_KEYS_MAX
    }

    /// How many rows and counters it touches.
    pub fn count_keys(&self) -> usize {
        let checked = self.checks.iter().map(|check| match check {
            Check::Is { key, .. } | Check::StartsWith { key, .. } | Check::Empty { parent: key, .. } => {
                ("row", key)
            }
        });
        let written = self.writes.iter().map(|write| match write {
            Write::Put { key, .. } | Write::Delete { key } => ("row", key),
            Write::Add { counter, .. } | Write::Raise { counter, .. } | Write::Clear { counter } => {
                ("counter", counter)
            }
        });
        checked.chain(written).collect::<HashSet<_>>().len()
    }

    /// Refuses a transaction that breaks a limit, and gives roughly the memory that any other takes.
    pub(crate) fn weigh(&self) -> Result<usize> {
        const STEP_BYTES: usize = 96;
        let steps = self.checks.len() + self.writes.len();
        let checked = self.checks.iter().map(|check| match check {
            Check::Is { key, value } => (key, value.as_ref().map_or(0, Bytes::len)),
            Check::StartsWith { key, prefix } => (key, prefix.len()),
            Check::Empty { range, parent } => (parent, range.start.len() + range.end.len()),
        });
        let written = self.writes.iter().map(|write| match write {
            Write::Put { key, value } => (key, value.len()),
            Write::Delete { key } => (key, 0),
            Write::Add { counter, .. } | Write::Raise { counter, .. } | Write::Clear { counter } => {
                (counter, 0)
            }
        });
        let mut bytes = 0;
        for (key, value_bytes) in checked.chain(written) {
            require_key(key)?;
            bytes += key.len() + value_bytes;
        }
        if steps > TRANSACTION_STEPS_MAX || bytes > TRANSACTION_BYTES_MAX {
            return Err(Error::Refused(format!(
                "a transaction has {steps} steps and {bytes} bytes, \
                 and the limits are {TRANSACTION_STEPS_MAX} and {TRANSACTION_BYTES_MAX}"
            )));
        }
        Ok(bytes + (steps + 1) * STEP_BYTES)
    }
}

/// Whether callers may store something under `key`. Reads of any other key find nothing.
pub(crate) fn is_key(key: &[u8]) -> bool {
    key.len() <= KEY_BYTES_MAX && key.first().is_some_and(|&first| first != 0)
}

pub(crate) fn require_key(key: &[u8]) -> Result<()> {
    if is_key(key) {
        return Ok(());
    }
    Err(Error::Refused(format!("a key must have 1 to {KEY_BYTES_MAX} bytes, and not start with a zero")))
}
