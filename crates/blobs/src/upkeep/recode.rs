//! Giving each closed volume the form that its policy asks for: shards of some scheme, or copies.
//!
//! All the new files are marked, written and flushed, and shards are read back. One commit then lists them and
//! dooms the old ones. Until that commit nothing has changed, and after it nothing is missing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use apus_catalog::Transaction;
use apus_volume::{CopyId, Purpose, VolumeId};
use bytes::Bytes;
use futures_util::future::try_join_all;
use parking_lot::Mutex;

use super::compact::Compact;
use super::damage::DamageReports;
use super::disk_monitor::DiskMonitor;
use super::disk_states::{DiskHealth, DiskStates};
use super::file_writer::FileWriter;
use super::rewrite::{Rewrite, WholeBytes};
use super::shortlist::VOLUMES_PER_STEP;
use super::{Lease, Leases, Share, Throttle};
use crate::disks::placement;
use crate::erasure::{Domains, ShardLayout, shard_file_id};
use crate::rows::{
    Class, CodingId, CopyRow, ErasureRules, PolicyId, PutRow, Scheme, Shard, Stray, VolumeRow, VolumeState,
    keys,
};
use crate::volumes::index::{self, Selection, VolumeChange, commit_volume, select};
use crate::{Context, Error, Member, Result, ShardFile, Timestamp, VolumeSummary, Volumes, policy};

/// A volume this many times smaller than it could be waits to be merged instead.
const TINY_SHARE: u32 = 256;
/// With more garbage, a volume is compacted before it is coded.
const GARBAGE_PERCENT_MAX: u64 = 24;
/// The same for small records, whose garbage is mostly padding that no later delete would free.
const PADDING_PERCENT_MAX: u64 = 4;
/// A form that takes more room is written only to disks that keep this much free.
const FREE_PERCENT_MIN: u64 = 15;
/// How long a volume waits after a failure, in intervals of upkeep, so that it holds up no other.
const PAUSE_INTERVALS: u32 = 12;

pub struct Recode {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) leases: Arc<Leases>,
    pub(super) damage: Arc<DamageReports>,
    pub(super) compact: Arc<Compact>,
    pub(super) failed: Mutex<BTreeMap<VolumeId, Timestamp>>,
}

/// What a step judges by.
struct Outlook<'a> {
    context: &'a Context,
    rules: ErasureRules,
    states: DiskStates,
    domains: Domains,
}

/// The key of a new file's stray, and that row as it was written.
type Mark = (Bytes, Bytes);

enum Work {
    Compact,
    /// Shards of this layout or else copies, one on each disk.
    Rewrite(Option<ShardLayout>, Vec<Arc<Member>>),
}

impl Recode {
    pub async fn step(&self) -> Result<bool> {
        let catalog = self.context.catalog();
        if self.context.is_rolled_back() || !index::is_ready(catalog).await? {
            return Ok(false);
        }
        let mut has_worked = false;
        for id in self.choose().await? {
            let Some(mut lease) = self.leases.take(keys::volume_lease(id)).await? else { continue };
            let outcome = self.recode_volume(id, &mut lease).await;
            self.failed.lock().extend(outcome.is_err().then(|| (id, self.context.now())));
            has_worked |= lease.end(outcome).await?;
        }
        Ok(has_worked)
    }

    async fn choose(&self) -> Result<Vec<VolumeId>> {
        let (forms, now) = (index::forms(self.context.catalog()).await?, self.context.now());
        if forms.is_empty() {
            return Ok(Vec::new());
        }
        let pause = self.context.settings.upkeep_interval * PAUSE_INTERVALS;
        self.failed.lock().retain(|_, then| now.since_epoch().abs_diff(then.since_epoch()) < pause);
        let outlook = self.outlook().await?;
        let is_any_tight = outlook.states.0.values().any(DiskHealth::is_tight);
        let mut selections = Vec::new();
        for (policy, scheme) in forms.into_iter().filter(|&(policy, it)| outlook.wanted(policy, it) != it) {
            let closed_by = match scheme {
                None if !is_any_tight => now.since_epoch().saturating_sub(outlook.delay(policy)),
                _ => Duration::MAX,
            };
            selections.push(Selection::InForm(policy, scheme, closed_by.into()));
        }
        let (mut scan, mut chosen) = (select(self.context.catalog(), &selections).await?, Vec::new());
        while chosen.len() < VOLUMES_PER_STEP
            && let Some(volume) = scan.next().await?
        {
            if !self.failed.lock().contains_key(&volume.id) && outlook.plan(&volume).is_some() {
                chosen.push(volume.id);
            }
        }
        Ok(chosen)
    }

