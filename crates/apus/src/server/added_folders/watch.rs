//! The node's side: it serves requests, keeps the notes alike, and takes up an added disk that is mounted late.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use apus_store::Store;
use tokio::task::{JoinSet, spawn_blocking};

use super::notes::{self, Folders};
use super::requests;

const INTERVAL: Duration = Duration::from_secs(1);

struct Watch {
    store: Store,
    /// The store's data folders, each also under its real name.
    held: Folders,
    added: Folders,
    /// No longer added, whatever a note still says.
    dropped: Folders,
    complained_of: Folders,
}

/// What a folder with a disk holds.
struct Seen {
    real_name: Option<PathBuf>,
    noted: Folders,
    request: Option<PathBuf>,
}

/// Runs for as long as the node does. `data` are the folders that it started with.
pub(crate) async fn watch(store: Store, data: Vec<PathBuf>) {
    let (added, dropped, complained_of) = Default::default();
    let mut watch = Watch { store, held: data.iter().cloned().collect(), added, dropped, complained_of };
    // A folder has one look at a time, so that one which hangs holds one thread, and up no other folder.
    let (mut looks, mut looked_at) = (JoinSet::new(), Folders::new());
    loop {
        for folder in data.iter().chain(&watch.added).filter(|&folder| looked_at.insert(folder.clone())) {
            let (folder, added, dropped) = (folder.clone(), watch.added.clone(), watch.dropped.clone());
            looks.spawn_blocking(move || (look(&folder, &added, &dropped), folder));
        }
        tokio::time::sleep(INTERVAL).await;
        while let Some(Ok((seen, folder))) = looks.try_join_next() {
            looked_at.remove(&folder);
            if let Err(error) = watch.act(&folder, seen).await
                && watch.complained_of.insert(folder.clone())
            {
                tracing::warn!(?folder, "{error:#}");
            }
        }
    }
}

/// Also brings the folder's note up to date. `None` if the folder holds no disk.
fn look(folder: &Path, added: &Folders, dropped: &Folders) -> Option<Seen> {
    let noted = notes::holds_a_disk(folder).then(|| notes::read(folder).unwrap_or_default())?;
    let wanted = &(&noted | added) - dropped;
    if wanted != noted
        && let Err(error) = notes::write(folder, &wanted)
    {
        tracing::debug!(?folder, %error, "the note of added folders is out of date");
    }
    Some(Seen { real_name: folder.canonicalize().ok(), noted, request: requests::find(folder) })
}

impl Watch {
    async fn act(&mut self, folder: &Path, seen: Option<Seen>) -> Result<()> {
        let Some(Seen { real_name, noted, request }) = seen else { return self.miss(folder).await };
        if !self.held.contains(folder) {
            self.store.add_disk(folder).await?;
            self.held.insert(folder.to_owned());
        }
        self.held.extend(real_name);
        self.added.extend(&noted - &self.dropped);
        let Some(new) = request else { return Ok(()) };
        let (answer, folder) =
            (self.add(new, folder).await.map_err(|it| format!("{it:#}")), folder.to_owned());
        spawn_blocking(move || requests::answer(&folder, &answer))
            .await?
            .context("cannot answer `apus disk add`")
    }

    /// An added folder is forgotten with its disk, once that has been drained and pulled.
    async fn miss(&mut self, folder: &Path) -> Result<()> {
        if !self.added.contains(folder) {
            return Ok(());
        }
        if self.store.lists_folder(folder).await? {
            ensure!(
                self.held.contains(folder),
                "this folder was added to the node, and holds no disk; mount that disk, or run `apus disk add` \
                 again for a blank one"
            );
        } else {
            self.drop_folder(folder);
        }
        Ok(())
    }

    /// The note is flushed first, so that no byte goes to a disk which the next start wouldn't find.
    async fn add(&mut self, new: PathBuf, beside: &Path) -> Result<String> {
        ensure!(new.is_absolute(), "the folder must be named from the root");
        if let Some(outer) = self.held.iter().find(|&held| new.starts_with(held) && new != *held) {
            bail!(
                "it lies inside the data folder {}; give the new disk a folder of its own",
                outer.display()
            );
        }
        let is_news = self.added.insert(new.clone());
        self.dropped.remove(&new);
        let adding = async {
            self.write_note(beside).await.context("cannot note the folder")?;
            anyhow::Ok(self.store.add_disk(&new).await?)
        };
        let disk = adding.await;
        if disk.is_err() && is_news {
            self.drop_folder(&new);
            // A start would refuse a foreign folder that is still noted. After a failure, the next look tries again.
            let _ = self.write_note(beside).await;
        }
        let disk = disk?;
        tracing::info!(%disk, folder = ?new, "a disk was added");
        let policies = self.store.policies().iter().filter(|policy| !policy.retired);
        let copies = Vec::from_iter(policies.map(|policy| format!("{} {}", policy.name, policy.copies)));
        let said = format!("Disk {disk} is in service in {}. Copies: {}.", new.display(), copies.join(", "));
        self.held.insert(new);
        Ok(said)
    }

    async fn write_note(&self, folder: &Path) -> Result<()> {
        let (folder, added) = (folder.to_owned(), self.added.clone());
        Ok(spawn_blocking(move || notes::write(&folder, &added)).await??)
    }

    fn drop_folder(&mut self, folder: &Path) {
        self.added.remove(folder);
        self.dropped.insert(folder.to_owned());
    }
}
