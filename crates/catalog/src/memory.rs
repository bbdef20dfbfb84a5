use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::changes::{Changes, Committed};
use crate::export::not_empty;
use crate::transaction::require_key;
use crate::{
    Catalog, Direction, Entry, Epoch, Export, Level, Outcome, Range, Result, Rollback, Row, Tally,
    Transaction,
};

/// A catalog for seeded tests: no threads, no files, and every call finishes when first polled.
pub struct Memory(Mutex<State>);

#[derive(Clone, Default)]
struct State {
    rows: BTreeMap<Bytes, Bytes>,
    counters: BTreeMap<Bytes, Tally>,
    epoch: Epoch,
    level: Level,
    rollback: Option<Rollback>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::at_level(Level::NEWEST)
    }
}

impl Memory {
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty catalog as an earlier release makes it.
    pub fn at_level(level: Level) -> Self {
        Self(Mutex::new(State { level, ..State::default() }))
    }

    /// An independent copy, such as a backup holds.
    pub fn fork(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }

    /// Goes back to an earlier fork and notices it, as a catalog with a damaged journal does.
    pub fn roll_back_to(&self, earlier: Self) {
        let (mut state, earlier) = (self.0.lock(), earlier.0.into_inner());
        let rollback = Some(Rollback { kept: earlier.epoch, reached: state.epoch });
        *state = State { rollback, ..earlier };
    }
}

impl State {
    fn commit(&mut self, transaction: Transaction) -> Result<Outcome> {
        if let Some(refusal) = transaction.refusal_at(self.level) {
            return refusal;
        }
        let mut changes = Changes::default();
        let outcome = changes.apply(self, transaction)?;
        self.epoch += Epoch::from(!changes.is_empty());
        for (key, value) in changes.rows {
            match value {
                Some(value) => self.rows.insert(key, value),
                None => self.rows.remove(&key),
            };
        }
        for (key, tally) in changes.counters {
            match tally {
                [0, 0, 0] => self.counters.remove(&key),
                _ => self.counters.insert(key, tally),
            };
        }
        Ok(outcome)
    }
}

impl Committed for State {
    fn row(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.rows.get(key).cloned())
    }

    fn counter(&self, key: &[u8]) -> Result<Tally> {
        Ok(self.counters.get(key).copied().unwrap_or_default())
    }

    fn any_row(&self, range: &Range, counts: impl Fn(&[u8]) -> bool) -> Result<bool> {
        Ok(self.rows.range::<Bytes, _>(&range.start..&range.end).any(|(key, _)| counts(key)))
    }
}

#[async_trait]
impl Catalog for Memory {
    async fn get(&self, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        let state = self.0.lock();
        keys.iter().map(|key| state.row(key)).collect()
    }

    async fn scan(&self, range: Range, direction: Direction, limit: usize) -> Result<Vec<Row>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let state = self.0.lock();
        let rows = state.rows.range(range.start..range.end).map(|(key, value)| (key.clone(), value.clone()));
        Ok(match direction {
            Direction::Forward => rows.take(limit).collect(),
            Direction::Backward => rows.rev().take(limit).collect(),
        })
    }

    async fn counters(&self, keys: &[Bytes]) -> Result<Vec<Tally>> {
        let state = self.0.lock();
        keys.iter().map(|key| state.counter(key)).collect()
    }

    async fn commit(&self, transaction: Transaction) -> Result<Outcome> {
        transaction.weigh()?;
        self.0.lock().commit(transaction)
    }

    fn epoch(&self) -> Epoch {
        self.0.lock().epoch
    }

    fn rollback(&self) -> Option<Rollback> {
        self.0.lock().rollback
    }

    async fn confirm_epoch(&self, reached: Epoch) -> Result<()> {
        let mut state = self.0.lock();
        if state.epoch < reached {
            state.rollback = Some(Rollback { kept: state.epoch, reached }.and(state.rollback));
        }
        Ok(())
    }

    async fn acknowledge_rollback(&self) -> Result<()> {
        let mut state = self.0.lock();
        state.epoch = state.epoch.max(state.rollback.take().map_or(0, |rollback| rollback.reached));
        Ok(())
    }

    fn level(&self) -> Level {
        self.0.lock().level
    }

    async fn raise_level(&self, level: Level) -> Result<()> {
        let mut state = self.0.lock();
        state.level = state.level.max(level);
        Ok(())
    }

    async fn export(&self) -> Result<Export> {
        let State { rows, counters, epoch, level, .. } = self.0.lock().clone();
        let rows = rows.into_iter().map(|(key, value)| Entry::Row { key, value });
        let counters = counters.into_iter().map(|(key, tally)| Entry::Counter { key, tally });
        Ok(Export::new(epoch, futures_util::stream::iter([Ok(rows.chain(counters).collect())]))
            .at_level(level))
    }

    async fn import(&self, mut export: Export) -> Result<()> {
        let mut writes = Vec::new();
        while let Some(page) = export.next_page().await? {
            page.iter().try_for_each(|entry| require_key(entry.key()))?;
            writes.extend(page.into_iter().map(Entry::into_write));
        }
        let mut state = self.0.lock();
        if !state.rows.is_empty() || !state.counters.is_empty() {
            return Err(not_empty());
        }
        let _ = state.commit(Transaction { writes, ..Transaction::default() })?;
        state.epoch = state.epoch.max(export.epoch);
        state.level = export.level;
        Ok(())
    }
}
