//! An index for seeded tests: a map in memory, which a flush writes whole to a simulated disk.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use apus_volume::Batch;
use apus_volume::fs::simulated::Process;
use apus_volume::fs::{File, Fs, Lock};
use bytes::Bytes;
use parking_lot::Mutex;

use super::homes::Folders;
use super::index::{Cursor, Engine, Index, Room, Sighting, View};
use super::layout;
use super::log::disks::{Disks, Limits};
use super::log::files::read_steadily;
use super::log::frame::Write;
use super::opening::{Intent, Setup};
use super::supervisor::Supervisor;
use crate::{Direction, Embedded, Epoch, Range, Result};

const ROWS: &str = "rows";
const WITNESS: &str = "witness";
const RESERVE_BYTES: u64 = 64 << 10;

type Rows = BTreeMap<Bytes, Bytes>;

impl Embedded {
    /// The real log, committer and recovery on a simulated machine, as tasks of the present runtime.
    pub async fn simulated(
        process: Arc<Process>,
        folders: Folders,
        limits: Limits,
        intent: Intent,
        seed: u64,
    ) -> Result<Self> {
        let disks =
            Arc::new(Disks::new(process.clone(), limits, *blake3::hash(&seed.to_le_bytes()).as_bytes()));
        let setup = Setup { folders, engine: Arc::new(Simulated(process.clone())), disks };
        let (supervisor, shared) = Supervisor::start(setup, intent).await?;
        let sessions = shared.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = process.died() => sessions.session.read().iter().for_each(|session| session.stop()),
                () = supervisor.run() => {}
            }
        });
        Ok(Self { shared, supervisor: None })
    }
}

struct Simulated(Arc<dyn Fs>);

struct Map {
    fs: Arc<dyn Fs>,
    folder: PathBuf,
    mount_point: PathBuf,
    rows: Mutex<Arc<Rows>>,
    witness: Arc<dyn File>,
    _lock: Lock,
}

impl Simulated {
    fn size(&self, folder: &Path, name: &str) -> io::Result<Option<usize>> {
        Ok(self.0.list(folder)?.into_iter().find(|(found, _)| found == name).map(|(_, bytes)| bytes as usize))
    }
}

impl Engine for Simulated {
    fn look(&self, folder: &Path) -> io::Result<Option<Sighting>> {
        let witness = match self.size(folder, WITNESS) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            size => size?,
        };
        let judge = |bytes: &[u8]| Ok((false, layout::decode_witness(bytes)));
        let witnessed = witness.map(|bytes| read_steadily(&*self.0, &folder.join(WITNESS), 0, bytes, judge));
        Ok(Some(Sighting {
            has_index: self.size(folder, ROWS)?.is_some(),
            witnessed: witnessed.unwrap_or(Ok(0))?,
        }))
    }

    fn open(&self, folder: &Path) -> io::Result<Arc<dyn Index>> {
        let (fs, witness) = (self.0.clone(), folder.join(WITNESS));
        fs.create_folder(folder)?;
        let lock = fs.lock_subfolder(folder)?;
        let witness =
            if self.size(folder, WITNESS)?.is_some() { fs.reopen(&witness) } else { fs.create(&witness) }?;
        fs.flush_folder(folder)?;
        let stored =
            self.size(folder, ROWS)?.map(|bytes| fs.read_stored(&folder.join(ROWS), 0, bytes)).transpose()?;
        let decode = |stored: Vec<u8>| {
            let (hash, rows): ([u8; 32], &[u8]) = postcard::from_bytes(&stored).ok()?;
            postcard::from_bytes(rows).ok().filter(|_| blake3::hash(rows) == hash)
        };
        let rows = stored
            .map_or(Some(Rows::new()), decode)
            .ok_or_else(|| io::Error::other("the index is damaged"))?;
        let mount_point = fs.mount_point(folder)?;
        Ok(Arc::new(Map {
            fs,
            mount_point,
            folder: folder.into(),
            rows: Mutex::new(Arc::new(rows)),
            witness,
            _lock: lock,
        }))
    }

    fn remove(&self, folder: &Path, keeps_witness: bool) -> io::Result<()> {
        self.0.create_folder(folder)?;
        let _lock = self.0.lock_subfolder(folder)?;
        for (name, _) in self.0.list(folder)? {
            if name == ROWS || (name == WITNESS && !keeps_witness) {
                self.0.remove(&folder.join(name))?;
            }
        }
        self.0.flush_folder(folder)
    }

    fn is_simulated(&self) -> bool {
        true
    }
}

