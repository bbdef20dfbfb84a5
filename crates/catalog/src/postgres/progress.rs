use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::failure::failed;
use super::level;
use super::replication::Guard;
use super::schema::SLOTS_MAX;
use crate::{Epoch, Error, Level, Result, Rollback};

/// How far this process has seen the catalog get, which is how it notices one that went backwards.
#[derive(Default)]
pub struct Progress {
    seen: Mutex<Seen>,
    /// Held across each read of the catalog's row, so that an old answer can't overtake a newer.
    reading: tokio::sync::Mutex<()>,
}

#[derive(Clone, Default)]
struct Seen {
    id: Option<String>,
    epoch: Epoch,
    level: Level,
    /// Kept by slot, since other writers soon carry a rolled-back epoch past the lost one.
    batches: BTreeMap<i16, i64>,
    rollback: Option<Rollback>,
    last_slot: Option<i16>,
}

impl Progress {
    pub fn epoch(&self) -> Epoch {
        self.seen.lock().epoch
    }

    pub fn level(&self) -> Level {
        self.seen.lock().level
    }

    pub fn rollback(&self) -> Option<Rollback> {
        self.seen.lock().rollback
    }

    /// Going back to the same slot keeps a writer from covering up what another one lost.
    pub fn last_slot(&self) -> Option<i16> {
        self.seen.lock().last_slot
    }

    pub fn committed(&self, slot: i16, batches: Option<i64>, epoch: i64) {
        let mut seen = self.seen.lock();
        if slot < SLOTS_MAX {
            seen.last_slot = Some(slot);
        }
        seen.advance(epoch.cast_unsigned(), batches.map(|batches| (slot, batches)));
    }

    /// Compares a new connection's catalog with what was seen before, while nothing else runs.
    pub async fn resume(&self, guard: &Guard) -> Result<()> {
        let _turn = self.reading.lock().await;
        let mut found = read(guard).await?;
        let (is_foreign, went_back, reached) = {
            let seen = self.seen.lock();
            (seen.id.is_some() && seen.id != found.id, found.is_behind(&seen), seen.epoch)
        };
        if is_foreign {
            return Err(replaced());
        }
        if went_back {
            let record = "UPDATE apus.catalog SET
                rollback_kept = least(rollback_kept, $1), rollback_reached = greatest(rollback_reached, $2)";
            let kept = found.epoch.min(reached.saturating_sub(1));
            guard
                .client()
                .execute(record, &[&kept.cast_signed(), &reached.cast_signed()])
                .await
                .map_err(failed)?;
            found = read(guard).await?;
        }
        if let Some(rollback) = found.rollback {
            tracing::error!("{rollback}");
        }
        let mut seen = self.seen.lock();
        *seen = Seen { last_slot: seen.last_slot, ..found };
        Ok(())
    }

    /// Learns what other processes have done.
    pub async fn refresh(&self, guard: &Guard) -> Result<()> {
        let _turn = self.reading.lock().await;
        let before = self.seen.lock().clone();
        let found = read(guard).await?;
        let mut seen = self.seen.lock();
        if seen.id != found.id {
            return Err(replaced());
        }
        // A backup that is restored in one transaction breaks no connection. The next session records it.
        if found.is_behind(&before) {
            return Err(Error::Unavailable("PostgreSQL's catalog has gone backwards".into()));
        }
        (seen.level, seen.rollback) = (found.level, found.rollback);
        seen.advance(found.epoch, found.batches);
        Ok(())
    }
}

impl Seen {
    fn is_behind(&self, earlier: &Self) -> bool {
        let is_behind = |(slot, batches)| self.batches.get(slot) < Some(batches);
        self.epoch < earlier.epoch || earlier.batches.iter().any(is_behind)
    }

    fn advance(&mut self, epoch: Epoch, batches: impl IntoIterator<Item = (i16, i64)>) {
        self.epoch = self.epoch.max(epoch);
        for (slot, batches) in batches {
            let known = self.batches.entry(slot).or_default();
            *known = batches.max(*known);
        }
    }
}

async fn read(guard: &Guard) -> Result<Seen> {
    let query = || {
        format!(
            "SELECT id, epoch_base + total, rollback_kept, rollback_reached, slots, counts,
            format, current_setting('transaction_read_only')::boolean
        FROM apus.catalog, (
            SELECT coalesce(sum(batches), 0)::bigint AS total,
                coalesce(array_agg(slot), '{{}}') AS slots, coalesce(array_agg(batches), '{{}}') AS counts
            FROM {}
        ) s",
            guard.revision().slots()
        )
    };
    // Planning it twice a second would be much of what an idle cluster costs PostgreSQL.
    let statement = guard.progress.get_or_try_init(async || guard.client().prepare(&query()).await).await;
    let row = guard.client().query_one(statement.map_err(failed)?, &[]).await.map_err(failed)?;
    guard.vouch().await?;
    let decode = || {
        let epoch = |column| row.try_get::<_, Option<i64>>(column).map(|epoch| epoch.map(i64::cast_unsigned));
        let seen = Seen {
            id: row.try_get(0)?,
            epoch: epoch(1)?.unwrap_or(0),
            rollback: epoch(2)?.zip(epoch(3)?).map(|(kept, reached)| Rollback { kept, reached }),
            batches: row.try_get::<_, Vec<i16>>(4)?.into_iter().zip(row.try_get::<_, Vec<i64>>(5)?).collect(),
            ..Seen::default()
        };
        Ok((seen, row.try_get(6)?, row.try_get(7)?))
    };
    match decode().map_err(failed)? {
        (seen, format, false) => Ok(Seen { level: level::of_format(format)?, ..seen }),
        _ => Err(Error::Unavailable("PostgreSQL has become read-only".into())),
    }
}

pub fn replaced() -> Error {
    Error::Unusable("PostgreSQL no longer holds the catalog that this process began with; restore it".into())
}
