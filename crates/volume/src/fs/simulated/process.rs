use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::Machine;
use super::machine::{Device, State, text};
use super::tree::SharedInode;
use crate::Space;
use crate::fs::{File, Fs, Job, Lock};

/// One run on a [`Machine`]. Once it has crashed, nothing that it does has any effect.
#[derive(Clone)]
pub struct Process {
    pub(super) machine: Machine,
    pub(super) run: u64,
}

struct OpenFile {
    process: Process,
    device: usize,
    inode: SharedInode,
}

struct FolderLock {
    process: Process,
    path: String,
}

fn broken() -> io::Error {
    io::Error::other("simulated input/output error")
}

fn happens(random: &mut Rng, share: f64) -> bool {
    share > 0.0 && random.f64() < share
}

impl Process {
    pub fn is_alive(&self) -> bool {
        self.machine.0.state.lock().run == self.run
    }

    pub async fn died(&self) {
        self.until(|state| state.run != self.run).await;
    }

    /// Counts one call towards a planned crash, and says whether the process lives through it.
    pub fn survives_call(&self) -> bool {
        let mut state = self.machine.0.state.lock();
        if state.run != self.run {
            return false;
        }
        match &mut state.doom {
            Some((0, crash)) => {
                let crash = *crash;
                drop(state);
                self.machine.crash(crash);
                return false;
            }
            Some((calls, _)) => *calls -= 1,
            None => {}
        }
        true
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        loop {
            let changed = self.machine.0.changed.notified();
            if holds(&self.machine.0.state.lock()) {
                return;
            }
            changed.await;
        }
    }

    fn device_of(&self, path: &Path) -> io::Result<usize> {
        self.machine.0.state.lock().device_of(path)
    }

    fn call<T>(
        &self,
        device: usize,
        act: impl FnOnce(&mut Device, &mut Rng) -> io::Result<T>,
    ) -> io::Result<T> {
        if !self.survives_call() {
            return Err(broken());
        }
        let State { devices, random, .. } = &mut *self.machine.0.state.lock();
        let device = &mut devices[device];
        if !happens(random, device.faults.error_share) {
            return act(device, random);
        }
        if random.bool() {
            act(device, random)?;
        }
        Err(broken())
    }

    fn call_at<T>(&self, path: &Path, act: impl FnOnce(&mut Device, &str) -> io::Result<T>) -> io::Result<T> {
        self.call(self.device_of(path)?, |device, _| act(device, text(path)))
    }

    fn file(&self, path: &Path, inode: SharedInode) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(OpenFile { process: self.clone(), device: self.device_of(path)?, inode }))
    }
}

impl Fs for Process {
    fn spawn(&self, folder: &Path, job: Job) {
        let (process, device) = (self.clone(), self.device_of(folder));
        tokio::spawn(async move {
            if let Ok(device) = device {
                let delay_millis = {
                    let State { devices, random, .. } = &mut *process.machine.0.state.lock();
                    random.u64(..=devices[device].faults.delay_max.as_millis() as u64)
                };
                if delay_millis > 0 {
                    tokio::time::sleep(Duration::from_millis(delay_millis)).await;
                }
                process.until(|state| !state.devices[device].faults.hung).await;
            }
            job();
        });
    }

    fn descriptors_per_disk(&self) -> usize {
        self.machine.0.state.lock().descriptors_per_disk
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.call_at(path, |device, path| {
            device.tree().create_folder(path);
            Ok(())
        })
    }

    fn flush_folder(&self, path: &Path) -> io::Result<()> {
        self.call(self.device_of(path)?, |device, random| {
            if happens(random, device.faults.flush_error_share) {
                return Err(broken());
            }
            device.tree().flush_folder(text(path))
        })
    }

    fn lock_folder(&self, path: &Path) -> io::Result<Lock> {
        self.call_at(path, |device, path| device.tree().require_folder(path))?;
        if !self.machine.0.state.lock().locks.insert(text(path).into()) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(FolderLock { process: self.clone(), path: text(path).into() }))
    }

    fn list(&self, path: &Path) -> io::Result<Vec<(String, u64)>> {
        self.call_at(path, |device, path| device.tree().list(path))
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        self.call_at(path, |device, path| {
            device.tree().require_folder(path)?;
            Ok(Space { capacity_bytes: device.capacity_bytes, free_bytes: device.free_bytes() })
        })
    }

    fn mount_point(&self, path: &Path) -> io::Result<PathBuf> {
        self.call_at(path, |device, path| {
            device.tree().require_folder(path)?;
            Ok(Path::new(path).components().take(if device.faults.unmounted { 1 } else { 2 }).collect())
        })
    }

    fn device(&self, path: &Path) -> io::Result<u64> {
        self.device_of(path).map(|device| device as u64)
    }

    fn reopen(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        self.open(path)
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        self.file(path, self.call_at(path, |device, path| device.tree().create(path))?)
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        self.file(path, self.call_at(path, |device, path| device.tree().open(path))?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call_at(from, |device, from| device.tree().rename(from, Some(text(to))))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call_at(path, |device, path| device.tree().rename(path, None))
    }
}

impl OpenFile {
    fn copy_out(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let inode = self.inode.lock();
        let stored = inode.bytes.get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(stored.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }
}

impl File for OpenFile {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.process.call(self.device, |device, _| {
            // Writing over bytes that the file has takes no room.
            let held = self.inode.lock().bytes.len().saturating_sub(offset as usize);
            let fitting = bytes.len().min(held + device.free_bytes() as usize);
            self.inode.lock().write(offset as usize, &bytes[..fitting]);
            if fitting == bytes.len() { Ok(()) } else { Err(ErrorKind::StorageFull.into()) }
        })
    }

    fn flush(&self) -> io::Result<()> {
        self.process.call(self.device, |device, random| {
            if happens(random, device.faults.flush_error_share) {
                self.inode.lock().fail_flush();
                return Err(broken());
            }
            self.inode.lock().flush();
            Ok(())
        })
    }

    fn has_name(&self) -> io::Result<bool> {
        self.process.call(self.device, |device, _| Ok(device.names(&self.inode)))
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.process.call(self.device, |device, random| {
            self.copy_out(offset, buffer)?;
            if device.faults.spoil_read(offset, buffer.len()) {
                return Err(broken());
            }
            if !buffer.is_empty() && happens(random, device.faults.garbled_read_share) {
                buffer[random.usize(..buffer.len())] ^= 1 << random.u8(..8);
            }
            Ok(())
        })
    }

    fn read_cached_at(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let mut state = self.process.machine.0.state.lock();
        let cached = [0, 0, buffer.len() / 2, buffer.len()][state.random.usize(..4)];
        let readable = state.run == self.process.run
            // A disk that fails every call must not pass for one that serves.
            && state.devices[self.device].faults.error_share < 1.0
            && !state.devices[self.device].faults.spoil_read(offset, cached)
            && self.copy_out(offset, &mut buffer[..cached]).is_ok();
        if readable { cached } else { 0 }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        let mut state = self.process.machine.0.state.lock();
        if state.run == self.process.run {
            state.locks.remove(&self.path);
        }
    }
}
