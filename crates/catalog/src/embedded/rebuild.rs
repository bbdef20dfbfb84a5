//! Filling an index from a checkpoint and the frames that follow it.
//!
//! Rows go in as sorted runs, which the index takes as whole tables. The next run is read meanwhile.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{join, try_join};

use super::index::Index;
use super::layout::{self, Stamp};
use super::log::checkpoint::{self, Reader};
use super::log::disks::Disks;
use super::log::files::Checkpoint;
use super::log::frame::{self, Write};
use super::log::position::Position;
use super::log::survey::{Found, Located, Rereader};
use crate::Epoch;

/// It is also the size of a checkpoint's tables, which a purge on a full disk has to find room for.
const RUN_BYTES: usize = 16 << 20;
const CONGESTION_PAUSE: Duration = Duration::from_millis(50);

/// Which side failed, and so what to try next.
pub enum Failed {
    Log(io::Error),
    Index(io::Error),
}

pub struct Filler<'a> {
    pub disks: &'a Disks,
    pub copies: &'a [Found],
    pub index: &'a Arc<dyn Index>,
    pub folder: &'a Path,
}

impl Filler<'_> {
    /// The index is empty, and passes for none until the last run is in.
    pub async fn load(&self, checkpoint: &Checkpoint, is_displaced: bool) -> Result<(), Failed> {
        let mut marks =
            Vec::from_iter(is_displaced.then(|| layout::put(layout::DISPLACED_KEY, Bytes::new())));
        marks.push(layout::put(layout::REBUILD_KEY, Bytes::new()));
        let mut reader = Some(Reader::from_copies(checkpoint, self.copies.iter().map(|copy| &copy.files)));
        let mut run = marks;
        while !run.is_empty() {
            (_, run) = try_join(self.ingest(run), self.next_run(&mut reader)).await?;
        }
        let mut last = stamp(&[], checkpoint.position.clone(), false);
        last.push((layout::REBUILD_KEY.into(), None));
        last.sort();
        self.ingest(last).await
    }

    async fn next_run(&self, reader: &mut Option<Reader>) -> Result<Vec<Write>, Failed> {
        let (mut run, mut bytes) = (Vec::new(), 0);
        while let Some(frames) = reader.as_mut().filter(|_| bytes < RUN_BYTES) {
            let Some(frame) = frames.next_frame(self.disks).await.map_err(Failed::Log)? else {
                *reader = None;
                break;
            };
            let rows = checkpoint::decode_rows(&frame).map_err(Failed::Log)?;
            bytes += rows.iter().map(frame::weight).sum::<usize>();
            run.extend(rows);
        }
        Ok(run)
    }

    /// Applies the `chain`, which starts at the index's `epoch`. A short one needs no room on the disk.
    pub async fn replay(&self, mut epoch: Epoch, chain: &[Located], is_flushed: bool) -> Result<(), Failed> {
        let (mut frames, mut rereader) =
            (chain.iter().filter(|frame| !frame.is_opening()), Rereader::default());
        let (mut ready, mut is_long) = (Vec::new(), false);
        loop {
            let gather = async {
                let (mut rows, mut bytes, mut last) = (BTreeMap::new(), 0, None);
                while let Some(located) = (bytes < 2 * RUN_BYTES).then(|| frames.next()).flatten() {
                    let frame =
                        rereader.read(self.disks, self.copies, located.hash).await.map_err(Failed::Log)?;
                    bytes += frame.payload.len();
                    rows.extend(frame::decode_writes(&frame.payload).map_err(Failed::Log)?);
                    last = Some(located.position());
                }
                Ok((rows, bytes, last))
            };
            // Even if the log fails, the ingestion must end before the index is opened again.
            let (ingested, gathered) = join(self.ingest(std::mem::take(&mut ready)), gather).await;
            let (mut rows, bytes, last) = ingested.and(gathered)?;
            let Some(last) = last else { return Ok(()) };
            let closing = stamp(&[std::mem::replace(&mut epoch, last.epoch)], last, is_flushed);
            is_long |= bytes > RUN_BYTES;
            if !is_long {
                let (index, writes) = (self.index.clone(), Vec::from_iter(rows.into_iter().chain(closing)));
                let write =
                    self.disks.run_long(self.folder, move |_| index.write(&writes, is_flushed).map(drop));
                return write.await.map_err(Failed::Index);
            }
            rows.extend(closing);
            ready = rows.into_iter().collect();
        }
    }

    async fn ingest(&self, run: Vec<Write>) -> Result<(), Failed> {
        if run.is_empty() {
            return Ok(());
        }
        let merging = async {
            while self.index.is_congested() {
                tokio::time::sleep(CONGESTION_PAUSE).await;
            }
        };
        let _ = tokio::time::timeout(self.disks.limits.patience, merging).await;
        let index = self.index.clone();
        self.disks.run_long(self.folder, move |_| index.ingest(&run)).await.map_err(Failed::Index)
    }
}

fn stamp(marks: &[Epoch], position: Position, is_flushed: bool) -> Vec<Write> {
    layout::closing_writes(marks, position.epoch, Some(&Stamp { position, is_flushed }))
}
