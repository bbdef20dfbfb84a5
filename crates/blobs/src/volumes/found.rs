//! Telling what a volume's files are from the files alone, where no row says.

use std::cmp::Reverse;

use apus_volume::{Pointer, VolumeId};

use super::scan::Source;
use super::{Scanner, ShardSet};
use crate::erasure::{HEADER_BYTES, ShardLayout, may_name_a_shard};
use crate::rows::{Coding, CopyRow, Shard, VolumeRow};
use crate::{Context, Error, Result};

/// What one file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Copy,
    Shard(ShardLayout, u8),
    /// It is named as a shard, and neither of its headers is intact.
    Unknown,
}

/// Files of one volume, sorted by their forms.
#[derive(Clone)]
pub struct FoundFiles {
    volume: VolumeId,
    /// With their lengths, the longest first.
    pub copies: Vec<(u64, CopyRow)>,
    pub codings: Vec<Coding>,
}

impl Form {
    /// Of a file of so many `bytes`. It costs no read unless the file is named as a shard.
    pub async fn of(context: &Context, volume: VolumeId, file: CopyRow, bytes: u64) -> Result<Self> {
        if !may_name_a_shard(file.id) {
            return Ok(Self::Copy);
        }
        let failed =
            |cause| Error::Unavailable(format!("disk {} can't read volume {volume}: {cause}", file.disk));
        let member = context.disks.get(file.disk).ok_or_else(|| failed("it is away".to_owned()))?;
        let mut source = Source::new(member.disk.clone(), file.name(volume), context.settings.disk_timeout);
        for offset in [0, bytes.saturating_sub(HEADER_BYTES as u64)] {
            let header = source.read(offset..offset + HEADER_BYTES as u64).await;
            let header = header.map_err(|error| failed(error.to_string()))?;
            if let Some((layout, index)) = ShardLayout::parse(volume, &header)? {
                return Ok(Self::Shard(layout, index));
            }
            if offset == 0 && Pointer::parse(volume, 0, &header).is_ok() {
                return Ok(Self::Copy);
            }
        }
        Ok(Self::Unknown)
    }

    /// Whether the row could list such a file.
    pub fn fits(self, row: &VolumeRow) -> bool {
        match (self, &row.coding) {
            (Self::Copy, None) => true,
            (Self::Shard(layout, _), Some(coding)) => layout == ShardLayout::of(layout.volume, coding),
            _ => false,
        }
    }

    pub fn index(self) -> Option<u8> {
        if let Self::Shard(_, index) = self { Some(index) } else { None }
    }
}

impl FoundFiles {
    /// Reads the headers of those `files`, each given with its length, that may be shards.
    pub async fn identify(
        context: &Context,
        volume: VolumeId,
        mut files: Vec<(u64, CopyRow)>,
    ) -> Result<Self> {
        let mut found = Self::none(volume);
        files.sort_by_key(|&file| Reverse(file));
        for (bytes, file) in files {
            match Form::of(context, volume, file, bytes).await? {
                Form::Copy => found.copies.push((bytes, file)),
                Form::Shard(layout, index) => {
                    let known = found.codings.iter().position(|it| ShardLayout::of(volume, it) == layout);
                    let position = known.unwrap_or(found.codings.len());
                    found.codings.extend(known.is_none().then(|| layout.without_shards()));
                    found.codings[position].shards.push(Shard { index, file });
                }
                Form::Unknown => {}
            }
        }
        Ok(found)
    }

    /// The shards of a coded volume, as its row lists them.
    pub fn of_coding(volume: VolumeId, coding: Coding) -> Self {
        Self { codings: vec![coding], ..Self::none(volume) }
    }

    fn none(volume: VolumeId) -> Self {
        Self { volume, copies: Vec::new(), codings: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.files().next().is_none()
    }

    pub fn files(&self) -> impl Iterator<Item = CopyRow> {
        let shards = self.codings.iter().flat_map(|coding| &coding.shards).map(|shard| shard.file);
        self.copies.iter().map(|(_, copy)| *copy).chain(shards)
    }

    /// Reads as far as any of them goes, and takes each part from whichever has it.
    pub fn scanner(&self, context: &Context) -> Scanner {
        let (volume, timeout) = (self.volume, context.settings.disk_timeout);
        let disk_of = |file: CopyRow| context.disks.get(file.disk).map(|member| member.disk.clone());
        let copies = self.copies.iter().filter_map(|&(_, copy)| Some((disk_of(copy)?, copy.name(volume))));
        let ends = self.copies.iter().map(|(bytes, _)| *bytes).chain(self.codings.iter().map(|it| it.length));
        let scanner = Scanner::new(volume, copies.collect(), ends.max().unwrap_or(0), timeout);
        self.codings.iter().fold(scanner, |scanner, coding| {
            let shards = coding.shards.iter().filter_map(|&shard| Some((shard, disk_of(shard.file)?)));
            scanner.with_shards(ShardSet::new(ShardLayout::of(volume, coding), shards, timeout))
        })
    }

    /// Keeps only the form with the most intact records, since a row lists one. Of equals, copies come
    /// first, so that no unfinished coding displaces them. Returns the other files if they add nothing.
    pub async fn keep_best_form(&mut self, context: &Context) -> Result<Vec<CopyRow>> {
        let mut forms = vec![Self { copies: self.copies.clone(), ..Self::none(self.volume) }];
        forms.extend(self.codings.iter().map(|coding| Self::of_coding(self.volume, coding.clone())));
        forms.retain(|form| !form.is_empty());
        if forms.len() < 2 {
            return Ok(Vec::new());
        }
        let mut best = ((0, false, 0), 0);
        for (position, form) in forms.iter().enumerate() {
            let merit = (form.count_intact(context).await?, form.codings.is_empty(), form.files().count());
            best = best.max((merit, position));
        }
        let ((intact, ..), position) = best;
        let has_everything = intact >= self.count_intact(context).await?;
        *self = forms.swap_remove(position);
        Ok(forms.iter().flat_map(Self::files).filter(|_| has_everything).collect())
    }

    async fn count_intact(&self, context: &Context) -> Result<usize> {
        let (mut scanner, mut intact) = (self.scanner(context), 0);
        while let Some(stretch) = scanner.next().await? {
            intact += stretch.records.iter().filter(|record| record.is_intact).count();
        }
        Ok(intact)
    }
}
