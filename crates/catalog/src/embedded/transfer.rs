//! Export and import.

use std::sync::Arc;

use bytes::Bytes;
use fjall::AbstractTree;
use lsm_tree::{Guard, IterGuardImpl};

use super::readers::on_scanner;
use super::view::{View, unreadable};
use super::{Shared, layout};
use crate::changes::Committed;
use crate::export::{PAGE_BYTES, not_empty};
use crate::transaction::require_key;
use crate::{Entry, Export, Range, Result, Transaction};

type Cursor = Box<dyn Iterator<Item = IterGuardImpl> + Send>;

pub async fn export(shared: &Shared) -> Result<Export> {
    let (epoch, level, cursor) = on_scanner(&shared.scans, |shared| {
        let view = shared.view();
        // The level rises before the view that needs it is shown.
        Ok((view.epoch, shared.level(), cursor(&view)))
    })
    .await?;
    let scans = shared.scans.clone();
    let pages = futures_util::stream::try_unfold(cursor, move |mut cursor| {
        let scans = Arc::clone(&scans);
        async move {
            on_scanner(&scans, move |_| {
                let page = next_page(&mut cursor)?;
                Ok((!page.is_empty()).then_some((page, cursor)))
            })
            .await
        }
    });
    Ok(Export::new(epoch, pages).at_level(level))
}

/// The tree's own iterators hold just the tables and memtables that they read. A fjall snapshot held
/// for a whole export would also keep every later memtable in memory.
fn cursor(view: &View) -> Cursor {
    let iterate =
        |range: Range| view.keyspace.tree.range(range.start..range.end, view.snapshot.seqno(), None);
    Box::new(iterate(Range::prefix(&[]).clamped()).chain(iterate(Range::prefix(layout::COUNTER_PREFIX))))
}

fn next_page(cursor: &mut Cursor) -> Result<Vec<Entry>> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    while bytes < PAGE_BYTES
        && let Some(guard) = cursor.next()
    {
        let (key, value) = guard.into_inner().map_err(unreadable)?;
        bytes += key.len() + value.len() + size_of::<Entry>();
        page.push(match key.strip_prefix(layout::COUNTER_PREFIX) {
            Some(key) => {
                Entry::Counter { key: Bytes::copy_from_slice(key), tally: layout::decode_tally(&value)? }
            }
            None => Entry::Row { key: Bytes::copy_from_slice(&key), value: Bytes::copy_from_slice(&value) },
        });
    }
    Ok(page)
}

pub async fn import(shared: &Shared, mut export: Export) -> Result<()> {
    let is_used = |shared: &Shared| {
        let view = shared.view();
        Ok(cursor(&view).next().is_some() || view.row(layout::IMPORT_KEY)?.is_some())
    };
    if on_scanner(&shared.scans, is_used).await? {
        return Err(not_empty());
    }
    let import_key = Bytes::from_static(layout::IMPORT_KEY);
    let (mut transaction, mut bytes) = (Transaction::default(), 0);
    transaction.put(import_key.clone(), Bytes::new());
    transaction.put(Bytes::from_static(layout::FORMAT_KEY), layout::encode_level(export.level));
    while let Some(page) = export.next_page().await? {
        for entry in page {
            require_key(entry.key())?;
            bytes += entry.weight();
            transaction.writes.push(entry.into_write());
            if bytes >= PAGE_BYTES {
                let _ =
                    shared.commit(std::mem::take(&mut transaction), std::mem::take(&mut bytes), 0).await?;
            }
        }
    }
    transaction.delete(import_key);
    shared.commit(transaction, bytes, export.epoch).await.map(drop)
}
