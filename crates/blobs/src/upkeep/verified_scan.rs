use std::collections::BTreeMap;

use apus_volume::{CopyFile, CopyId, DiskId, VolumeId};
use futures_util::future::join_all;

use super::disk_states::DiskStates;
use crate::{Context, Result, VolumeScan, VolumeSummary};

/// A scan of the volumes in which a copy whose file is missing or short counts as damaged, whether or not an
/// inventory has noticed yet.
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
    pub async fn begin(context: &'a Context, states: &'a DiskStates) -> Self {
        let (scan, files) = (Some(VolumeScan::new(context.catalog())), list_disks(context, states).await);
        Self { context, states, scan, files, doubtful: Vec::new(), read_again: Vec::new() }
    }

    pub async fn next(&mut self) -> Result<Option<VolumeSummary>> {
        while let Some(scan) = &mut self.scan {
            match scan.next().await? {
                Some(volume) if self.lacking(&volume).is_empty() => return Ok(Some(volume)),
                Some(volume) => self.doubtful.push(volume.id),
                None => self.scan = None,
            }
        }
        if !self.doubtful.is_empty() {
            for id in std::mem::take(&mut self.doubtful) {
                self.read_again.extend(VolumeSummary::read(self.context.catalog(), id).await?);
            }
            self.files = list_disks(self.context, self.states).await;
        }
        let Some(mut volume) = self.read_again.pop() else { return Ok(None) };
        let lacking = self.lacking(&volume);
        volume.damage.copies.extend(lacking);
        Ok(Some(volume))
    }

    fn lacking(&self, volume: &VolumeSummary) -> Vec<CopyId> {
        let lacking = volume.row.copies.iter().filter(|copy| {
            self.files.get(&copy.disk).is_some_and(|files| {
                let found = files.binary_search_by_key(&copy.name(volume.id), |file| file.name);
                !volume.is_empty && found.map_or(0, |index| files[index].bytes) < volume.length
            })
        });
        lacking.map(|copy| copy.id).collect()
    }
}

/// A disk that is up and can't be listed vouches for no file.
async fn list_disks(context: &Context, states: &DiskStates) -> BTreeMap<DiskId, Vec<CopyFile>> {
    let timeout = context.settings.disk_timeout;
    let mut listings = Vec::new();
    for member in states.0.values().filter_map(|disk| disk.member.clone()) {
        listings.push(async move {
            let mut files = member.watch(timeout, member.disk.list()).await.unwrap_or_default();
            files.sort_unstable_by_key(|file| file.name);
            (member.disk.id(), files)
        });
    }
    join_all(listings).await.into_iter().collect()
}
