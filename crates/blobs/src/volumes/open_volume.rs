use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use apus_catalog::Transaction;
use apus_volume::{ALIGNMENT_BYTES, Batch, CopyId, CopyName, DiskId, Pointer, Purpose, VolumeId};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::index::{VolumeChange, commit_volume};
use super::spread::{Seat, Spread};
use crate::conflicts::ATTEMPTS_MAX;
use crate::disks::placement;
use crate::rows::{self, Class, CopyRow, PolicyId, VolumeRow, VolumeState, keys};
use crate::{Context, Error, Member, Result, Settings, contended};

/// A disk holds at least this many volumes, so that its reserve has room to compact one.
const VOLUMES_PER_DISK_MIN: u64 = 32;
/// What compaction moves tends to stay, so its volumes are this many times larger, and the catalog has fewer.
const COMPACTED_TIMES: u32 = 4;
const COMPACTED_BYTES_MAX: u32 = 1 << 30;

/// A volume that this process writes. Its writer holds it, and so does each record until its commit;
/// when the last lets go, the volume is closed.
pub(super) struct OpenVolume {
    context: Arc<Context>,
    pub id: VolumeId,
    purpose: Purpose,
    copies: Vec<(Arc<Member>, CopyName)>,
    /// When it was opened or, if compaction fills it, last written to.
    aging_since: Mutex<Instant>,
    policy: PolicyId,
    /// The disks' arrivals, and how many were sound, when this volume's were chosen.
    choice: (u64, usize),
    limit_bytes: u32,
    length: AtomicU32,
    abandoned: AtomicBool,
    /// Until it takes no more batches.
    seat: Mutex<Option<Seat>>,
}

/// The disks that have let one batch down. Its next volume avoids the full ones, and prefers others
/// to the failed ones.
#[derive(Default)]
pub(super) struct WriteFailures {
    full: Vec<DiskId>,
    failed: Vec<DiskId>,
    conflicts: usize,
}

impl OpenVolume {
    /// The row comes before the files, so the catalog knows every file that a crash can leave.
    pub async fn create(
        (context, spread): (&Arc<Context>, &Spread),
        policy: PolicyId,
        class: Class,
        failures: &mut WriteFailures,
    ) -> Result<Self> {
        let purpose = if class == Class::Compacted { Purpose::Compaction } else { Purpose::Client };
        let wanted = usize::from(context.policy(policy)?.copies);
        if context.disks.count_sound() < wanted {
            context.disks.recheck().await;
        }
        let (id, seat) = spread.draw(context, class, wanted);
        let choice = (context.disks.arrivals(), context.disks.count_sound());
        let disks = choose_disks(context, id, policy, purpose, failures).await?;
        let rows: Vec<_> = disks
            .iter()
            .map(|member| CopyRow { disk: member.disk.id(), id: CopyId(context.entropy.bytes()) })
            .collect();
        let limit_bytes = limit_bytes(&context.settings, class, &disks);
        let copies = disks.into_iter().zip(rows.iter().map(|row| row.name(id))).collect();

        // Compaction has to write before it can free anything.
        let mut transaction =
            Transaction { frees_space: class == Class::Compacted, ..Transaction::default() };
        // A disk that is being drained gets no copy behind the back of whoever waits for it to be empty.
        rows.iter().for_each(|copy| transaction.check(keys::departure(copy.disk), None));
        let created = context.clock.now();
        let row = VolumeRow { state: VolumeState::Open, policy, class, created, copies: rows, coding: None };
        transaction.check(keys::volume(id), None);
        if !commit_volume(context, transaction, id, VolumeChange::Create(&row)).await? {
            failures.conflicts += 1;
            return Err(Error::Unavailable("the disks changed while a volume was being opened".into()));
        }

        let volume = Self {
            context: context.clone(),
            id,
            purpose,
            copies,
            aging_since: Mutex::new(Instant::now()),
            policy,
            choice,
            limit_bytes,
            length: AtomicU32::new(0),
            abandoned: AtomicBool::new(false),
            seat: Mutex::new(Some(seat)),
        };
        let timeout = context.settings.disk_timeout;
        let created =
            volume.copies.iter().map(|(member, name)| member.watch(timeout, member.disk.create(*name)));
        volume.judge(join_all(created).await, failures)?;
        volume.require_row(failures).await?;
        Ok(volume)
    }

