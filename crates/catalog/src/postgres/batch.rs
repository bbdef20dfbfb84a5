//! Turns transactions into the arguments of `apus.commit`, which schema.sql explains.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tokio_postgres::types::ToSql;

use super::schema::GATE_LOCK;
use crate::{Check, ROUTINE_KEYS_MAX, Transaction, Write};

/// PostgreSQL's lock table is small, and shared by all sessions.
const LOCKS_MAX: usize = ROUTINE_KEYS_MAX;
const TRANSACTIONS_MAX: usize = 512;

pub const CALL: &str = "SELECT losers, slot_batches, new_epoch FROM apus.commit(
    $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)";

/// A check's kind, key and operand.
type Condition<'a> = (i16, &'a [u8], Option<&'a [u8]>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lockable<'a> {
    Ceiling(&'a [u8]),
    Row(&'a [u8]),
    Counter(&'a [u8]),
}

#[derive(Default)]
pub struct Batch<'a> {
    transactions: usize,
    /// Whether each lock is exclusive.
    locks: HashMap<Lockable<'a>, bool>,
    wave_checks: HashMap<Condition<'a>, i32>,
    wave_written: BTreeSet<&'a [u8]>,
    counter_numbers: HashMap<&'a [u8], i32>,
    arguments: Arguments<'a>,
}

#[derive(Default)]
pub struct Arguments<'a> {
    slot: i16,
    locks: (Vec<i64>, Vec<bool>),
    waves: (Vec<i32>, Vec<i32>),
    checks: Keyed<'a, i16>,
    uses: (Vec<i32>, Vec<i32>),
    writes: Keyed<'a, i32>,
    counters: Vec<&'a [u8]>,
    steps: (Vec<i32>, Vec<i32>),
    amounts: Amounts,
}

/// Columns of tags, keys and values.
type Keyed<'a, T> = (Vec<T>, Vec<&'a [u8]>, Vec<Option<&'a [u8]>>);
type Amounts = (Vec<Option<i64>>, Vec<i64>, Vec<i64>, Vec<Option<i64>>);

impl<'a> Batch<'a> {
    /// The batch of transactions that are known to fit in one.
    pub fn of(transactions: &[&'a Transaction]) -> Self {
        let mut batch = Self::default();
        assert!(transactions.iter().all(|transaction| batch.add(transaction)), "it has room for all of them");
        batch
    }

    /// Adds a transaction, unless the batch is too full for it. An empty batch takes any.
    pub fn add(&mut self, transaction: &'a Transaction) -> bool {
        let steps = transaction.checks.len() + transaction.writes.len();
        if self.transactions == TRANSACTIONS_MAX
            || (self.transactions > 0 && self.locks.len() + steps > LOCKS_MAX)
        {
            return false;
        }
        let owner = self.transactions as i32;
        self.transactions += 1;

        let mut rows = BTreeMap::new();
        for write in &transaction.writes {
            match write {
                Write::Put { key, value } => drop(rows.insert(&key[..], Some(&value[..]))),
                Write::Delete { key } => drop(rows.insert(&key[..], None)),
                &Write::Add { ref counter, amounts: [first, second, third] } => {
                    self.step(owner, counter, (Some(first), second, third, None));
                }
                Write::Raise { counter, to } => self.step(owner, counter, (Some(0), 0, 0, Some(*to))),
                Write::Clear { counter } => self.step(owner, counter, (None, 0, 0, None)),
            }
        }
        if rows.keys().any(|key| self.wave_written.contains(key))
            || transaction.checks.iter().any(|check| self.depends_on_wave(check))
        {
            self.end_wave();
        }
        transaction.checks.iter().for_each(|check| self.check(owner, check));
        for (key, value) in rows {
            self.lock(Lockable::Row(key), true);
            self.wave_written.insert(key);
            self.arguments.writes.extend([(owner, key, value)]);
        }
        true
    }

    pub fn finish(mut self, slot: i16) -> Arguments<'a> {
        self.end_wave();
        // A transaction with too many keys to lock runs while no other batch does.
        let runs_alone = self.locks.len() > LOCKS_MAX;
        let mut locks = BTreeMap::from([(GATE_LOCK, runs_alone)]);
        for (lockable, exclusive) in self.locks.into_iter().filter(|_| !runs_alone) {
            *locks.entry(lockable.id()).or_default() |= exclusive;
        }
        Arguments { slot, locks: locks.into_iter().unzip(), ..self.arguments }
    }

    fn depends_on_wave(&self, check: &Check) -> bool {
        match check {
            Check::Is { key, .. } | Check::StartsWith { key, .. } => self.wave_written.contains(&key[..]),
            Check::Empty { range, .. } => {
                self.wave_written.range(&range.start[..]..).next().is_some_and(|key| range.contains(key))
            }
        }
    }

    fn end_wave(&mut self) {
        let Arguments { waves, checks, writes, .. } = &mut self.arguments;
        waves.extend([(checks.0.len() as i32, writes.0.len() as i32)]);
        self.wave_checks.clear();
        self.wave_written.clear();
    }

    fn check(&mut self, owner: i32, check: &'a Check) {
        let (condition, locked, exclusive): (Condition, _, _) = match check {
            Check::Is { key, value } => ((0, key, value.as_deref()), key, false),
            Check::StartsWith { key, prefix } => ((1, key, Some(prefix)), key, false),
            Check::Empty { range, parent } => ((2, &range.start, Some(&range.end)), parent, true),
        };
        self.lock(Lockable::Row(locked), exclusive);
        let Arguments { checks, uses, .. } = &mut self.arguments;
        let number = self.wave_checks.entry(condition).or_insert_with(|| {
            checks.extend([condition]);
            checks.0.len() as i32
        });
        uses.extend([(*number, owner)]);
    }

    fn step(&mut self, owner: i32, counter: &'a [u8], amounts: (Option<i64>, i64, i64, Option<i64>)) {
        // Clearing deletes the rows of other writers' slots, so it excludes those writers.
        self.lock(Lockable::Counter(counter), amounts.0.is_none());
        let counters = &mut self.arguments.counters;
        let number = self.counter_numbers.entry(counter).or_insert_with(|| {
            counters.push(counter);
            counters.len() as i32
        });
        self.arguments.steps.extend([(owner, *number)]);
        self.arguments.amounts.extend([amounts]);
    }

    fn lock(&mut self, lockable: Lockable<'a>, exclusive: bool) {
        *self.locks.entry(lockable).or_default() |= exclusive;
    }
}

impl Arguments<'_> {
    #[rustfmt::skip]
    pub fn parameters(&self) -> [&(dyn ToSql + Sync); 20] {
        let Self { slot, locks, waves, checks, uses, writes, counters, steps, amounts } = self;
        [
            slot,
            &locks.0, &locks.1,
            &waves.0, &waves.1,
            &checks.0, &checks.1, &checks.2,
            &uses.0, &uses.1,
            &writes.0, &writes.1, &writes.2,
            counters,
            &steps.0, &steps.1,
            &amounts.0, &amounts.1, &amounts.2, &amounts.3,
        ]
    }
}

impl Lockable<'_> {
    /// Every process must agree on this, so it is part of the format. A collision only costs a wait.
    pub fn id(self) -> i64 {
        let (kind, key) = match self {
            Self::Ceiling(key) => (b"q", key),
            Self::Row(key) => (b"r", key),
            Self::Counter(key) => (b"c", key),
        };
        let mut id = [0; 8];
        blake3::Hasher::new().update(kind).update(key).finalize_xof().fill(&mut id);
        i64::from_be_bytes(id)
    }
}
