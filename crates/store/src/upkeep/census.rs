use std::collections::BTreeMap;

use apus_volume::{CopyFile, CopyId, DiskId, VolumeId};
use futures_util::future::join_all;

use super::fleet::Fleet;
use super::{Survey, Surveyed};
use crate::{Result, Store};

/// A survey in which a copy whose file is missing or short counts as damaged, whether or not an
/// inventory has noticed yet.
pub(super) struct Census<'a> {
    store: &'a Store,
    fleet: &'a Fleet,
    survey: Option<Survey<'a>>,
    /// In order of name.
    files: BTreeMap<DiskId, Vec<CopyFile>>,
    /// These may only have changed since the disks were listed.
    doubtful: Vec<VolumeId>,
    read_again: Vec<Surveyed>,
}

impl<'a> Census<'a> {
    pub async fn begin(store: &'a Store, fleet: &'a Fleet) -> Self {
        let (survey, files) = (Some(Survey::new(store.catalog())), list_disks(store, fleet).await);
        Self { store, fleet, survey, files, doubtful: Vec::new(), read_again: Vec::new() }
    }

    pub async fn next(&mut self) -> Result<Option<Surveyed>> {
        while let Some(survey) = &mut self.survey {
            match survey.next().await? {
                Some(volume) if self.lacking(&volume).is_empty() => return Ok(Some(volume)),
                Some(volume) => self.doubtful.push(volume.id),
                None => self.survey = None,
            }
        }
        if !self.doubtful.is_empty() {
            for id in std::mem::take(&mut self.doubtful) {
                self.read_again.extend(Surveyed::read(self.store.catalog(), id).await?);
            }
            self.files = list_disks(self.store, self.fleet).await;
        }
        let Some(mut volume) = self.read_again.pop() else { return Ok(None) };
        let lacking = self.lacking(&volume);
        volume.flaw.copies.extend(lacking);
        Ok(Some(volume))
    }

    fn lacking(&self, volume: &Surveyed) -> Vec<CopyId> {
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
async fn list_disks(store: &Store, fleet: &Fleet) -> BTreeMap<DiskId, Vec<CopyFile>> {
    let timeout = store.context().settings.disk_timeout;
    let mut listings = Vec::new();
    for member in fleet.0.values().filter_map(|disk| disk.member.clone()) {
        listings.push(async move {
            let mut files = member.watch(timeout, member.disk.list()).await.unwrap_or_default();
            files.sort_unstable_by_key(|file| file.name);
            (member.disk.id(), files)
        });
    }
    join_all(listings).await.into_iter().collect()
}