    /// Upkeep may have deleted the volume while this writer was stalled, and would then never come back
    /// for the files. They are still empty, so removing them can lose nothing.
    async fn require_row(&self, failures: &mut WriteFailures) -> Result<()> {
        if rows::get_raw(&*self.context.catalog, keys::volume(self.id)).await?.is_some() {
            return Ok(());
        }
        let timeout = self.context.settings.disk_timeout;
        join_all(self.copies.iter().map(|(member, name)| member.watch(timeout, member.disk.delete(*name))))
            .await;
        failures.conflicts += 1;
        Err(Error::Unavailable("a volume was deleted while it was being opened".into()))
    }

    /// Returns once the records are flushed on every copy. After a failure the volume is abandoned.
    pub async fn append<'a>(
        &self,
        records: impl Iterator<Item = (&'a [u8], &'a [u8])> + Clone,
        failures: &mut WriteFailures,
    ) -> Result<Vec<Pointer>> {
        let offset = self.length.load(Ordering::Relaxed);
        let (batch, pointers) = Batch::of_records(self.id, offset, records);
        assert!((offset as usize).is_multiple_of(ALIGNMENT_BYTES), "no two batches share a page");
        assert!(
            pointers.iter().all(|pointer| pointer.end() <= u64::from(offset) + batch.bytes().len() as u64)
        );
        self.length.store(offset + batch.bytes().len() as u32, Ordering::Relaxed);
        let timeout = self.context.settings.disk_timeout;
        let appended = self.copies.iter().map(|(member, name)| {
            member.watch(timeout, member.disk.append(*name, offset.into(), batch.clone(), self.purpose))
        });
        let (started, activity) = (Instant::now(), &self.context.activity);
        let outcomes = join_all(appended).await;
        activity.flushes.record(started.elapsed());
        self.judge(outcomes, failures).inspect_err(|_| activity.failed_flushes.add(1))?;
        activity.flushed_records.add(pointers.len() as u64);
        activity.flushed_bytes.add(batch.bytes().len() as u64);
        self.copies.iter().for_each(|(member, _)| member.note_success());
        if self.purpose == Purpose::Compaction {
            *self.aging_since.lock() = Instant::now();
        }
        Ok(pointers)
    }

    pub fn age(&self) -> Duration {
        self.aging_since.lock().elapsed()
    }

    /// A writer that hears no lets go of the volume.
    pub fn takes_batches(&self) -> bool {
        let takes = !self.abandoned.load(Ordering::Relaxed)
            && self.length.load(Ordering::Relaxed) < self.limit_bytes
            && self.age() < self.context.settings.volume_age
            && !self.has_better_placement();
        if !takes {
            self.seat.lock().take();
        }
        takes
    }

    /// Whether a new volume would be better placed: a disk has joined, one of this volume's has gone, or
    /// one has come back that could hold a copy which it lacks.
    fn has_better_placement(&self) -> bool {
        let (disks, (arrivals, sound)) = (&self.context.disks, self.choice);
        let wanted = self.context.policy(self.policy).map_or(0, |policy| usize::from(policy.copies));
        disks.arrivals() != arrivals
            || self.copies.iter().any(|(member, _)| !member.disk.is_reachable())
            || (self.copies.len() < wanted && disks.count_sound() > sound)
    }

    pub fn copies(&self) -> usize {
        self.copies.len()
    }

    pub fn abandon(&self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }

    fn judge(&self, outcomes: Vec<apus_volume::Result<()>>, failures: &mut WriteFailures) -> Result<()> {
        let mut verdict = Ok(());
        for ((member, _), outcome) in self.copies.iter().zip(outcomes) {
            let Err(error) = outcome else { continue };
            self.abandon();
            verdict = Err(failures.note(member, error));
        }
        verdict
    }
}

impl WriteFailures {
    pub fn count(&self) -> usize {
        self.full.len() + self.failed.len() + self.conflicts
    }

    fn note(&mut self, member: &Member, error: apus_volume::Error) -> Error {
        if matches!(error, apus_volume::Error::Full) {
            self.full.push(member.disk.id());
            return Error::Full;
        }
        self.failed.push(member.disk.id());
        Error::Unavailable(format!("disk {} failed: {error}", member.disk.id()))
    }
}

