//! The holders of bytes that copies share. They are rows, because no transaction can check a counter.
//!
//! Each holder that lets go marks the bytes as dead, which is only a hint: they are freed once no holder is left.

use apus_catalog::{Catalog, Direction, Outcome, Range, Transaction};
use bytes::Bytes;

use super::{ContentId, ContentRow, PutRow, keys};
use crate::{Result, Timestamp};

/// The references to whatever has this id: a content, or a set of contents that is freed together.
#[derive(Clone, Copy)]
pub struct References(pub [u8; 16]);

impl References {
    pub fn key(self, holder: ContentId) -> Bytes {
        keys::key(&[&self.parent(), &holder.0])
    }

    /// The transaction must also check that another holder is still there.
    pub fn add(self, transaction: &mut Transaction, holder: ContentId, now: Timestamp) {
        transaction.check(self.parent(), None);
        transaction.put_row(self.key(holder), &ContentRow { touched: now });
    }

    pub async fn has_other_than(self, catalog: &dyn Catalog, holder: ContentId) -> Result<bool> {
        let first = catalog.scan(Range::prefix(&self.parent()), Direction::Forward, 2).await?;
        Ok(first.iter().any(|(key, _)| *key != self.key(holder)))
    }

    pub fn check_none(self, transaction: &mut Transaction) {
        transaction.check_empty(Range::prefix(&self.parent()), self.parent());
    }

    /// Removes a hint that is as it was read, if the bytes have a reference or the row `owner` exists.
    pub async fn drop_hint_if_held(
        self,
        catalog: &dyn Catalog,
        (key, stored): apus_catalog::Row,
        owner: Option<Bytes>,
    ) -> Result<bool> {
        let first = catalog.scan(Range::prefix(&self.parent()), Direction::Forward, 1).await?.pop();
        let Some(holder) = first.map(|(key, _)| key).or(owner) else { return Ok(false) };
        let mut transaction = Transaction::default();
        // That holder writes a new hint when it goes.
        transaction.check_starts_with(holder, Bytes::new());
        transaction.check(key.clone(), Some(stored));
        transaction.delete(key);
        Ok(catalog.commit(transaction).await? == Outcome::Committed)
    }

    /// No row has this key. It is only what a catalog locks in place of the range.
    fn parent(self) -> Bytes {
        keys::key(&[b"g", &self.0])
    }
}
