//! Comparing the files on this process's disks with the catalog. A file that it doesn't know is never
//! deleted: it is reported, or listed if nothing else is left of its volume.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::{CopyName, DiskId};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::StepOutcome;
use super::damage::DamageReports;
use super::disk_monitor::DiskMonitor;
use super::disk_states::DiskStates;
use super::moved::StrayFile;
use super::strays::Strays;
use crate::rows::{self, PutRow, UnknownFiles, VolumeRow, keys};
use crate::volumes::index::{self, Selection, select};
use crate::{Context, Member, Result};

const FILES_LOGGED_MAX: usize = 20;

/// The length of each file, or the least that it may have.
type Files = BTreeMap<CopyName, u64>;

pub struct Inventory {
    pub(super) context: Arc<Context>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) damage: Arc<DamageReports>,
    pub(super) strays: Arc<Strays>,
    /// When each disk was last compared, if it has been up ever since.
    pub(super) compared: Mutex<BTreeMap<DiskId, Instant>>,
}

impl Inventory {
    pub async fn step(&self) -> Result<bool> {
        let states = self.monitor.observe().await?;
        let [volumes, ..] = index::total(self.context.catalog()).await?.unwrap_or_default();
        let pause = index::pause_between_passes(volumes);
        self.compared.lock().retain(|&disk, then| states.member(disk).is_some() && then.elapsed() < pause);
        let own = states.local_members().into_iter().map(|member| (member.disk.id(), (member, Files::new())));
        let mut disks: BTreeMap<_, _> =
            own.filter(|(id, _)| !self.compared.lock().contains_key(id)).collect();
        let selections = Vec::from_iter(disks.keys().map(|&disk| Selection::OnDisk(disk, None)));
        let mut scan = select(self.context.catalog(), &selections).await?;
        while let Some(volume) = scan.next().await? {
            for file in volume.row.files() {
                let Some((_, expected)) = disks.get_mut(&file.disk) else { continue };
                let matters = !volume.is_empty && !volume.damage.copies.contains(&file.id);
                expected.insert(file.name(volume.id), if matters { volume.file_bytes() } else { 0 });
            }
        }
        // The disks are listed after the catalog was read, so they already held all that it counted.
        let mut tasks = StepOutcome::default();
        for (disk, (member, expected)) in disks {
            let outcome = self.compare_files(&states, member, expected).await;
            self.compared.lock().extend(outcome.is_ok().then(|| (disk, Instant::now())));
            tasks.add(outcome);
        }
        tasks.0
    }

    async fn compare_files(&self, states: &DiskStates, member: &Member, expected: Files) -> Result<bool> {
        let (mut files, mut flagged) = (member.files(self.context.settings.disk_timeout).await?, false);
        for (name, length) in expected {
            if files.remove(&name).unwrap_or(0) < length {
                flagged |= self.damage.flag(name.volume, &[name.copy]).await?;
            }
        }
        let unknown = self.unknown_among(member, files.keys().copied().collect()).await?;
        self.report_unknown(member, &unknown).await?;
        for name in unknown {
            flagged |=
                self.strays.adopt_if_needed(StrayFile { member, name, bytes: files[&name] }, states).await?;
        }
        Ok(flagged)
    }

    /// Those of the files that the catalog knows neither as a copy nor as a stray.
    pub async fn unknown_among(&self, member: &Member, names: Vec<CopyName>) -> Result<Vec<CopyName>> {
        let mut unknown = Vec::new();
        for name in names {
            if !self.knows(member.disk.id(), name).await? {
                unknown.push(name);
            }
        }
        if !unknown.is_empty() {
            // A stray's row goes after its file.
            let still_there = member.files(self.context.settings.disk_timeout).await?;
            unknown.retain(|name| still_there.contains_key(name));
        }
        Ok(unknown)
    }

    /// A copy is a stray, then listed, then a stray again, so these reads can't all miss it.
    async fn knows(&self, disk: DiskId, name: CopyName) -> Result<bool> {
        let stray = || rows::get_raw(self.context.catalog(), keys::stray(disk, name));
        if stray().await?.is_some() {
            return Ok(true);
        }
        let row: Option<VolumeRow> = rows::get(self.context.catalog(), keys::volume(name.volume)).await?;
        Ok(row.is_some_and(|row| row.files().any(|file| file.id == name.copy)) || stray().await?.is_some())
    }

    async fn report_unknown(&self, member: &Member, unknown: &[CopyName]) -> Result<()> {
        let (key, count) = (keys::unknown_files(member.disk.id()), unknown.len() as u64);
        if rows::get(self.context.catalog(), key.clone()).await?.unwrap_or(UnknownFiles(0))
            == UnknownFiles(count)
        {
            return Ok(());
        }
        for CopyName { volume, copy } in unknown.iter().take(FILES_LOGGED_MAX) {
            let path = format!("{}/volumes/{volume}-{copy}.vol", member.row.path);
            tracing::warn!(?path, count, "the catalog doesn't know this file, which is left alone");
        }
        let mut transaction = Transaction::default();
        transaction.put_row(key, &UnknownFiles(count));
        self.context.commit(transaction).await.map(drop)
    }
}
