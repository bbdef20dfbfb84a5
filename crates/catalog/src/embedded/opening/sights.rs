//! A first look at every folder, which locks the copies of the log and changes nothing.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use apus_volume::ClusterId;
use futures_util::future::join_all;

use super::{Attempt, Setup};
use crate::Epoch;
use crate::embedded::homes::Sight;
use crate::embedded::log::survey::Found;

pub struct Sights {
    /// In the order of the settings.
    pub seen: Vec<(PathBuf, Sight)>,
    /// Those of them that are labelled as the owner's, hold its log, or need no label.
    usable: Vec<PathBuf>,
    pub unseen: BTreeMap<PathBuf, io::Error>,
    pub copies: Vec<Found>,
    /// With the folder that says so.
    pub owner: Option<(ClusterId, PathBuf)>,
}

impl Sights {
    pub async fn take(setup: &Setup, attempt: &Attempt) -> io::Result<Self> {
        let homes = setup.folders.homes();
        let looks = homes.iter().map(|home| {
            let path = home.clone();
            setup.disks.run(home, move |fs| Ok((Sight::of(fs, &path)?, Found::lock(fs, &path)?)))
        });
        let (seen, usable, unseen, copies) = Default::default();
        let mut sights = Self { seen, usable, unseen, copies, owner: None };
        let is_first = attempt.earlier.is_none();
        sights.owner = attempt.earlier.as_ref().and_then(|it| Some((it.owner?, it.index.clone())));
        for (home, look) in homes.iter().zip(join_all(looks).await) {
            let refusal = |cause: &dyn std::fmt::Display| {
                io::Error::other(format!("the folder {} can't be used: {cause}", home.display()))
            };
            match look.and_then(|(sight, copy)| sights.add(setup, home, sight, copy)) {
                Err(error) if is_first && error.kind() == io::ErrorKind::Unsupported => {
                    return Err(refusal(&error));
                }
                Err(error) if is_first && error.kind() == io::ErrorKind::WouldBlock => {
                    let cause = "it is in use by another process, or given twice; stop that process or use another folder";
                    return Err(refusal(&cause));
                }
                Err(error) => drop(sights.unseen.insert(home.clone(), error)),
                Ok(()) => {}
            }
        }
        Ok(sights)
    }

    fn add(&mut self, setup: &Setup, home: &Path, sight: Sight, copy: Option<Found>) -> io::Result<()> {
        let logged = copy.as_ref().and_then(|copy| copy.files.checkpoints.last()).map(|it| it.position.owner);
        for claimed in sight.owner.into_iter().chain(logged) {
            self.require_owner(claimed, home)?;
        }
        if sight.owner.or(logged).is_some() || !setup.folders.data.iter().any(|data| data == home) {
            self.usable.push(home.into());
        }
        self.seen.push((home.into(), sight));
        // A folder that was copied whole is no second member.
        self.copies
            .extend(copy.filter(|new| self.copies.iter().all(|old| old.files.member != new.files.member)));
        Ok(())
    }

    fn require_owner(&mut self, claimed: ClusterId, folder: &Path) -> io::Result<()> {
        self.owner.get_or_insert_with(|| (claimed, folder.into()));
        self.check_owner(claimed)
    }

    pub fn check_owner(&self, claimed: ClusterId) -> io::Result<()> {
        let Some((owner, witness)) = self.owner.as_ref().filter(|(owner, _)| *owner != claimed) else {
            return Ok(());
        };
        let cause = format!(
            "it belongs to another cluster ({claimed}) than {} ({owner}); give the folders of one cluster",
            witness.display()
        );
        Err(io::Error::new(io::ErrorKind::Unsupported, cause))
    }

    pub fn is_usable(&self, home: &Path) -> bool {
        self.usable.iter().any(|usable| usable == home)
    }

    /// Whether every folder is there, and none holds a log.
    pub fn show_no_log(&self) -> bool {
        self.copies.is_empty() && self.unseen.is_empty() && self.usable.len() == self.seen.len()
    }

    /// The highest epoch that any copy knows to have been acknowledged.
    pub fn acknowledged(&self) -> Epoch {
        self.copies.iter().map(Found::acknowledged).max().unwrap_or(0)
    }

    pub fn device(&self, home: &Path) -> Option<u64> {
        self.seen.iter().find(|(seen, _)| seen == home).map(|(_, sight)| sight.device)
    }

    pub fn complaints(&self) -> String {
        self.unseen.iter().map(|(home, error)| format!("; {}: {error}", home.display())).collect()
    }
}
