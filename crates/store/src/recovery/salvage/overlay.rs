//! Laying a control snapshot over an older full one. It takes rights and expiries away, and never an object.

use std::collections::{BTreeMap, BTreeSet};

use apus_blobs::rows::PutRow;
use apus_catalog::{Direction, Epoch, Range, Transaction};

use super::{Salvage, adopt};
use crate::model::ContainerId;
use crate::rows::{self, MoveRow, Publication, keys};
use crate::{Account, Container, Object, Properties, Result, Versioning};

/// The containers that objects are restored into.
#[derive(Default)]
pub(super) struct Containers {
    pub all: BTreeMap<ContainerId, Container>,
    /// Those that only the full snapshot has. They have no row yet.
    deleted: BTreeSet<ContainerId>,
}

impl Containers {
    pub fn add(&mut self, container: Container, writes: &mut Transaction) {
        write_container(&container, writes);
        self.all.insert(container.id, container);
    }

    /// Takes note of a container of the full snapshot, once the control snapshot's are in.
    pub fn add_older(&mut self, older: Container, writes: &mut Transaction) {
        match self.all.get_mut(&older.id) {
            // It was made anew, and versions of the old one may come back.
            Some(newer) if newer.versioning == Versioning::Off && older.versioning != Versioning::Off => {
                newer.versioning = Versioning::Suspended;
                writes.put_row(newer.key.clone(), &newer.row());
            }
            Some(_) => {}
            None => {
                self.deleted.insert(older.id);
                self.all.insert(older.id, Container { properties: Properties::default(), ..older });
            }
        }
    }
}

fn write_container(container: &Container, writes: &mut Transaction) {
    writes.add(keys::account_usage(&container.account, container.policy), [0, 0, 1]);
    writes.put_row(container.key.clone(), &container.row());
    // Its records are found wherever they lie, which may be in the policy that they were moved from.
    if container.has_moved() {
        MoveRow::put(writes, container, None, [0; 8]);
    }
}

impl Salvage<'_> {
    /// Makes again the deleted containers whose objects have come back, and every account that is missing.
    pub async fn finish_overlay(&self, containers: &Containers) -> Result<()> {
        for container in containers.all.values().filter(|_| self.control.get().is_some()) {
            let mut writes = Transaction::default();
            if containers.deleted.contains(&container.id) {
                if !self.has_objects(container).await? {
                    continue;
                }
                write_container(container, &mut writes);
                self.report.lock().bare_containers.push(format!("{}/{}", container.account, container.name));
            }
            let account = keys::account(&container.account);
            if rows::get_raw(self.store.catalog(), account.clone()).await?.is_none() {
                writes.put_row(account, &self.store.living_account(None)?);
            }
            adopt::write(&self.store, writes).await?;
        }
        Ok(())
    }

    async fn has_objects(&self, container: &Container) -> Result<bool> {
        for prefix in [keys::objects_prefix(container.id), keys::versions_prefix(container.id)] {
            if !self.store.catalog().scan(Range::prefix(&prefix), Direction::Forward, 1).await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives the object the attributes that it was given later, if the control snapshot knows of any.
    pub async fn amend(&self, object: &mut Object) -> Result<()> {
        if self.control.get().is_some()
            && let Some(amended) =
                rows::get::<Object>(self.store.catalog(), keys::amendment(object.content)).await?
            && amended.modified > object.modified
        {
            (object.modified, object.attributes, object.lock, object.seal) =
                (amended.modified, amended.attributes, amended.lock, amended.seal);
        }
        Ok(())
    }

    /// Whether the upload, written at `epoch`, went with its account. Otherwise it would bring that back.
    pub async fn went_with_account(&self, upload: &Publication<'_>, epoch: Epoch) -> Result<bool> {
        if self.control.get().is_none_or(|control| epoch >= control.epoch) {
            return Ok(false);
        }
        let account = rows::get::<Account>(self.store.catalog(), keys::account(&upload.account)).await?;
        Ok(account.and_then(|account| account.deleted).is_some_and(|deleted| upload.written <= deleted))
    }
}