    async fn outlook(&self) -> Result<Outlook<'_>> {
        let (rules, _) = policy::erasure_rules(self.context.catalog()).await?;
        let states = self.monitor.observe().await?;
        Ok(Outlook { context: &self.context, rules, domains: states.domains(&[]), states })
    }

    async fn recode_volume(&self, id: VolumeId, lease: &mut Lease<'_>) -> Result<bool> {
        let Some(volume) = VolumeSummary::read(self.context.catalog(), id).await? else { return Ok(false) };
        let outlook = self.outlook().await?;
        let (layout, disks) = match outlook.plan(&volume) {
            None => return Ok(false),
            Some(Work::Compact) => return self.compact.compact_volume(&outlook.states, id, lease).await,
            Some(Work::Rewrite(layout, disks)) => (layout, disks),
        };
        let entropy = &self.context.entropy;
        let layout = layout.map(|layout| ShardLayout { coding: CodingId(entropy.bytes()), ..layout });
        let mut row = VolumeRow {
            copies: Vec::new(),
            coding: layout.map(ShardLayout::without_shards),
            ..volume.row.clone()
        };
        for (index, member) in (0..).zip(&disks) {
            let id = if layout.is_some() { shard_file_id(entropy) } else { CopyId(entropy.bytes()) };
            row.list(CopyRow { disk: member.disk.id(), id }, layout.map(|_| index));
        }

        let marks = self.mark(id, &row, Stray::Filling).await?;
        let scanner = outlook.states.scanner(&self.context, &volume);
        let mut source = WholeBytes::new(id, scanner.past_cache().doubting_padding());
        let written = self.write(&volume, &row, &disks, &marks, &mut source, lease).await;
        // Records that were zeroed in the only copy pass for padding, and their number may give them away.
        let lacks_records = written.is_ok() && source.records < volume.live_records;
        // After an unknown outcome the files may be listed, so they are left alone.
        if written.is_ok() && !lacks_records && self.swap(&volume, &row, marks).await? {
            tracing::debug!(volume = %id, scheme = ?row.scheme(), "a volume was recoded");
            self.context.coding.recoded_volumes.add(1);
            self.context.coding.recoded_bytes.add(volume.length);
            return Ok(true);
        }
        self.mark(id, &row, Stray::Doomed).await?;
        let mut damaged = Vec::from_iter(source.scanner.damaged().iter().map(|name| name.copy));
        damaged.extend(volume.row.files().filter(|_| lacks_records).map(|file| file.id));
        let flagged = self.damage.flag(id, &damaged).await?;
        written.map(|()| flagged)
    }

    /// Makes strays of the files that `row` lists.
    async fn mark(&self, volume: VolumeId, row: &VolumeRow, stray: Stray) -> Result<Vec<Mark>> {
        let mut transaction = Transaction::freeing_space();
        let keys = row.files().map(|file| keys::stray(file.disk, file.name(volume)));
        let marks = Vec::from_iter(keys.map(|key| (key.clone(), transaction.put_and_keep(key, &stray))));
        self.context.commit(transaction).await.map(|_| marks)
    }

    async fn write(
        &self,
        volume: &VolumeSummary,
        row: &VolumeRow,
        disks: &[Arc<Member>],
        marks: &[Mark],
        source: &mut WholeBytes,
        lease: &mut Lease<'_>,
    ) -> Result<()> {
        let (context, mut creations) = (&*self.context, Vec::new());
        for (member, file) in disks.iter().zip(row.files()) {
            creations.push(FileWriter::create(context, member, file.name(volume.id)));
        }
        let writers = try_join_all(creations).await?;
        // A disk's node that has given a file up before it was made would never come back for it.
        let found = context.catalog().get(&Vec::from_iter(marks.iter().map(|(key, _)| key.clone()))).await?;
        if marks.iter().zip(found).any(|((_, filling), found)| found.as_ref() != Some(filling)) {
            return Err(Error::Unavailable("this process's turn at the work has ended".into()));
        }
        // Coding has to keep up with the writes, however busy the disks are.
        let mut rewrite = Rewrite { context, lease, throttle: Throttle::new(&context.disks, Share::Half) };
        let Some(coding) = &row.coding else {
            return rewrite.as_copies(source, volume.length, writers).await;
        };
        let (layout, timeout) = (ShardLayout::of(volume.id, coding), context.settings.disk_timeout);
        let reader = |(&shard, member): (&Shard, &Arc<Member>)| {
            ShardFile::new(layout, shard, member.disk.clone(), timeout).past_cache()
        };
        let readers = coding.shards.iter().zip(disks).map(reader).collect();
        rewrite.as_shards(source, layout, writers, readers).await
    }

    async fn swap(&self, volume: &VolumeSummary, row: &VolumeRow, marks: Vec<Mark>) -> Result<bool> {
        let (id, mut transaction) = (volume.id, volume.guarded());
        for (file, (key, filling)) in row.files().zip(marks) {
            transaction.check(keys::departure(file.disk), None);
            transaction.check(key.clone(), Some(filling));
            transaction.delete(key);
        }
        for file in volume.row.files() {
            transaction.put_row(keys::stray(file.disk, file.name(id)), &Stray::Doomed);
        }
        transaction.delete(keys::damage(id));
        let swapped = commit_volume(&self.context, transaction, id, VolumeChange::Replace(row)).await?;
        self.volumes.forget_location(id);
        Ok(swapped)
    }
}

