//! The indexes that the folders hold, and where a new one goes.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;

use super::sights::Sights;
use super::{Attempt, Intent, Setup, Suspect};
use crate::Epoch;
use crate::embedded::homes::{CATALOG_FOLDER, Place};
use crate::embedded::index::{Index, Sighting};
use crate::embedded::log::disks::Disks;
use crate::embedded::log::files::Checkpoint;
use crate::embedded::log::position::Position;
use crate::embedded::log::survey::Located;
use crate::embedded::rebuild::{Failed, Filler};
use crate::embedded::recovery::{IndexState, Recovered, recover_alone};

pub struct Opened {
    pub index: Arc<dyn Index>,
    pub folder: PathBuf,
    pub state: IndexState,
}

pub struct Indexes<'a> {
    setup: &'a Setup,
    attempt: &'a Attempt,
    /// The one that the settings name, or else the first that exists.
    own: PathBuf,
    sightings: Vec<(PathBuf, Sighting)>,
    /// Why these can't be used.
    faults: Vec<(PathBuf, io::Error)>,
    /// The one that has got furthest in the log, or else the own one.
    best: Option<Opened>,
}

impl Opened {
    async fn at(setup: &Setup, folder: &Path) -> io::Result<Self> {
        let (engine, folder) = (setup.engine.clone(), folder.to_owned());
        let index = folder.clone();
        let open = setup.disks.run_long(&index, move |_| {
            let index = engine.open(&folder)?;
            Ok(Self { state: IndexState::read(&*index.view(), &folder)?, index, folder })
        });
        open.await
    }

    pub async fn reread(self, disks: &Disks) -> io::Result<Self> {
        let folder = self.folder.clone();
        let read = disks.run_long(&folder, move |_| {
            Ok(Self { state: IndexState::read(&*self.index.view(), &self.folder)?, ..self })
        });
        read.await
    }

    /// Closing waits for the disk.
    pub async fn close(self, disks: &Disks) {
        disks.dispose(&self.folder.clone(), self).await;
    }

    fn is_flushed(&self) -> bool {
        self.state.stamp.as_ref().is_some_and(|stamp| stamp.is_flushed)
    }
}

impl<'a> Indexes<'a> {
    pub async fn find(setup: &'a Setup, attempt: &'a Attempt, sights: &Sights) -> io::Result<Self> {
        let mut indexes = Self::look(setup, attempt, sights).await;
        let has_log = !sights.copies.is_empty();
        let mut candidates = indexes.sightings.clone();
        candidates
            .retain(|(folder, sighting)| sighting.has_index && !(has_log && indexes.is_suspect(folder)));
        candidates.sort_by_key(|(folder, sighting)| {
            (*folder != indexes.own, std::cmp::Reverse(sighting.witnessed))
        });
        // An index goes back to the folder that the settings name as soon as the log can rebuild it there.
        let prefers_own = has_log && attempt.earlier.is_none() && indexes.is_named_folder_there();
        for (folder, sighting) in candidates {
            if indexes.position().is_some_and(|best| best.epoch >= sighting.witnessed) {
                continue;
            }
            let Some(opened) = indexes.open(&folder, sights).await? else { continue };
            let epoch = |position: Option<&Position>| position.map(|position| position.epoch);
            let is_ahead = epoch(opened.state.position()) > epoch(indexes.position());
            let is_better = folder == indexes.own || (is_ahead && (!prefers_own || opened.is_flushed()));
            if let Some(other) = if is_better { indexes.best.replace(opened) } else { Some(opened) } {
                other.close(&setup.disks).await;
            }
        }
        // A folder that never held the index is more likely a mistake than a disk that died.
        if let (Some(named), Some(best), None) = (&setup.folders.catalog, &indexes.best, &attempt.earlier)
            && !indexes.is_named_folder_there()
            && !best.state.is_displaced
        {
            return Err(io::Error::other(format!(
                "there is no catalog at {}, and these disks have theirs at {}; leave --catalog out, or make the \
                 new folder to have the catalog rebuilt there",
                named.display(),
                best.folder.display()
            )));
        }
        Ok(indexes)
    }

