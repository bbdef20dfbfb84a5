//! Encrypting what was stored before the store had a root key, in a process that has the key.
//!
//! The first pass seals the catalog's secrets and counts the objects. Once the operator asks, further passes encrypt
//! those, until one finds none. A row keeps the place, so any process goes on where another has stopped.

use std::time::Duration;

use apus_blobs::rows::{Pages, PutRow};
use apus_catalog::{Direction, Range, Row, Transaction};
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::purge::Purge;
use crate::keyring::{Keyring, has_clear_secrets};
use crate::model::Body;
use crate::objects::Target;
use crate::rows::{self, ClearRow, SealedRow, Stage, keys};
use crate::{Account, Container, Error, Kind, Object, ObjectName, Result, Store, Upload};

const OBJECTS_AT_ONCE: usize = 8;
/// A step ends after about so much, and its place is kept.
const STEP_BYTES: u64 = 256 << 20;
const STEP_PAGES: usize = 16;
const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Encrypt<'a> {
    pub store: &'a Store,
}

impl Encrypt<'_> {
    pub async fn step(&self) -> Result<bool> {
        let store = self.store;
        let Some((mut row, stored)) =
            rows::get_with_bytes::<ClearRow>(store.catalog(), keys::clear()).await?
        else {
            return Ok(false);
        };
        if (row.stage == Stage::Counted && !row.is_wanted) || store.context().is_rolled_back() {
            return Ok(false);
        }
        let leases = &store.0.blobs.upkeep.leases;
        let Some(mut lease) = leases.take(keys::job_lease("encrypt")).await? else { return Ok(false) };
        let working = async {
            let (has_worked, is_over) = self.advance(&mut row).await?;
            let mut transaction = Transaction::freeing_space();
            transaction.check(keys::clear(), Some(stored));
            match is_over {
                true => transaction.delete(keys::clear()),
                false => transaction.put_row(keys::clear(), &row),
            }
            store.commit(transaction).await.map(|_| has_worked)
        };
        let keeping = async {
            loop {
                tokio::time::sleep(RENEWAL_INTERVAL).await;
                lease.keep().await?;
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = working => outcome,
            lost = keeping => lost,
        };
        lease.end(outcome).await
    }

    /// Says whether there is reason to go on at once, and whether all is done.
    async fn advance(&self, row: &mut ClearRow) -> Result<(bool, bool)> {
        let purge = Purge { store: self.store };
        match row.stage {
            Stage::Counted => row.stage = Stage::Encrypting,
            Stage::Settling(since) => return Ok((purge.await_sweeper(row, since).await?, false)),
            Stage::Purging(before) => return purge.rewrite_volumes(row, before).await,
            Stage::Counting | Stage::Encrypting => {}
        }
        // An old copy on a disk that comes back is of no use once its object has other bytes.
        if row.stage == Stage::Encrypting && self.store.0.blobs.upkeep.transfers.would_lose_copies().await? {
            return Ok((false, false));
        }
        let enough_bytes = row.found[1].saturating_add(STEP_BYTES);
        for _ in 0..STEP_PAGES {
            if self.next_page(row).await? {
                if row.stage == Stage::Encrypting && row.found[1] >= enough_bytes {
                    break;
                }
                continue;
            }
            let ClearRow { stage, is_wanted, found, missed, left, .. } = *row;
            *row = ClearRow { stage, is_wanted, left: missed, ..ClearRow::default() };
            match stage {
                Stage::Counting => row.stage = Stage::Counted,
                // An upload that the last pass left may have become an object behind this one.
                _ if found[0] == 0 && left[0] > 0 => {}
                _ if found[0] == 0 => purge.begin(row).await?,
                // What is left is damaged, or an upload that only its client can end.
                _ => return Ok((found != missed, false)),
            }
            break;
        }
        Ok((true, false))
    }

    /// Says whether the pass had anything left.
    async fn next_page(&self, row: &mut ClearRow) -> Result<bool> {
        let catalog = self.store.catalog();
        let stored = match row.container.is_empty() {
            true => None,
            false => rows::get_raw(catalog, row.container.clone()).await?,
        };
        let container = stored.map(|stored| Container::of_row(row.container.clone(), stored)).transpose()?;
        // In the order of their keys. Versions come after the objects, since an object can become one.
        let prefixes = match &container {
            Some(it) => {
                vec![keys::objects_prefix(it.id), keys::uploads_prefix(it.id), keys::versions_prefix(it.id)]
            }
            None if row.container.is_empty() => {
                vec![Bytes::from_static(b"a"), keys::first_user(), keys::ACCESS_KEY.into(), keys::USER.into()]
            }
            None => Vec::new(),
        };
        for range in
            prefixes.iter().map(|prefix| Range::prefix(prefix).after(&row.after)).filter(|it| !it.is_empty())
        {
            let page = catalog.scan(range, Direction::Forward, Pages::ROWS).await?;
            let Some((last, _)) = page.last().cloned() else { continue };
            match &container {
                Some(container) => self.see_to_objects(container, page, row).await?,
                None => {
                    for secret in page {
                        self.seal_secret(secret).await?;
                    }
                }
            }
            row.after = last;
            return Ok(true);
        }
        let Some(next) =
            catalog.scan(keys::containers().after(&row.container), Direction::Forward, 1).await?.pop()
        else {
            return Ok(false);
        };
        (row.container, row.after) = (next.0.clone(), Bytes::new());
        self.seal_secret(next).await.map(|()| true)
    }

    /// Seals the row of an account, a container, a user or a key. Whoever changes it first seals it too, unless that
    /// process has no key, and then the next pass does.
    async fn seal_secret(&self, (key, stored): Row) -> Result<()> {
        let (keyring, mut transaction) = (self.store.keyring(), Transaction::default());
        match key.first() {
            Some(b'a') => {
                let account: Account = rows::decode(&stored)?;
                if has_clear_secrets(&account.properties) {
                    keyring.put_account(&mut transaction, key.clone(), &account)?;
                }
            }
            Some(b'c') => {
                let mut container = Container::of_row(key.clone(), stored.clone())?;
                if has_clear_secrets(&container.properties) {
                    keyring.put_container(&mut transaction, &mut container)?;
                }
            }
            _ if SealedRow::is(&stored) => {}
            _ => keyring.put_sealed(&mut transaction, key.clone(), &stored)?,
        }
        if !transaction.writes.is_empty() {
            transaction.check(key, Some(stored));
            self.store.commit(transaction).await?;
        }
        Ok(())
    }

    async fn see_to_objects(&self, container: &Container, page: Vec<Row>, row: &mut ClearRow) -> Result<()> {
        let rewrites = row.stage == Stage::Encrypting;
        let tasks = Vec::from_iter(page.into_iter().map(|found| self.see_to(container, found, rewrites)));
        let mut outcomes = stream::iter(tasks).buffer_unordered(OBJECTS_AT_ONCE);
        while let Some(outcome) = outcomes.next().await {
            let Some((bytes, is_done)) = outcome? else { continue };
            let add = |[objects, sum]: [u64; 2]| [objects + 1, sum.saturating_add(bytes)];
            row.found = add(row.found);
            match is_done {
                true => row.left = [row.left[0].saturating_sub(1), row.left[1].saturating_sub(bytes)],
                false => row.missed = add(row.missed),
            }
        }
        Ok(())
    }

    /// If the row is of something in clear: its size, and whether it is encrypted now.
    async fn see_to(
        &self,
        container: &Container,
        (key, stored): Row,
        rewrites: bool,
    ) -> Result<Option<(u64, bool)>> {
        let store = self.store;
        if key.starts_with(&keys::uploads_prefix(container.id)) {
            let mut upload = Upload::of_row(container, key, stored)?;
            store.keyring().open(&mut upload).await?;
            if upload.is_for_rewriting() {
                // A crash has left it.
                return store.abort_upload(&upload).await.map(|()| None);
            }
            let is_clear = upload.seal.as_ref().is_none_or(|seal| Keyring::is_public(&seal.envelope));
            let bytes =
                store.catalog().counters(&[keys::upload_usage(upload.id)]).await?.pop().unwrap_or_default()
                    [1];
            return Ok(is_clear.then_some((bytes.max(0) as u64, false)));
        }
        let is_current = key.starts_with(&keys::objects_prefix(container.id));
        let name = ObjectName::new(keys::name_in(&key, keys::objects_prefix(container.id).len())?)?;
        let mut object = Object::of_row(key, stored)?;
        let is_sealed = object.seal.as_ref().is_some_and(|seal| !Keyring::is_public(&seal.envelope));
        if is_sealed || object.body == Body::None || (is_current && object.versioned) {
            return Ok(None);
        }
        if !rewrites {
            return Ok(Some((object.size, false)));
        }
        let outcome = match store.keyring().open(&mut object).await {
            Ok(()) if object.seal.is_some() && matches!(object.kind, Kind::Multipart(_)) => {
                self.seal_metadata(container, &name, &object).await
            }
            Ok(()) => Box::pin(store.encrypt_object(container, &name, &object)).await,
            failed => failed,
        };
        match outcome {
            Err(Error::Full) => Err(Error::Full),
            Err(error) => {
                tracing::debug!(%error, "an object stays in clear until the next pass");
                Ok(Some((object.size, false)))
            }
            Ok(()) => Ok(Some((object.size, true))),
        }
    }

    /// For an object whose parts a customer's key has always protected. Their keys go with their content ids.
    async fn seal_metadata(&self, container: &Container, name: &ObjectName, object: &Object) -> Result<()> {
        let target = Target::read(self.store, container, name).await?;
        let version = (!target.is_current(object)).then(|| object.version_id());
        let as_it_is = |present: &Object| Ok::<_, Error>(present.attributes.clone());
        self.store.update_object_at(container, name, version, Some(object.modified), as_it_is).await.map(drop)
    }
}