impl Outlook<'_> {
    fn wanted(&self, policy: PolicyId, present: Option<Scheme>) -> Option<Scheme> {
        let Ok(known) = self.context.policy(policy) else { return present };
        self.domains.scheme_for(self.rules.get(policy).map(|rule| rule.erasure), known.copies, present)
    }

    fn delay(&self, policy: PolicyId) -> Duration {
        self.rules.get(policy).map_or(Duration::MAX, |rule| rule.after)
    }

    /// What this process can do for the volume now. A layout has yet to get its coding's id.
    fn plan(&self, volume: &VolumeSummary) -> Option<Work> {
        let VolumeState::Closed { since } = volume.row.state else { return None };
        let (states, present) = (&self.states, volume.row.scheme());
        let wanted = self.wanted(volume.row.policy, present);
        let is_readable = states.good_copies(volume) > 0 && states.awaited_copies(volume) == 0;
        if wanted == present || volume.is_empty || !is_readable || !states.holds_locally(volume) {
            return None;
        }
        if present.is_none() {
            // On disks that are running out of room, coding is what makes some.
            let is_tight = states.is_tight(volume);
            let is_due = is_tight || self.context.now().since(since) >= self.delay(volume.row.policy);
            if !is_due || volume.length < u64::from(self.context.settings.volume_bytes / TINY_SHARE) {
                return None;
            }
            let is_small = volume.row.class == Class::Small;
            let percent_max = if is_small { PADDING_PERCENT_MAX } else { GARBAGE_PERCENT_MAX };
            if !is_tight && volume.garbage_percent() > percent_max {
                return Some(Work::Compact);
            }
        }
        let (id, length) = (volume.id, volume.length);
        let layout =
            wanted.map(|scheme| ShardLayout { volume: id, coding: CodingId([0; 8]), scheme, length });
        Some(Work::Rewrite(layout, self.choose_disks(volume, layout)?))
    }

    /// All that the new form takes, or none: no volume is recoded into less than it should be.
    fn choose_disks(&self, volume: &VolumeSummary, layout: Option<ShardLayout>) -> Option<Vec<Arc<Member>>> {
        let count = layout.map_or(volume.copies_of_policy(self.context), |it| it.scheme.shards().into());
        let file_bytes = layout.map_or(volume.length, ShardLayout::file_bytes);
        let grows = count as u64 * file_bytes > volume.row.files().count() as u64 * volume.file_bytes();
        let candidates = self.states.usable(|disk| {
            let kept_bytes = disk.space.capacity_bytes / 100 * FREE_PERCENT_MIN;
            disk.member.as_ref().is_some_and(|member| !member.is_shunned())
                && match grows {
                    true => !disk.is_tight() && disk.space.free_bytes > file_bytes + kept_bytes,
                    false => disk.space.usable_bytes(Purpose::Compaction) > file_bytes,
                }
        });
        let mut chosen = Vec::new();
        placement::choose(volume.id, &candidates, &mut chosen, count);
        let is_apart =
            |it: ShardLayout| self.domains.admits(it.scheme, chosen.iter().map(|member| &member.row.place));
        (chosen.len() == count && layout.is_none_or(is_apart)).then_some(chosen)
    }
}
