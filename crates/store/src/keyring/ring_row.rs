//! Changing the ring, and keeping a copy of it on the data disks.
//!
//! A change commits first, and is saved then. So salvage only ever finds rings that were in force, and a store whose
//! disks aren't there yet can start.

use apus_blobs::rows::{ContentState, PutRow, Row};
use apus_blobs::{ConflictQueue, contended};
use apus_catalog::{Direction, Range, Transaction};
use futures_util::stream;

use super::roots::OpenRing;
use super::{Keyring, Roots};
use crate::model::Secret;
use crate::rows::{self, ClearRow, Descriptor, RingEntry, RingRow, Role, SealedRing, keys};
use crate::{Error, Length, Result};

/// The ring is one row, and is searched from its start.
const ENTRIES_MAX: usize = 1000;

#[derive(Clone, Copy)]
enum Edit<'a> {
    /// Makes a ring if there is none, and otherwise makes it whole.
    Mend,
    Rotate,
    Add(&'a str),
}

impl Keyring {
    /// Opens the ring, or makes one.
    pub async fn unlock(&self, roots: Roots) -> Result<()> {
        Roots::check(Some(&roots), self.context.catalog()).await?;
        self.roots.set(roots).map_err(|_| Error::Invalid("the store has its root key already"))?;
        match self.refresh().await? {
            Some(_) => Ok(()),
            None => self.edit(Edit::Mend).await,
        }
    }

    /// Follows the ring, gives a catalog that went backwards the keys that it lost, and saves what isn't yet.
    pub async fn tend(&self) -> Result<()> {
        let row = self.refresh().await?.unwrap_or_default();
        if !self.has_roots() {
            return if self.is_on() { self.roots().map(drop) } else { Ok(()) };
        }
        match &row.rings[..] {
            [ring] if self.known().all(|known| ring.ids.contains(&known.entry.id)) => {
                if row.is_saved {
                    return Ok(());
                }
            }
            _ => self.edit(Edit::Mend).await?,
        }
        self.save().await
    }

    /// Wraps the ring with the current root, and adds the key for what is stored from now on.
    pub async fn rotate(&self) -> Result<()> {
        self.edit(Edit::Rotate).await?;
        self.save().await
    }

    /// Adding a name again changes nothing.
    pub async fn add_key(&self, name: &str) -> Result<()> {
        self.edit(Edit::Add(name)).await?;
        self.save().await
    }

    async fn edit(&self, edit: Edit<'_>) -> Result<()> {
        let (roots, context, queue) = (self.roots()?, &*self.context, ConflictQueue::default());
        let mut attempts = queue.attempts();
        loop {
            let (old, stored) =
                rows::get_with_bytes::<RingRow>(context.catalog(), keys::ring()).await?.unzip();
            let mut transaction = Transaction::default();
            let OpenRing { mut sealed, mut key, mut entries } = match &old {
                Some(old) => roots.open(old).await?,
                None => self.first_ring(&mut transaction).await?,
            };
            for known in self.known() {
                if entries.iter().all(|entry| entry.id != known.entry.id) {
                    entries.push(known.entry.clone());
                }
            }
            let added = match edit {
                Edit::Mend => entries.is_empty().then_some(None),
                Edit::Rotate => {
                    (key, sealed.lock, sealed.root_name) = roots.new_lock(&context.entropy).await?;
                    sealed.rotated = context.now();
                    Some(None)
                }
                Edit::Add(name) => entries
                    .iter()
                    .all(|entry| entry.name.as_deref() != Some(name))
                    .then(|| Some(name.to_owned())),
            };
            if let Some(name) = added {
                if name.is_some() && entries.len() >= ENTRIES_MAX {
                    return Err(Error::Invalid("the ring holds 1,000 keys; keep further ones in Vault"));
                }
                entries.push(RingEntry {
                    id: context.entropy.bytes(),
                    name,
                    secret: Secret(context.entropy.bytes()),
                });
            }
            if entries.len() == sealed.ids.len() && old.as_ref().is_some_and(|old| old.rings.len() == 1) {
                return self.refresh().await.map(drop);
            }

            let text = postcard::to_stdvec(&entries).expect("entries hold only what postcard can encode");
            let ring = SealedRing {
                generation: sealed.generation + 1,
                ids: entries.iter().map(|entry| entry.id).collect(),
                entries: key.wrap(&text, &context.entropy),
                ..sealed
            };
            let row = RingRow { rings: vec![ring], record: old.and_then(|old| old.record), is_saved: false };
            transaction.check(keys::ring(), stored);
            transaction.put_row(keys::ring(), &row);
            rows::count_control_change(&mut transaction, context.catalog.level());
            if context.commit(transaction).await? {
                return self.refresh().await.map(drop);
            }
            attempts.count_conflict()?;
        }
    }

    /// One without entries. If the store has been in use, `transaction` notes that it may hold something in clear.
    async fn first_ring(&self, transaction: &mut Transaction) -> Result<OpenRing> {
        let context = &*self.context;
        let (key, lock, root_name) = self.roots()?.new_lock(&context.entropy).await?;
        for used in [&b"a"[..], &keys::first_user(), keys::USER, keys::ACCESS_KEY, &keys::snapshot()] {
            if !context.catalog().scan(Range::prefix(used), Direction::Forward, 1).await?.is_empty() {
                transaction.put_row(keys::clear(), &ClearRow::default());
                break;
            }
        }
        let (ids, entries) = Default::default();
        let sealed = SealedRing { generation: 0, ids, root_name, rotated: context.now(), lock, entries };
        Ok(OpenRing { sealed, key, entries: Vec::new() })
    }

    /// Flushes the ring to the data disks, unless it is there. Otherwise salvage would lose all that it seals.
    pub(super) async fn save(&self) -> Result<()> {
        let context = &*self.context;
        for _ in 0..SAVE_ATTEMPTS_MAX {
            let found = rows::get_with_bytes::<RingRow>(context.catalog(), keys::ring()).await?;
            let Some((row, stored)) = found.filter(|(row, _)| !row.is_saved) else {
                return self.refresh().await.map(drop);
            };
            let bytes = row.encode().into_bytes();
            let (length, body) = (Length::Exactly(bytes.len() as u64), stream::iter([Ok::<_, Error>(bytes)]));
            let (mut staged, _) =
                self.uploads.stage(context.safest_policy(), length, body, self.hasher.begin()).await?;
            let (content, offset, epoch) = (staged.content, staged.tail_offset(), context.catalog.epoch());
            let descriptor = Descriptor { content, offset, epoch, role: Role::Ring { size: staged.size } };
            let placed = self.uploads.write_tail(&staged, &descriptor.encode()).await?;

            let (mut transaction, now) = (Transaction::default(), context.now());
            placed.claim(&mut transaction);
            staged.make_live(&mut transaction, placed.pointer, now);
            if let Some(replaced) = row.record {
                ContentState::Live.change_to(ContentState::Dead, &mut transaction, replaced, now);
            }
            transaction.check(keys::ring(), Some(stored));
            transaction.put_row(keys::ring(), &RingRow { record: Some(content), is_saved: true, ..row });
            if !self.uploads.commit(&mut [&mut staged], transaction).await? {
                self.volumes.is_closed(&placed).await?;
            }
        }
        Err(contended())
    }
}

const SAVE_ATTEMPTS_MAX: usize = 8;
