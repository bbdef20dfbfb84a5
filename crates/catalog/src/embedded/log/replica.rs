//! One folder's copy of the log, while it receives frames.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use apus_volume::Batch;
use apus_volume::fs::{File, Fs, Lock};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::disks::Disks;
use super::files::{Files, Segment};
use super::position::{Hash, MemberId, Position};
use crate::Epoch;

/// A copy that lags by more is given up.
pub const LAG_BYTES_MAX: usize = 64 << 20;
const ZEROS_AT_ONCE: u64 = 1 << 20;

/// A frame on its way to the disks.
#[derive(Clone)]
pub struct Outgoing {
    /// Counts the frames of this run. Epochs can't, as a second opening takes the place of the first.
    pub serial: u64,
    pub epoch: Epoch,
    pub hash: Hash,
    pub bytes: Batch,
}

/// Why a copy takes no more frames.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: io::ErrorKind,
    pub cause: String,
}

pub struct Replica {
    pub home: PathBuf,
    pub id: MemberId,
    pub files: Mutex<Files>,
    progress: Mutex<Progress>,
    /// Only the job that writes takes this, and holds it while it waits for the disk.
    tail: Mutex<Tail>,
    disks: Arc<Disks>,
    /// Told of each flush and fault.
    changed: Arc<Notify>,
    /// Ends with the last job, as does the lock.
    life: Arc<()>,
    _lock: Arc<Lock>,
}

#[derive(Default)]
struct Progress {
    queue: Vec<Outgoing>,
    lag_bytes: usize,
    is_writing: bool,
    /// How long the write under way has been seen to take.
    waited: Duration,
    flushed: u64,
    flushed_hash: Option<Hash>,
    fault: Option<Fault>,
}

/// Where the next frame goes in the last segment.
#[derive(Default)]
pub struct Tail {
    file: Option<Arc<dyn File>>,
    offset: u64,
    /// The highest in any segment.
    epoch: Epoch,
}

impl Tail {
    pub fn at(offset: u64, epoch: Epoch) -> Self {
        Self { file: None, offset, epoch }
    }
}

impl Replica {
    pub fn new(
        files: Files,
        tail: Tail,
        lock: Arc<Lock>,
        disks: Arc<Disks>,
        changed: Arc<Notify>,
    ) -> Arc<Self> {
        Arc::new(Self {
            home: files.home().to_owned(),
            id: files.member,
            files: Mutex::new(files),
            progress: Mutex::default(),
            tail: Mutex::new(tail),
            disks,
            changed,
            life: Arc::default(),
            _lock: lock,
        })
    }

    pub fn send(self: &Arc<Self>, frame: Outgoing) {
        if self.enqueue(frame) {
            let replica = self.clone();
            self.disks.fs.spawn(&self.home, Box::new(move || replica.write_queue()));
        }
    }

    /// Says whether the caller now has to run [`Replica::write_queue`], as nobody else is doing so.
    #[must_use]
    pub fn enqueue(&self, frame: Outgoing) -> bool {
        let mut progress = self.progress.lock();
        if progress.fault.is_some() {
            return false;
        }
        if progress.lag_bytes > LAG_BYTES_MAX {
            drop(progress);
            self.fail(&io::Error::other("its disk is too slow to keep up"));
            return false;
        }
        progress.lag_bytes += frame.bytes.bytes().len();
        progress.queue.push(frame);
        !std::mem::replace(&mut progress.is_writing, true)
    }

    /// For frames of an earlier run.
    pub fn resend(self: &Arc<Self>, frames: Vec<(Position, Batch)>) {
        for (Position { epoch, hash, .. }, bytes) in frames {
            self.send(Outgoing { serial: 0, epoch, hash, bytes });
        }
    }

    pub fn has_flushed(&self, serial: u64) -> bool {
        self.progress.lock().flushed >= serial
    }

    pub fn flushed_hash(&self) -> Option<Hash> {
        self.progress.lock().flushed_hash
    }

    pub fn lag_bytes(&self) -> usize {
        self.progress.lock().lag_bytes
    }