    async fn look(setup: &'a Setup, attempt: &'a Attempt, sights: &Sights) -> Self {
        let (named, data) = (&setup.folders.catalog, &setup.folders.data);
        let mut folders = Vec::from_iter(named.clone());
        let others = data.iter().filter(|home| named.is_none() || sights.is_usable(home));
        let others = others.map(|home| home.join(CATALOG_FOLDER));
        let is_named = |other: &PathBuf| named.as_ref().is_some_and(|named| is_same(named, other));
        folders.extend(others.filter(|other| !is_named(other)));
        let first = folders.first().cloned().unwrap_or_default();
        folders.retain(|folder| !matches!(&attempt.suspect, Some(Suspect::Failing(it)) if it == folder));
        let looks = folders.iter().map(|folder| {
            let (engine, path) = (setup.engine.clone(), folder.clone());
            setup.disks.run(folder, move |_| engine.look(&path))
        });
        let (mut sightings, mut faults) = (Vec::new(), Vec::new());
        for (folder, look) in folders.iter().cloned().zip(join_all(looks).await) {
            match look {
                Ok(sighting) => sightings.extend(sighting.map(|sighting| (folder, sighting))),
                Err(error) => {
                    let error = io::Error::other(format!("can't open {}: {error}", folder.display()));
                    faults.push((folder, error));
                }
            }
        }
        let existing = sightings.iter().find(|(_, sighting)| sighting.has_index).or(sightings.first());
        let own = named.clone().or(existing.map(|(folder, _)| folder.clone())).unwrap_or(first);
        Self { setup, attempt, own, sightings, faults, best: None }
    }

    /// An error is a reason not to start at all.
    async fn open(&mut self, folder: &Path, sights: &Sights) -> io::Result<Option<Opened>> {
        let refusal =
            |cause: String| io::Error::other(format!("the catalog at {} {cause}", folder.display()));
        let opened = match Opened::at(self.setup, folder).await {
            Ok(opened) => opened,
            Err(error) => {
                let is_in_use = error.kind() == io::ErrorKind::WouldBlock && self.attempt.earlier.is_none();
                if is_in_use || error.kind() == io::ErrorKind::Unsupported {
                    return Err(error);
                }
                self.faults.push((folder.into(), error));
                return Ok(None);
            }
        };
        let IndexState { stamp, is_blank, is_half_built, .. } = &opened.state;
        match stamp {
            Some(stamp) => {
                sights.check_owner(stamp.position.owner).map_err(|it| refusal(format!("is refused: {it}")))?
            }
            None if sights.copies.is_empty() || *is_blank || *is_half_built || folder != self.own => {}
            None => {
                return Err(refusal(format!(
                    "isn't the index of the log in {}: it belongs to another cluster, or is from before the log \
                     began; name the right one with --catalog, or remove it to have it rebuilt",
                    sights.copies[0].home.display()
                )));
            }
        }
        Ok(Some(opened))
    }

    fn is_suspect(&self, folder: &Path) -> bool {
        matches!(&self.attempt.suspect, Some(Suspect::Damaged(it) | Suspect::Failing(it)) if it == folder)
    }

    fn is_named_folder_there(&self) -> bool {
        self.setup.folders.catalog.is_some() && self.sighting(&self.own).is_some()
    }

    fn sighting(&self, folder: &Path) -> Option<Sighting> {
        self.sightings.iter().find(|(seen, _)| seen == folder).map(|(_, sighting)| *sighting)
    }

    pub fn position(&self) -> Option<&Position> {
        self.best.as_ref().filter(|_| !self.setup.folders.data.is_empty())?.state.position()
    }

    pub fn is_flushed(&self) -> bool {
        self.best.as_ref().is_some_and(Opened::is_flushed)
    }

    pub fn witnessed(&self) -> Epoch {
        self.sightings.iter().map(|(_, sighting)| sighting.witnessed).max().unwrap_or(0)
    }

    /// An index that can't be opened now may have gone on without the log.
    pub fn doubt(&self, kept: Epoch, sights: &Sights) -> Option<String> {
        let is_beside_only_copy =
            |folder: &Path| matches!(&sights.copies[..], [only] if folder.starts_with(&only.home));
        let may_be_ahead = |folder: &Path| {
            self.sighting(folder).map_or(is_beside_only_copy(folder), |it| it.witnessed > kept)
        };
        let (_, error) = self.faults.iter().find(|(folder, _)| may_be_ahead(folder))?;
        Some(format!("its index may be ahead of its log, and {error}"))
    }

    pub fn take(&mut self) -> Option<Opened> {
        self.best.take()
    }

    pub async fn give_up(&mut self, opened: Opened, error: io::Error) {
        tracing::error!(folder = ?opened.folder, %error, "the catalog's index can't be written");
        self.faults.push((opened.folder.clone(), error));
        opened.close(&self.setup.disks).await;
    }

    /// The indexes in data folders that `opened` has taken the place of.
    pub fn others(&self, opened: &Opened) -> Vec<PathBuf> {
        let is_other = |folder: &&PathBuf| {
            **folder != opened.folder && Some(*folder) != self.setup.folders.catalog.as_ref()
        };
        self.sightings.iter().map(|(folder, _)| folder).filter(is_other).cloned().collect()
    }

