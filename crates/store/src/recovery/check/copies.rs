//! Reading each copy from start to end.

use std::collections::BTreeSet;
use std::sync::Arc;

use apus_blobs::erasure::ShardLayout;
use apus_blobs::rows::{Coding, describe_disk};
use apus_blobs::{Blobs, FoundFiles, Member, Scanner, ShardFile, Stretch, VolumeScan, VolumeSummary};
use apus_volume::{CopyName, VolumeId};
use futures_util::future::join_all;

use super::{CopyPlace, Findings};
use crate::{Error, Result};

impl CopyPlace {
    fn on(member: &Member, name: CopyName) -> Self {
        Self { node: member.row.place.node.clone(), folder: member.row.path.clone(), name }
    }
}

#[derive(PartialEq, Eq)]
enum Reading {
    /// The records that a row points at are counted only on request.
    Whole {
        live_records: u64,
    },
    Damaged,
    /// Its disk is too slow, or gone, which says nothing of the copy.
    Unanswered,
}

pub(super) struct CopyCheck<'a> {
    pub blobs: &'a Blobs,
}

impl CopyCheck<'_> {
    /// Returns the volumes in which some live record wasn't seen intact.
    pub async fn run(
        &self,
        findings: &mut Findings,
        mut progress: impl FnMut(&Findings),
    ) -> Result<BTreeSet<VolumeId>> {
        let present = self.check_files(findings).await?;
        let (mut doubtful, mut absent) = (BTreeSet::new(), BTreeSet::new());
        let mut scan = VolumeScan::new(self.blobs.context.catalog());
        while let Some(volume) = scan.next().await? {
            if volume.is_empty {
                continue;
            }
            let mut copies = Vec::new();
            for copy in volume.row.files() {
                match present.iter().find(|member| member.disk.id() == copy.disk) {
                    Some(member) => copies.push((member, copy.name(volume.id))),
                    None => drop(absent.insert(copy.disk)),
                }
            }
            let scans =
                copies.iter().enumerate().map(|(index, copy)| self.read_copy(&volume, copy, index == 0));
            let scans = join_all(scans).await.into_iter().collect::<Result<Vec<_>>>()?;
            if scans.first() != Some(&Reading::Whole { live_records: volume.live_records }) {
                doubtful.insert(volume.id);
            }
            for ((member, name), reading) in copies.iter().zip(scans) {
                absent.extend((reading == Reading::Unanswered).then(|| member.disk.id()));
                if reading != Reading::Damaged {
                    continue;
                }
                // Upkeep may have removed the copy meanwhile.
                let now = VolumeSummary::read(self.blobs.context.catalog(), volume.id).await?;
                if now.is_some_and(|now| now.row.files().any(|copy| copy.id == name.copy)) {
                    findings.damaged_copies.push(CopyPlace::on(member, *name));
                    // A catalog that went backwards is wrong about which copies there should be.
                    if findings.rollback.is_none() {
                        self.blobs.upkeep.damage.flag(volume.id, &[name.copy]).await?;
                    }
                }
            }
            findings.volumes += 1;
            findings.bytes_read += volume.file_bytes() * copies.len() as u64;
            progress(findings);
        }
        for disk in absent {
            findings.absent_disks.push(describe_disk(self.blobs.context.catalog(), disk).await?);
        }
        Ok(doubtful)
    }

    /// Returns the disks that answer.
    async fn check_files(&self, findings: &mut Findings) -> Result<Vec<Arc<Member>>> {
        let mut present = Vec::new();
        for member in self.blobs.context.disks.all() {
            let Ok(files) = member.watch(self.blobs.context.settings.disk_timeout, member.disk.list()).await
            else {
                continue;
            };
            for name in self
                .blobs
                .upkeep
                .inventory
                .unknown_among(&member, files.into_iter().map(|file| file.name).collect())
                .await?
            {
                findings.unknown_files.push(CopyPlace::on(&member, name));
            }
            present.push(member);
        }
        Ok(present)
    }

    async fn read_copy(
        &self,
        volume: &VolumeSummary,
        (member, name): &(&Arc<Member>, CopyName),
        count_live: bool,
    ) -> Result<Reading> {
        if let Some(coding) = &volume.row.coding {
            return self.read_shard(coding, member, *name, count_live).await;
        }
        let (source, timeout) = ((member.disk.clone(), *name), self.blobs.context.settings.disk_timeout);
        let (mut scanner, mut live) =
            (Scanner::new(volume.id, vec![source], volume.length, timeout).past_cache(), 0);
        loop {
            match scanner.next().await {
                Ok(None) => return Ok(Reading::Whole { live_records: live }),
                Ok(Some(stretch)) if stretch.is_whole() && count_live => {
                    live += self.count_live(&stretch).await?
                }
                Ok(Some(stretch)) if stretch.is_whole() => {}
                Ok(Some(_)) => return Ok(Reading::Damaged),
                Err(Error::Unavailable(_)) => return Ok(Reading::Unanswered),
                Err(error) => return Err(error),
            }
        }
    }

    /// As [`CopyCheck::read_copy`]. The records are counted across all the shards.
    async fn read_shard(
        &self,
        coding: &Coding,
        member: &Member,
        name: CopyName,
        count_live: bool,
    ) -> Result<Reading> {
        let (context, layout) = (&self.blobs.context, ShardLayout::of(name.volume, coding));
        let Some(&shard) = coding.shards.iter().find(|shard| shard.file.id == name.copy) else {
            return Ok(Reading::Damaged);
        };
        let mut file =
            ShardFile::new(layout, shard, member.disk.clone(), context.settings.disk_timeout).past_cache();
        match file.is_sound().await {
            Ok(true) => {}
            Ok(false) => return Ok(Reading::Damaged),
            Err(_) => return Ok(Reading::Unanswered),
        }
        let (mut scanner, mut live) =
            (FoundFiles::of_coding(name.volume, coding.clone()).scanner(context), 0);
        while count_live && let Some(stretch) = scanner.next().await? {
            if !stretch.is_whole() {
                return Ok(Reading::Whole { live_records: 0 });
            }
            live += self.count_live(&stretch).await?;
        }
        Ok(Reading::Whole { live_records: live })
    }

    async fn count_live(&self, stretch: &Stretch) -> Result<u64> {
        let described =
            stretch.records.iter().filter_map(|record| Some((record.pointer, record.descriptor.clone()?)));
        Ok(self.blobs.pointer_rows().holders(&described.collect::<Vec<_>>()).await?.iter().flatten().count()
            as u64)
    }
}
