//! Every row at one position, in key order: frames of rows that are chained by their hashes, and an end.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use apus_volume::fs::File;
use apus_volume::{ALIGNMENT_BYTES as PAGE_BYTES, Batch};
use futures_util::future::join_all;

use super::disks::Disks;
use super::files::{Checkpoint, Files};
use super::frame::{self, Frame, Header, Kind, Write};
use super::position::{Hash, Position};
use super::replica::Replica;

/// So that the last flush is short, and the log's own flushes never queue behind much.
const FLUSH_AFTER_BYTES: u64 = 16 << 20;

/// Encodes one checkpoint.
pub struct Encoder {
    position: Position,
    previous: Hash,
    row_bytes: u64,
}

impl Encoder {
    pub fn new(position: Position) -> Self {
        Self { previous: position.hash, position, row_bytes: 0 }
    }

    pub fn rows(&mut self, rows: &[Write]) -> Batch {
        let payload = frame::encode_writes(rows);
        self.row_bytes += payload.len() as u64;
        self.frame(Kind::Rows, &lz4_flex::compress_prepend_size(&payload))
    }

    fn frame(&mut self, kind: Kind, payload: &[u8]) -> Batch {
        let (hash, bytes) =
            Header { previous: self.previous, ..Header::after(&self.position, kind) }.encode(payload);
        self.previous = hash;
        bytes
    }
}

/// Writes one checkpoint to several replicas. One that fails is left out, with its error.
pub struct Writer {
    drafts: Vec<Draft>,
    offset: u64,
    pub failed: Vec<(Arc<Replica>, io::Error)>,
}

#[derive(Clone)]
struct Draft {
    replica: Arc<Replica>,
    path: PathBuf,
    file: Arc<dyn File>,
}

impl Writer {
    pub async fn begin(disks: &Disks, replicas: Vec<Arc<Replica>>) -> Self {
        let mut writer = Self { drafts: Vec::new(), offset: 0, failed: Vec::new() };
        for replica in replicas {
            let path = replica.files.lock().path(disks.random(), "draft");
            // Until it is finished it is litter, which the next trim removes.
            replica.files.lock().litter.push(path.clone());
            let draft = path.clone();
            match replica.run(move |_, fs| fs.create(&draft)).await {
                Ok(file) => writer.drafts.push(Draft { replica, path, file }),
                Err(error) => writer.failed.push((replica, error)),
            }
        }
        writer
    }

    pub fn is_futile(&self) -> bool {
        self.drafts.is_empty()
    }

    pub async fn write(&mut self, frame: Batch, is_last: bool) {
        let (offset, end) = (self.offset, self.offset + frame.bytes().len() as u64);
        let flushes = is_last || end / FLUSH_AFTER_BYTES > offset / FLUSH_AFTER_BYTES;
        self.offset = end;
        self.for_each(|Draft { replica, file, .. }| {
            let frame = frame.clone();
            async move {
                if let Some(fault) = replica.fault() {
                    return Err(io::Error::new(fault.kind, fault.cause));
                }
                let write = replica.run(move |_, _| {
                    file.write_at(offset, frame.bytes())?;
                    if flushes { file.flush() } else { Ok(()) }
                });
                write.await
            }
        })
        .await;
    }