    pub fn fault(&self) -> Option<Fault> {
        self.progress.lock().fault.clone()
    }

    /// Nothing is known of a flush that failed, so the copy never takes another frame.
    pub fn fail(&self, error: &io::Error) {
        let mut progress = self.progress.lock();
        progress.fault.get_or_insert_with(|| Fault { kind: error.kind(), cause: error.to_string() });
        progress.queue.clear();
        drop(progress);
        self.changed.notify_one();
    }

    /// Counts ticks and not time, so that a process which was paused blames no disk.
    pub fn add_to_wait(&self, tick: Duration) {
        let mut progress = self.progress.lock();
        if progress.is_writing {
            progress.waited += tick;
        }
    }

    pub fn waited(&self) -> Duration {
        self.progress.lock().waited
    }

    pub fn life(&self) -> Weak<()> {
        Arc::downgrade(&self.life)
    }

    /// Runs blocking work on its files, which keeps the folder locked until it ends.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &dyn Fs) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let replica = self.clone();
        self.disks.run(&self.home, move |fs| work(&replica, fs)).await
    }

    /// It blocks until every frame that waits is flushed.
    pub fn write_queue(&self) {
        loop {
            let frames = {
                let mut progress = self.progress.lock();
                progress.is_writing = !progress.queue.is_empty();
                progress.waited = Duration::ZERO;
                std::mem::take(&mut progress.queue)
            };
            let Some(last) = frames.last() else { return };
            match self.write(&*self.disks.fs, &frames) {
                Ok(()) => {
                    let mut progress = self.progress.lock();
                    progress.lag_bytes -= frames.iter().map(|frame| frame.bytes.bytes().len()).sum::<usize>();
                    (progress.flushed, progress.flushed_hash) = (last.serial, Some(last.hash));
                }
                Err(error) => self.fail(&error),
            }
            self.changed.notify_one();
        }
    }

    fn write(&self, fs: &dyn Fs, frames: &[Outgoing]) -> io::Result<()> {
        let mut tail = self.tail.lock();
        for (place, frame) in frames.iter().enumerate() {
            let bytes = frame.bytes.bytes();
            let file = self.file_with_room(fs, &mut tail, bytes.len() as u64, place > 0)?;
            file.write_at(tail.offset, bytes)?;
            tail.offset += bytes.len() as u64;
            tail.epoch = tail.epoch.max(frame.epoch);
            if let Some(last) = self.files.lock().segments.last_mut() {
                last.bytes = last.bytes.max(tail.offset);
            }
        }
        tail.file.as_deref().map_or(Ok(()), flush)
    }

    fn file_with_room(
        &self,
        fs: &dyn Fs,
        tail: &mut Tail,
        bytes: u64,
        has_unflushed: bool,
    ) -> io::Result<Arc<dyn File>> {
        let (last, capacity) = {
            let files = self.files.lock();
            let last = files.segments.last().copied();
            // One that had no spare to start from grows until there is one.
            let grows =
                if files.spares.is_empty() { self.disks.limits.segment_bytes(files.row_bytes()) } else { 0 };
            (last, last.map_or(0, |last| last.bytes.max(grows)))
        };
        if let (None, Some(last)) = (&tail.file, &last) {
            // A run that was killed may have left bytes and names that can be read, and aren't durable.
            let (path, folder) = {
                let files = self.files.lock();
                (files.segment_path(last), files.folder.clone())
            };
            flush(&**tail.file.insert(fs.reopen(&path)?))?;
            fs.flush_folder(&folder)?;
        }
        match &tail.file {
            Some(file) if tail.offset == 0 || tail.offset + bytes <= capacity => return Ok(file.clone()),
            Some(file) if has_unflushed => flush(&**file)?,
            _ => {}
        }
        let file = self.begin_segment(fs, last.map_or(0, |last| last.sequence + 1), tail.epoch)?;
        tail.offset = 0;
        Ok(tail.file.insert(file).clone())
    }

    fn begin_segment(&self, fs: &dyn Fs, sequence: u64, floor: Epoch) -> io::Result<Arc<dyn File>> {
        let mut files = self.files.lock();
        let spare = files.spares.pop();
        let segment = Segment { sequence, floor, bytes: spare.as_ref().map_or(0, |(_, bytes)| *bytes) };
        let (path, folder) = (files.segment_path(&segment), files.folder.clone());
        drop(files);
        let file = match spare {
            Some((spare, _)) => fs.rename(&spare, &path).and_then(|()| fs.reopen(&path))?,
            None => fs.create(&path)?,
        };
        fs.flush_folder(&folder)?;
        self.files.lock().segments.push(segment);
        Ok(file)
    }

    /// A flush over blocks that were written before needs no update of the file system's own records.
    pub fn make_spare(&self, fs: &dyn Fs, bytes: u64) -> io::Result<()> {
        let number = self.disks.random();
        let [draft, spare] = ["draft", "spare"].map(|extension| self.files.lock().path(number, extension));
        let zeros = Batch::copied_from(&vec![0; bytes.min(ZEROS_AT_ONCE) as usize]);
        let fill = || {
            let file = fs.create(&draft)?;
            for offset in (0..bytes).step_by(ZEROS_AT_ONCE as usize) {
                file.write_at(offset, &zeros.bytes()[..(bytes - offset).min(ZEROS_AT_ONCE) as usize])?;
            }
            file.flush()?;
            fs.rename(&draft, &spare)
        };
        fill().inspect_err(|_| drop(fs.remove(&draft)))?;
        self.files.lock().spares.push((spare, bytes));
        Ok(())
    }

    /// Keeps the newest `checkpoints` and the frames after them, and up to `spare_bytes` of spares.
    pub fn trim(&self, fs: &dyn Fs, checkpoints: usize, spare_bytes: u64) -> io::Result<()> {
        let mut files = self.files.lock();
        let old = files.checkpoints.len().saturating_sub(checkpoints);
        let old = Vec::from_iter(files.checkpoints.drain(..old));
        let mut doomed = std::mem::take(&mut files.litter);
        doomed.extend(old.iter().map(|checkpoint| files.checkpoint_path(&checkpoint.position)));
        let spent =
            files.checkpoints.first().map_or(0, |oldest| files.segments_within(oldest.position.epoch));
        let spent = Vec::from_iter(files.segments.drain(..spent));
        let segment_bytes = self.disks.limits.segment_bytes(files.row_bytes());
        let (mut kept_bytes, mut recycled) = (0, Vec::new());
        let mut is_kept = |bytes: u64| {
            let is_kept =
                (segment_bytes / 2..=2 * segment_bytes).contains(&bytes) && kept_bytes < spare_bytes;
            kept_bytes += if is_kept { bytes } else { 0 };
            is_kept
        };
        doomed.extend(files.spares.extract_if(.., |(_, bytes)| !is_kept(*bytes)).map(|(path, _)| path));
        for segment in &spent {
            let spare = is_kept(segment.bytes).then(|| files.path(self.disks.random(), "spare"));
            recycled.push((files.segment_path(segment), spare, segment.bytes));
        }
        let folder = files.folder.clone();
        drop(files);

        // No checkpoint may outlast the frames that follow it.
        doomed.iter().try_for_each(|path| remove_if_there(fs, path))?;
        fs.flush_folder(&folder)?;
        let frees_room = recycled.iter().any(|(_, spare, _)| spare.is_none());
        for (path, spare, bytes) in recycled {
            match spare {
                Some(spare) => match fs.rename(&path, &spare) {
                    Ok(()) => self.files.lock().spares.push((spare, bytes)),
                    Err(_) => remove_if_there(fs, &path)?,
                },
                None => remove_if_there(fs, &path)?,
            }
        }
        // A file system may give their room back only then.
        if frees_room { fs.flush_folder(&folder) } else { Ok(()) }
    }
}

fn remove_if_there(fs: &dyn Fs, path: &Path) -> io::Result<()> {
    match fs.remove(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

fn flush(file: &dyn File) -> io::Result<()> {
    file.flush()?;
    if file.has_name()? { Ok(()) } else { Err(io::Error::new(io::ErrorKind::NotFound, "it was removed")) }
}