/// The size at which a volume on these disks closes.
pub(crate) fn limit_bytes<'a>(
    settings: &Settings,
    class: Class,
    disks: impl IntoIterator<Item = &'a Arc<Member>>,
) -> u32 {
    let smallest_bytes = disks.into_iter().map(|member| member.row.capacity_bytes).min().unwrap_or(u64::MAX);
    let usual = settings.volume_bytes;
    let wanted = match class {
        Class::Compacted => usual.saturating_mul(COMPACTED_TIMES).min(COMPACTED_BYTES_MAX).max(usual),
        Class::Small | Class::Large => usual,
    };
    (smallest_bytes / VOLUMES_PER_DISK_MIN).min(wanted.into()) as u32
}

/// The policy's number of disks, or at least its minimum. Each is asked for its space first, so that
/// a full or absent disk costs no volume.
async fn choose_disks(
    context: &Context,
    volume: VolumeId,
    policy: PolicyId,
    purpose: Purpose,
    failures: &mut WriteFailures,
) -> Result<Vec<Arc<Member>>> {
    let policy = context.policy(policy)?;
    // Even if a damaged row says none.
    let (wanted, least) = (usize::from(policy.copies.max(1)), usize::from(policy.copies_min().max(1)));
    let departing = rows::departures(&*context.catalog).await?;
    let mut candidates = context.disks.all();
    candidates.retain(|member| !departing.contains_key(&member.disk.id()));
    loop {
        candidates.retain(|member| !failures.full.contains(&member.disk.id()));
        let (doubtful, sound): (Vec<_>, Vec<_>) = candidates
            .iter()
            .cloned()
            .partition(|member| member.is_shunned() || failures.failed.contains(&member.disk.id()));
        let mut chosen = Vec::new();
        placement::choose(volume, &sound, &mut chosen, wanted);
        placement::choose(volume, &doubtful, &mut chosen, least);
        if chosen.len() < least {
            return Err(if failures.full.is_empty() {
                Error::Unavailable(format!(
                    "the policy {} needs {least} disks, and fewer are working",
                    policy.name
                ))
            } else {
                Error::Full
            });
        }

        let timeout = context.settings.disk_timeout;
        let spaces = join_all(chosen.iter().map(|member| member.watch(timeout, member.disk.space()))).await;
        let count_before = candidates.len();
        for (member, space) in chosen.iter().zip(spaces) {
            let error = match space {
                Ok(space) if space.usable_bytes(purpose) > context.settings.chunk_bytes as u64 => continue,
                Ok(_) => apus_volume::Error::Full,
                Err(error) => error,
            };
            failures.note(member, error);
            candidates.retain(|candidate| !Arc::ptr_eq(candidate, member));
        }
        if candidates.len() == count_before {
            let distinct: BTreeSet<_> = chosen.iter().map(|member| member.disk.id()).collect();
            assert!(distinct.len() == chosen.len() && (least..=wanted).contains(&chosen.len()));
            return Ok(chosen);
        }
    }
}

/// Ends commits into a volume, whoever writes it.
pub(super) async fn close(context: &Context, volume: VolumeId) -> Result<()> {
    let key = keys::volume(volume);
    for _ in 0..ATTEMPTS_MAX {
        let Some(stored) = rows::get_raw(&*context.catalog, key.clone()).await? else { return Ok(()) };
        let mut row: VolumeRow = rows::decode(&stored)?;
        if row.state != VolumeState::Open {
            return Ok(());
        }
        row.state = VolumeState::Closed { since: context.clock.now() };
        let mut transaction = Transaction::freeing_space();
        transaction.check(key.clone(), Some(stored));
        if commit_volume(context, transaction, volume, VolumeChange::Replace(&row)).await? {
            return Ok(());
        }
    }
    Err(contended())
}

impl Drop for OpenVolume {
    fn drop(&mut self) {
        let (context, volume, copies) = (self.context.clone(), self.id, std::mem::take(&mut self.copies));
        self.context.spawn(async move {
            if let Err(error) = close(&context, volume).await {
                tracing::debug!(%volume, %error, "the volume is left for upkeep to close");
            }
            let timeout = context.settings.disk_timeout;
            join_all(copies.iter().map(|(member, name)| member.watch(timeout, member.disk.seal(*name))))
                .await;
        });
    }
}
