//! What transactions mean, for the catalogs that evaluate them in this process.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::{Check, Outcome, Range, Result, Tally, Transaction, Write};

/// The committed state that a batch starts from.
pub(crate) trait Committed {
    fn row(&self, key: &[u8]) -> Result<Option<Bytes>>;

    fn counter(&self, key: &[u8]) -> Result<Tally>;

    /// Whether the key of some row in `range`, which isn't empty, satisfies `counts`.
    fn any_row(&self, range: &Range, counts: impl Fn(&[u8]) -> bool) -> Result<bool>;
}

/// The net effect of a batch of transactions.
#[derive(Default)]
pub(crate) struct Changes {
    /// `None` deletes the row.
    pub rows: BTreeMap<Bytes, Option<Bytes>>,
    /// New totals. A counter of zeros isn't stored.
    pub counters: BTreeMap<Bytes, Tally>,
}

impl Changes {
    /// Runs a transaction after the earlier ones. A conflict or an error leaves their effect as it was.
    pub fn apply(&mut self, base: &impl Committed, transaction: Transaction) -> Result<Outcome> {
        for check in &transaction.checks {
            if !self.holds(base, check)? {
                return Ok(Outcome::Conflict);
            }
        }
        for ceiling in &transaction.ceilings {
            let total =
                |key: &Bytes| self.counters.get(key).map_or_else(|| base.counter(key), |total| Ok(*total));
            let totals = ceiling.counters.iter().map(total).collect::<Result<Vec<_>>>()?;
            if !ceiling.admits(&transaction.writes, totals) {
                return Ok(Outcome::Conflict);
            }
        }
        // Reading can fail, so all of it precedes the first write.
        for write in &transaction.writes {
            if let Write::Add { counter, .. } | Write::Raise { counter, .. } = write
                && !self.counters.contains_key(counter)
            {
                self.counters.insert(counter.clone(), base.counter(counter)?);
            }
        }
        transaction.writes.into_iter().for_each(|write| self.write(write));
        Ok(Outcome::Committed)
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.counters.is_empty()
    }

    fn holds(&self, base: &impl Committed, check: &Check) -> Result<bool> {
        let row = |key: &Bytes| self.rows.get(key).map_or_else(|| base.row(key), |value| Ok(value.clone()));
        Ok(match check {
            Check::Is { key, value } => row(key)? == *value,
            Check::StartsWith { key, prefix } => row(key)?.is_some_and(|value| value.starts_with(prefix)),
            Check::Empty { range, .. } => {
                let range = range.clone().clamped();
                range.is_empty()
                    || !(self
                        .rows
                        .range::<Bytes, _>(&range.start..&range.end)
                        .any(|(_, value)| value.is_some())
                        || base.any_row(&range, |key| !self.rows.contains_key(key))?)
            }
        })
    }

    fn write(&mut self, write: Write) {
        match write {
            Write::Put { key, value } => drop(self.rows.insert(key, Some(value))),
            Write::Delete { key } => drop(self.rows.insert(key, None)),
            Write::Add { counter, amounts } => {
                for (total, amount) in self.counters.entry(counter).or_default().iter_mut().zip(amounts) {
                    *total = total.wrapping_add(amount);
                }
            }
            Write::Raise { counter, to } => {
                let [first, ..] = self.counters.entry(counter).or_default();
                *first = to.max(*first);
            }
            Write::Clear { counter } => *self.counters.entry(counter).or_default() = Tally::default(),
        }
    }
}