    /// Gives the replicas that hold it, each of which has read it back from its disk.
    pub async fn finish(
        &mut self,
        disks: &Disks,
        mut encoder: Encoder,
        index_bytes: u64,
    ) -> Vec<Arc<Replica>> {
        let (position, row_bytes) = (encoder.position.clone(), encoder.row_bytes);
        self.write(encoder.frame(Kind::End { hash: position.hash, row_bytes, index_bytes }, &[]), true).await;
        let checkpoint = &Checkpoint { position, bytes: self.offset, row_bytes, index_bytes };
        self.for_each(|Draft { replica, path, .. }| async move {
            Reader::new(checkpoint, vec![(replica.home.clone(), path.clone())]).verify(disks).await?;
            let checkpoint = checkpoint.clone();
            let name = replica.run(move |replica, fs| {
                let (name, folder) = {
                    let files = replica.files.lock();
                    (files.checkpoint_path(&checkpoint.position), files.folder.clone())
                };
                fs.rename(&path, &name)?;
                fs.flush_folder(&folder)?;
                let mut files = replica.files.lock();
                files.litter.retain(|litter| ![&path, &name].contains(&litter));
                files.checkpoints.retain(|other| other.position.epoch != checkpoint.position.epoch);
                files.checkpoints.push(checkpoint);
                Ok(())
            });
            name.await
        })
        .await;
        self.drafts.drain(..).map(|draft| draft.replica).collect()
    }

    async fn for_each<F: Future<Output = io::Result<()>>>(&mut self, step: impl Fn(Draft) -> F) {
        let outcomes = join_all(self.drafts.iter().cloned().map(step)).await;
        for (draft, outcome) in std::mem::take(&mut self.drafts).into_iter().zip(outcomes) {
            match outcome {
                Ok(()) => self.drafts.push(draft),
                Err(error) => self.failed.push((draft.replica, error)),
            }
        }
    }
}

/// Reads a checkpoint, each frame from any of its files that has it whole.
pub struct Reader {
    /// Each file's home and path. The one that served last is first.
    sources: Vec<(PathBuf, PathBuf)>,
    offset: u64,
    bytes: u64,
    previous: Hash,
}

impl Reader {
    fn new(checkpoint: &Checkpoint, sources: Vec<(PathBuf, PathBuf)>) -> Self {
        Self { sources, offset: 0, bytes: checkpoint.bytes, previous: checkpoint.position.hash }
    }

    pub fn from_copies<'a>(checkpoint: &Checkpoint, copies: impl IntoIterator<Item = &'a Files>) -> Self {
        let holders = copies.into_iter().filter(|files| files.checkpoints.contains(checkpoint));
        let source = |files: &Files| (files.home().to_owned(), files.checkpoint_path(&checkpoint.position));
        Self::new(checkpoint, holders.map(source).collect())
    }

    pub async fn verify(mut self, disks: &Disks) -> io::Result<()> {
        while self.next_frame(disks).await?.is_some() {}
        Ok(())
    }

    /// `None` at the end.
    pub async fn next_frame(&mut self, disks: &Disks) -> io::Result<Option<Frame>> {
        let mut error = io::Error::from(io::ErrorKind::NotFound);
        // Twice each, as a read can go wrong on its way.
        for _ in 0..2 * self.sources.len() {
            let ((home, path), offset, left) =
                (self.sources[0].clone(), self.offset, self.bytes - self.offset);
            let previous = self.previous;
            let read = disks.run(&home, move |fs| {
                let length = Frame::measure(&fs.read_stored(&path, offset, PAGE_BYTES)?);
                let stored =
                    length.filter(|&it| it as u64 <= left).map(|it| fs.read_stored(&path, offset, it));
                let frame = Frame::decode(&stored.transpose()?.unwrap_or_default())?;
                let damaged =
                    || io::Error::new(io::ErrorKind::InvalidData, format!("{} is damaged", path.display()));
                frame.filter(|frame| frame.header.previous == previous).ok_or_else(damaged)
            });
            match read.await {
                Ok(frame) => {
                    self.offset += frame.stored_bytes as u64;
                    self.previous = frame.hash;
                    return Ok(Some(frame).filter(|frame| frame.header.kind == Kind::Rows));
                }
                Err(failure) => error = failure,
            }
            self.sources.rotate_left(1);
        }
        Err(error)
    }
}

pub fn decode_rows(frame: &Frame) -> io::Result<Vec<Write>> {
    frame::decode_writes(&lz4_flex::decompress_size_prepended(&frame.payload).map_err(io::Error::other)?)
}
