use bytes::Bytes;

use crate::Range;

/// A counter's fields. What each one counts is the caller's business.
pub type Tally = [i64; 3];

/// Writes that happen together, in order, and only if every check holds beforehand.
#[derive(Clone, Debug, Default)]
pub struct Transaction {
    pub checks: Vec<Check>,
    pub writes: Vec<Write>,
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
}