    /// For a catalog that has no log.
    pub async fn open_alone(mut self, sights: &Sights) -> io::Result<Recovered> {
        let disk =
            sights.seen.iter().find(|(_, sight)| sight.owner.is_some()).map(|(home, _)| home.display());
        let is_missing = self.best.as_ref().is_none_or(|best| best.state.is_blank && disk.is_some());
        if let Some(fault) = self.faults.iter().position(|(folder, _)| *folder == self.own) {
            return Err(self.faults.swap_remove(fault).1);
        }
        if is_missing && (disk.is_some() || self.attempt.intent != Intent::Create) {
            let disk =
                disk.map(|disk| format!("the data folder {disk} holds a disk, but ")).unwrap_or_default();
            return Err(io::Error::other(format!(
                "{disk}there is no catalog at {}; mount the catalog's disk, give its folder with --catalog, or \
                 rebuild it with `apus salvage`",
                self.own.display()
            )));
        }
        let witnessed = self.sighting(&self.own).map_or(0, |sighting| sighting.witnessed);
        let Opened { index, folder, mut state } = match self.best.take() {
            Some(best) => best,
            None => Opened::at(self.setup, &self.own).await?,
        };
        let place = Place::new(&self.setup.folders, folder.clone());
        let recover = self.setup.disks.run_long(&place.folder, move |_| {
            recover_alone(&*index, &folder, &mut state, witnessed).map(|()| (index, state))
        });
        let (index, state) = recover.await?;
        Ok(Recovered { index, place, state, log: None, wake: Arc::default(), first_writes: Vec::new() })
    }

    /// Builds a new index in the first folder that takes it.
    pub async fn rebuild(
        &mut self,
        sights: &Sights,
        checkpoint: &Checkpoint,
        chain: &[Located],
    ) -> io::Result<Opened> {
        let (setup, disks) = (self.setup, &*self.setup.disks);
        if let Some(best) = self.best.take() {
            best.close(disks).await;
        }
        self.faults
            .iter()
            .for_each(|(_, error)| tracing::error!("the catalog's index can't be used: {error}"));
        let mut failure = io::Error::other("no disk is left for its index");
        for folder in self.targets(sights) {
            tracing::warn!(?folder, "rebuilding the catalog's index from its log");
            let (engine, doomed) = (setup.engine.clone(), folder.clone());
            let build = async {
                disks
                    .run_long(&folder, move |_| engine.remove(&doomed, true))
                    .await
                    .map_err(Failed::Index)?;
                let opened = Opened::at(setup, &folder).await.map_err(Failed::Index)?;
                let filler = Filler { disks, copies: &sights.copies, index: &opened.index, folder: &folder };
                let mut filled = filler
                    .load(checkpoint, setup.folders.catalog.as_ref().is_some_and(|it| *it != folder))
                    .await;
                if filled.is_ok() {
                    filled = filler.replay(checkpoint.position.epoch, chain, false).await;
                }
                match filled {
                    Ok(()) => return Ok(opened),
                    Err(_) => opened.close(disks).await,
                }
                let (engine, doomed) = (setup.engine.clone(), folder.clone());
                let _ = disks.run(&folder, move |_| engine.remove(&doomed, true)).await;
                Err(filled.expect_err("it failed"))
            };
            match build.await {
                Ok(opened) => return Ok(opened),
                Err(Failed::Log(error)) => return Err(error),
                Err(Failed::Index(error)) => {
                    tracing::error!(?folder, %error, "the catalog's index can't be rebuilt here");
                    failure = io::Error::other(format!(
                        "its index can't be rebuilt in {}: {error}",
                        folder.display()
                    ));
                }
            }
        }
        Err(failure)
    }

    /// The named folder isn't made, since its disk may not be mounted.
    fn targets(&self, sights: &Sights) -> Vec<PathBuf> {
        let named = self.setup.folders.catalog.clone().filter(|_| self.is_named_folder_there());
        let mut homes = Vec::from_iter(self.setup.folders.data.iter().filter(|home| sights.is_usable(home)));
        let last = self.attempt.earlier.as_ref().map_or(&self.own, |earlier| &earlier.index);
        let has_log = |home: &Path| sights.copies.iter().any(|copy| copy.home == home);
        homes
            .sort_by_key(|home| (sights.unseen.contains_key(*home), !last.starts_with(home), !has_log(home)));
        let others = homes.into_iter().map(|home| home.join(CATALOG_FOLDER));
        let others = others.filter(|other| named.as_ref().is_none_or(|named| !is_same(named, other)));
        let mut targets = Vec::from_iter(named.clone().into_iter().chain(others));
        targets.retain(
            |folder| !matches!(&self.attempt.suspect, Some(Suspect::Failing(it)) if is_same(it, folder)),
        );
        targets
    }
}

fn is_same(one: &Path, other: &Path) -> bool {
    std::path::absolute(one).ok() == std::path::absolute(other).ok()
}
