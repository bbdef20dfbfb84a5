//! Export and import.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::index::{Cursor, View};
use super::layout;
use super::queue::closed;
use super::session::Session;
use crate::export::{PAGE_BYTES, not_empty};
use crate::transaction::require_key;
use crate::{Direction, Entry, Export, Range, Result, Row, Transaction};

/// A long read, which the session can take away when it ends.
#[derive(Clone)]
pub struct Pages(Arc<Mutex<Option<Cursor>>>);

impl Pages {
    pub fn new(session: &Session, cursor: Cursor) -> Self {
        let (pages, mut cursors) = (Arc::new(Mutex::new(Some(cursor))), session.cursors.lock());
        cursors.retain(|cursor| cursor.strong_count() > 0);
        cursors.push(Arc::downgrade(&pages));
        Self(pages)
    }

    /// It blocks, and gives nothing at the end.
    pub fn next(&self) -> Result<Vec<Row>> {
        let mut cursor = self.0.lock();
        let (cursor, mut page, mut bytes) = (cursor.as_mut().ok_or_else(closed)?, Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some((key, value)) = cursor.next().transpose()?
        {
            bytes += key.len() + value.len() + size_of::<Entry>();
            page.push((key, value));
        }
        Ok(page)
    }
}

pub async fn export(session: &Arc<Session>) -> Result<Export> {
    let begin = session.on_scanner(|session| {
        let (view, epoch) = {
            let published = session.published.read();
            (published.view.clone(), published.epoch)
        };
        // The level rises before the view that needs it is shown.
        Ok((epoch, session.facts.level(), Pages::new(session, entries(&*view))))
    });
    let (epoch, level, pages) = begin.await?;
    let session = Arc::downgrade(session);
    let pages = futures_util::stream::try_unfold(pages, move |pages| {
        let session = session.upgrade();
        let next = move |_: &Session| {
            let page = pages.next()?.into_iter().map(entry).collect::<Result<Vec<_>>>()?;
            Ok((!page.is_empty()).then_some((page, pages)))
        };
        async move { session.ok_or_else(closed)?.on_scanner(next).await }
    });
    Ok(Export::new(epoch, pages).at_level(level))
}

/// Callers' rows, and then their counters.
pub fn entries(view: &dyn View) -> Cursor {
    let rows = |range: Range| view.rows(&range, Direction::Forward);
    Box::new(rows(Range::prefix(&[]).clamped()).chain(rows(Range::prefix(layout::COUNTER_PREFIX))))
}

fn entry((key, value): Row) -> Result<Entry> {
    Ok(if key.starts_with(layout::COUNTER_PREFIX) {
        Entry::Counter {
            key: key.slice(layout::COUNTER_PREFIX.len()..),
            tally: layout::decode_tally(&value)?,
        }
    } else {
        Entry::Row { key, value }
    })
}

pub async fn import(session: &Session, mut export: Export) -> Result<()> {
    let is_used = |session: &Session| {
        let view = session.view();
        Ok(entries(&*view).next().is_some() || view.row(layout::IMPORT_KEY)?.is_some())
    };
    if session.on_scanner(is_used).await? {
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
                    session.commit(std::mem::take(&mut transaction), std::mem::take(&mut bytes), 0).await?;
            }
        }
    }
    transaction.delete(import_key);
    session.commit(transaction, bytes, export.epoch).await.map(drop)
}
