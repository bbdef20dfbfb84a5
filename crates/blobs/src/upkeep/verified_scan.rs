use std::collections::BTreeMap;

use apus_volume::{CopyFile, CopyId, DiskId, VolumeId};
use futures_util::future::join_all;

use super::disk_states::DiskStates;
use crate::{Context, Result, VolumeScan, VolumeSummary};

/// A scan of volumes in which a copy whose file is missing or short counts as damaged, whether or not an
/// inventory has noticed yet. It lists only the disks of those volumes.
pub(super) struct VerifiedScan<'a> {
    context: &'a Context,
    states: &'a DiskStates,
    scan: Option<VolumeScan<'a>>,
    /// In order of name.
    files: BTreeMap<DiskId, Vec<CopyFile>>,
    /// These may only have changed since the disks were listed.
    doubtful: Vec<VolumeId>,
    read_again: Vec<VolumeSummary>,
}

impl<'a> VerifiedScan<'a> {
    pub fn new(context: &'a Context, states: &'a DiskStates, scan: VolumeScan<'a>) -> Self {
        let (files, doubtful, read_again) = Default::default();
        Self { context, states, scan: Some(scan), files, doubtful, read_again }
    }

    pub async fn next(&mut self) -> Result<Option<VolumeSummary>> {
        while let Some(scan) = &mut self.scan {
            match scan.next().await? {
                Some(volume) if self.lacking(&volume).await.is_empty() => return Ok(Some(volume)),
                Some(volume) => self.doubtful.push(volume.id),
                None => self.scan = None,
            }
        }
        if !self.doubtful.is_empty() {
            let mut scan = VolumeScan::of(self.context.catalog(), std::mem::take(&mut self.doubtful));
            while let Some(volume) = scan.next().await? {
                self.read_again.push(volume);
            }
            self.files.clear();
        }
        let Some(mut volume) = self.read_again.pop() else { return Ok(None) };
        let lacking = self.lacking(&volume).await;
        volume.damage.copies.extend(lacking);
        Ok(Some(volume))
    }

    async fn lacking(&mut self, volume: &VolumeSummary) -> Vec<CopyId> {
        if volume.is_empty {
            return Vec::new();
        }
        self.list_disks_of(volume).await;
        let lacking = volume.row.files().filter(|file| {
            self.files.get(&file.disk).is_some_and(|files| {
                let found = files.binary_search_by_key(&file.name(volume.id), |file| file.name);
                found.map_or(0, |index| files[index].bytes) < volume.file_bytes()
            })
        });
        lacking.map(|file| file.id).collect()
    }

    /// A disk that is up and can't be listed vouches for no file.
    async fn list_disks_of(&mut self, volume: &VolumeSummary) {
        let (timeout, mut listings) = (self.context.settings.disk_timeout, Vec::new());
        for member in self.states.members(volume).filter(|it| !self.files.contains_key(&it.disk.id())) {
            listings.push(async move {
                let mut files = member.watch(timeout, member.disk.list()).await.unwrap_or_default();
                files.sort_unstable_by_key(|file| file.name);
                (member.disk.id(), files)
            });
        }
        self.files.extend(join_all(listings).await);
    }
}
