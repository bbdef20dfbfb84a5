use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::sync::{Arc, Weak};

use fastrand::Rng;
use parking_lot::Mutex;

use super::inode::Inode;

pub(super) type SharedInode = Arc<Mutex<Inode>>;
type Names = BTreeMap<String, SharedInode>;

/// One file system. Paths are text, absolute, and end in no slash.
pub(super) struct Tree {
    folders: BTreeSet<String>,
    pub files: Names,
    durable_files: Names,
    unflushed: Vec<Renaming>,
    /// A file takes room for as long as it has a name or is open.
    inodes: Vec<Weak<Mutex<Inode>>>,
}

/// One change of names, which a power cut keeps or undoes as a whole.
struct Renaming {
    removed: Option<String>,
    added: Option<(String, SharedInode)>,
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

impl Renaming {
    fn apply(&self, names: &mut Names) {
        if let Some(path) = &self.removed {
            names.remove(path);
        }
        names.extend(self.added.clone());
    }

    fn is_in(&self, folder: &str) -> bool {
        let path = self.added.as_ref().map(|(path, _)| path).or(self.removed.as_ref());
        path.is_some_and(|path| parent(path) == folder)
    }
}

impl Tree {
    pub fn new(root: &str) -> Self {
        Self {
            folders: [root.to_owned()].into(),
            files: Names::new(),
            durable_files: Names::new(),
            unflushed: Vec::new(),
            inodes: Vec::new(),
        }
    }

    pub fn create_folder(&mut self, mut path: &str) {
        while !path.is_empty() && self.folders.insert(path.to_owned()) {
            path = parent(path);
        }
    }

    pub fn require_folder(&self, path: &str) -> io::Result<()> {
        if self.folders.contains(path) { Ok(()) } else { Err(ErrorKind::NotFound.into()) }
    }

    pub fn flush_folder(&mut self, path: &str) -> io::Result<()> {
        self.require_folder(path)?;
        for renaming in self.unflushed.extract_if(.., |renaming| renaming.is_in(path)) {
            renaming.apply(&mut self.durable_files);
        }
        Ok(())
    }

    pub fn list(&self, folder: &str) -> io::Result<Vec<(String, u64)>> {
        self.require_folder(folder)?;
        let files = self.files.iter().map(|(path, inode)| (path, inode.lock().bytes.len() as u64));
        let entries = self.folders.iter().map(|path| (path, 0)).chain(files);
        let inside = entries.filter(|(path, _)| parent(path) == folder);
        Ok(inside.map(|(path, bytes)| (path[folder.len() + 1..].to_owned(), bytes)).collect())
    }

    pub fn create(&mut self, path: &str) -> io::Result<SharedInode> {
        self.require_folder(parent(path))?;
        if self.files.contains_key(path) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let inode = SharedInode::default();
        self.inodes.push(Arc::downgrade(&inode));
        self.change(Renaming { removed: None, added: Some((path.to_owned(), inode.clone())) });
        Ok(inode)
    }

    pub fn open(&self, path: &str) -> io::Result<SharedInode> {
        self.files.get(path).cloned().ok_or_else(|| ErrorKind::NotFound.into())
    }

    /// Without `to`, removes the name.
    pub fn rename(&mut self, from: &str, to: Option<&str>) -> io::Result<()> {
        let inode = self.open(from)?;
        to.map_or(Ok(()), |to| self.require_folder(parent(to)))?;
        self.change(Renaming { removed: Some(from.to_owned()), added: to.map(|to| (to.to_owned(), inode)) });
        Ok(())
    }

    fn change(&mut self, renaming: Renaming) {
        renaming.apply(&mut self.files);
        self.unflushed.push(renaming);
    }

    pub fn used_bytes(&mut self) -> u64 {
        let mut used_bytes = 0;
        self.inodes
            .retain(|inode| inode.upgrade().map(|inode| used_bytes += inode.lock().bytes.len()).is_some());
        used_bytes as u64
    }

    /// The files that only a dead process held open are gone.
    pub fn close_files(&mut self) {
        self.inodes = self.files.values().map(Arc::downgrade).collect();
    }

    pub fn lose_power(&mut self, random: &mut Rng) {
        for renaming in self.unflushed.drain(..).filter(|_| random.bool()) {
            renaming.apply(&mut self.durable_files);
        }
        self.files = self.durable_files.clone();
        self.files.values().for_each(|inode| inode.lock().lose_power(random));
    }
}