impl Map {
    fn save(&self, rows: &Rows) -> io::Result<()> {
        self.check()?;
        let (rows, draft) = (layout::encode_record(rows), self.folder.join("draft"));
        let _ = self.fs.remove(&draft);
        let file = self.fs.create(&draft)?;
        file.write_at(
            0,
            Batch::copied_from(&layout::encode_record(&(blake3::hash(&rows).as_bytes(), &rows))).bytes(),
        )?;
        file.flush()?;
        self.fs.rename(&draft, &self.folder.join(ROWS))?;
        self.fs.flush_folder(&self.folder)
    }
}

impl Index for Map {
    fn view(&self) -> Arc<dyn View> {
        self.rows.lock().clone()
    }

    fn write(&self, writes: &[Write], flush: bool) -> io::Result<Arc<dyn View>> {
        let mut rows = Rows::clone(&self.rows.lock());
        for (key, value) in writes.iter().cloned() {
            match value {
                Some(value) => rows.insert(key, value),
                None => rows.remove(&key),
            };
        }
        if flush {
            self.save(&rows)?;
        }
        *self.rows.lock() = Arc::new(rows);
        Ok(self.view())
    }

    fn ingest(&self, writes: &[Write]) -> io::Result<()> {
        assert!(writes.is_sorted_by(|one, next| one.0 < next.0), "a run is in key order");
        self.write(writes, true).map(drop)
    }

    fn flush(&self) -> io::Result<()> {
        self.save(&self.rows.lock().clone())
    }

    fn witness(&self, epoch: Epoch, flush: bool) -> io::Result<()> {
        self.check()?;
        self.witness.write_at(0, &layout::encode_witness(epoch))?;
        if flush { self.witness.flush() } else { Ok(()) }
    }

    fn room(&self, batch_bytes: usize, _: bool) -> Room {
        let free_bytes = self.fs.space(&self.folder).map_or(u64::MAX, |space| space.free_bytes);
        match free_bytes.checked_sub(self.bytes() + batch_bytes as u64 + 8192) {
            Some(RESERVE_BYTES..) => Room::Plenty,
            Some(left) if left >= RESERVE_BYTES / 2 => Room::Reserve,
            Some(_) => Room::Last,
            None => Room::None,
        }
    }

    fn is_congested(&self) -> bool {
        false
    }

    fn bytes(&self) -> u64 {
        self.rows.lock().iter().map(|(key, value)| (key.len() + value.len() + 4) as u64).sum()
    }

    fn reserve_bytes(&self) -> u64 {
        RESERVE_BYTES
    }

    fn check(&self) -> io::Result<()> {
        let is_there = self.fs.list(&self.folder)?.iter().any(|(name, _)| name == WITNESS);
        let is_same = self.witness.has_name()? && self.fs.mount_point(&self.folder)? == self.mount_point;
        if is_there && is_same { Ok(()) } else { Err(io::Error::other("its folder was removed")) }
    }

    fn damage(&self) -> Option<String> {
        None
    }
}

impl View for Rows {
    fn row(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.get(key).cloned())
    }

    fn rows(&self, range: &Range, direction: Direction) -> Cursor {
        let rows = self.range::<Bytes, _>(&range.start..&range.end);
        let mut rows = Vec::from_iter(rows.map(|(key, value)| Ok((key.clone(), value.clone()))));
        if direction == Direction::Backward {
            rows.reverse();
        }
        Box::new(rows.into_iter())
    }
}
