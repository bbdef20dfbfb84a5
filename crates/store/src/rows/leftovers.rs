use apus_blobs::Context;
use apus_blobs::rows::PutRow;
use apus_catalog::Transaction;

use super::{Leftovers, keys};
use crate::{Result, Timestamp, UploadId, rows};

impl Leftovers {
    pub fn all(since: Timestamp) -> Self {
        Self { kept: Vec::new(), since }
    }

    pub fn except(numbers: impl Iterator<Item = u16>, since: Timestamp) -> Self {
        let mut kept = Vec::new();
        for number in numbers.map(usize::from) {
            kept.resize(kept.len().max(number / 8 + 1), 0);
            kept[number / 8] |= 1 << (number % 8);
        }
        Self { kept, since }
    }

    pub fn put(&self, transaction: &mut Transaction, upload: UploadId) {
        transaction.put_row(keys::leftovers(upload), self);
    }

    /// Restarts the grace period, if the object is gone and its parts aren't yet.
    pub async fn renew(context: &Context, upload: UploadId) -> Result<()> {
        let found = rows::get_with_bytes::<Self>(context.catalog(), keys::leftovers(upload)).await?;
        let Some((leftovers, stored)) = found.filter(|(leftovers, _)| leftovers.are_all()) else {
            return Ok(());
        };
        let mut transaction = Transaction::default();
        transaction.check(keys::leftovers(upload), Some(stored));
        Self { since: context.now(), ..leftovers }.put(&mut transaction, upload);
        context.commit(transaction).await.map(drop)
    }

    pub fn are_all(&self) -> bool {
        self.kept.is_empty()
    }

    pub fn keeps(&self, number: u16) -> bool {
        self.kept.get(usize::from(number / 8)).is_some_and(|bits| bits & (1 << (number % 8)) != 0)
    }
}
