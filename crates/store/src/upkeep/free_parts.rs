//! Freeing the parts that no upload and no object needs.

use apus_blobs::rows::References;
use apus_blobs::{Context, Portion};
use apus_catalog::{Direction, ROUTINE_KEYS_MAX, Transaction};
use bytes::Bytes;

use crate::rows::{self, Leftovers, keys};
use crate::{Part, Result, UploadId};

/// Freeing a part touches three rows, and the upload has two more keys.
const ROWS_PER_STEP: usize = (ROUTINE_KEYS_MAX - 2) / 3;

pub(super) struct FreeParts<'a> {
    pub context: &'a Context,
}

impl FreeParts<'_> {
    pub async fn step(&self) -> Result<()> {
        let mut rest = keys::all_leftovers();
        loop {
            let page = self.context.catalog().scan(rest.clone(), Direction::Forward, ROWS_PER_STEP).await?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            rest = rest.after(last);
            let portion = Portion::of(self.context);
            for (key, stored) in page.into_iter().filter(|(key, _)| portion.has(key)) {
                let leftovers: Leftovers = rows::decode(&stored)?;
                if self.context.has_waited(leftovers.since, self.context.settings.grace) {
                    self.free_leftovers(&leftovers, key, stored).await?;
                }
            }
        }
    }

    async fn free_leftovers(&self, leftovers: &Leftovers, key: Bytes, stored: Bytes) -> Result<()> {
        let Some(upload) = key.last_chunk().copied().map(UploadId) else { return Ok(()) };
        // Those that a completion left out are in no copy either.
        let references = leftovers.are_all().then_some(References(upload.0));
        let mut marker = 0;
        loop {
            let parts = Part::list(self.context.catalog(), upload, marker, ROWS_PER_STEP).await?;
            let mut transaction = Transaction::default();
            transaction.check(key.clone(), Some(stored.clone()));
            references.iter().for_each(|references| references.check_none(&mut transaction));
            for part in parts.iter().filter(|part| !leftovers.keeps(part.number)) {
                let part_key = keys::part(upload, part.number);
                transaction.check_starts_with(part_key.clone(), Bytes::new());
                transaction.delete(part_key);
                part.release(&mut transaction, leftovers.since);
            }
            let next = parts.last().filter(|_| parts.len() == ROWS_PER_STEP);
            if next.is_none() {
                transaction.delete(key.clone());
            }
            match (self.context.commit(transaction).await?, next, references) {
                (true, Some(last), _) => marker = last.number,
                (false, _, Some(references)) => {
                    return references
                        .drop_hint_if_held(self.context.catalog(), (key, stored), None)
                        .await
                        .map(drop);
                }
                _ => return Ok(()),
            }
        }
    }
}
