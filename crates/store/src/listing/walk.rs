use std::marker::PhantomData;
use std::pin::Pin;

use apus_catalog::{Direction, KEY_BYTES_MAX, Range};
use bytes::Bytes;
use futures_util::future::{MaybeDone, maybe_done, poll_immediate};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::{Entry, Folders, Query};
use crate::Result;
use crate::rows::keys;

const SCAN_ROWS_MIN: usize = 4;
/// A row may take 64 KiB, and a page's rows are in memory together.
const SCAN_ROWS_MAX: usize = 256;
const FIRST_FOLDED_SCAN_ROWS: usize = 64;

/// Rows in the order of a listing, and what is left of their range if it didn't end.
pub(crate) struct Page<T> {
    pub rows: Vec<(Bytes, T)>,
    pub rest: Option<Range>,
    /// Whether it is so small that the next may be in memory beside it.
    pub is_light: bool,
}

/// A listing, a few entries at a time.
pub type Pages<'a, T> = BoxStream<'a, Result<Vec<Entry<T>>>>;

/// Turns pages of keys into a listing, seeking past folders so that their size costs nothing.
///
/// A key is `base`, then a name, then perhaps a zero byte and more.
pub(crate) struct Walk<'a, T> {
    base: Bytes,
    query: &'a Query<'a>,
    rest: Option<Range>,
    scan_rows: usize,
    listed: usize,
    entries: PhantomData<T>,
}

/// `base` and `text` as a bound. Text that no key is as long as sorts the same when it is cut short.
fn bound(base: &[u8], text: &str, end: &[u8]) -> Bytes {
    // No name holds a zero byte, so every name that continues past this point sorts after the text.
    let mut key = match text.split_once('\0') {
        Some((name, _)) => [base, name.as_bytes(), &[1]].concat(),
        None => [base, text.as_bytes(), end].concat(),
    };
    key.truncate(KEY_BYTES_MAX);
    key.into()
}

pub(crate) async fn all<T>(pages: Pages<'_, T>) -> Result<Vec<Entry<T>>> {
    pages.try_concat().await
}

impl<'a, T> Walk<'a, T> {
    pub fn new(base: Bytes, query: &'a Query<'a>) -> Self {
        let mut range = Range::prefix(&bound(&base, query.prefix, &[]));
        let (low, high) =
            if query.reverse { (query.end_marker, query.marker) } else { (query.marker, query.end_marker) };
        if !low.is_empty() {
            range = range.from(bound(&base, low, &[1]));
        }
        if !high.is_empty() {
            range = range.before(bound(&base, high, &[]));
        }
        let scan_rows = if query.folders == Folders::Flat { query.limit } else { FIRST_FOLDED_SCAN_ROWS };
        let rest = Some(range).filter(|_| !query.prefix.contains('\0'));
        Self { base, query, rest, scan_rows, listed: 0, entries: PhantomData }
    }

    /// Starts just past `key`, which lies among the keys of the marker's name, and not past them all.
    pub fn resume_past(&mut self, key: Bytes) {
        let prefixed = Range::prefix(&bound(&self.base, self.query.prefix, &[]));
        self.rest = self.rest.take().map(|Range { start, end }| match self.query.reverse {
            false => Range { end, ..prefixed }.after(&key),
            true => Range { start, ..prefixed }.before(key),
        });
    }

    /// Runs the listing. `decode` gives a row's item, or `None` to leave the row out.
    pub fn pages<R: Send + 'a, F: Future<Output = Result<Page<R>>> + Send + 'a>(
        self,
        scan: impl Fn(Range, Direction, usize) -> F + Copy + Send + Sync + 'a,
        decode: impl Fn(&Bytes, R) -> Result<Option<T>> + Copy + Send + Sync + 'a,
    ) -> Pages<'a, T>
    where
        T: Send + 'a,
    {
        let begin = move |(range, direction, count)| Box::pin(maybe_done(scan(range, direction, count)));
        let step = move |(mut walk, begun): (Self, Option<Pin<Box<MaybeDone<F>>>>)| async move {
            let Some(mut scanning) = begun.or_else(|| walk.next_scan().map(begin)) else { return Ok(None) };
            scanning.as_mut().await;
            let page = scanning.as_mut().take_output().expect("it was just awaited")?;
            // The catalog reads the next page while this one is decoded and written out.
            let mut next = walk.scan_after(&page).map(begin);
            if let Some(next) = &mut next {
                poll_immediate(next.as_mut()).await;
            }
            let entries = walk.take(page, decode)?;
            walk.listed += entries.len();
            assert!(walk.listed <= walk.query.limit);
            Ok(Some((entries, (walk, next))))
        };
        stream::try_unfold((self, None), step).boxed()
    }

    fn next_scan(&self) -> Option<(Range, Direction, usize)> {
        let wanted = self.query.limit - self.listed;
        let range = self.rest.clone().filter(|range| wanted > 0 && !range.is_empty())?;
        Some((range, self.direction(), self.scan_rows.clamp(SCAN_ROWS_MIN, SCAN_ROWS_MAX)))
    }

    /// The scan that follows `page`, if nothing in its rows can change that.
    fn scan_after<R>(&self, page: &Page<R>) -> Option<(Range, Direction, usize)> {
        let wanted = (self.query.limit - self.listed).saturating_sub(page.rows.len());
        let is_certain = page.is_light && wanted > 0 && self.query.folders == Folders::Flat;
        let range = page.rest.clone().filter(|range| is_certain && !range.is_empty())?;
        // More than is wanted, as rows may be left out.
        let count = wanted.max(page.rows.len()).clamp(SCAN_ROWS_MIN, SCAN_ROWS_MAX);
        Some((range, self.direction(), count))
    }

    fn direction(&self) -> Direction {
        if self.query.reverse { Direction::Backward } else { Direction::Forward }
    }

    fn take<R>(
        &mut self,
        page: Page<R>,
        decode: impl Fn(&Bytes, R) -> Result<Option<T>>,
    ) -> Result<Vec<Entry<T>>> {
        let mut entries = Vec::with_capacity(page.rows.len());
        let Some(mut unskipped) = self.rest.take() else { return Ok(entries) };
        let mut examined = 0;
        for (key, row) in page.rows {
            if self.listed + entries.len() == self.query.limit {
                return Ok(entries);
            }
            if !unskipped.contains(&key) {
                continue;
            }
            examined += 1;
            let Some(item) = decode(&key, row)? else { continue };
            let name = keys::name_in(&key, self.base.len())?;
            match (self.folder_of(name), self.query.folders) {
                (Some(folder), Folders::Folded(_)) => {
                    if folder != self.query.marker {
                        entries.push(Entry::Folder(folder.into()));
                    }
                    unskipped = self.skip(unskipped, folder, &[]);
                }
                (Some(folder), _) if folder != name => unskipped = self.skip(unskipped, folder, &[1]),
                (_, Folders::Hidden) if name == self.query.prefix => {}
                _ => entries.push(Entry::Item { name: name.into(), item }),
            }
        }
        // Scans shrink where big folders waste them, and grow where every row counts.
        self.scan_rows = 2 * examined;
        self.rest = page.rest.map(|rest| rest.from(unskipped.start).before(unskipped.end));
        Ok(entries)
    }

    fn folder_of<'n>(&self, name: &'n str) -> Option<&'n str> {
        let delimiter = match self.query.folders {
            Folders::Flat | Folders::Folded("") => return None,
            Folders::Folded(delimiter) => delimiter,
            Folders::Hidden => "/",
        };
        let within = name.strip_prefix(self.query.prefix)?.find(delimiter)?;
        name.get(..self.query.prefix.len() + within + delimiter.len())
    }

    /// Drops the folder's keys from `range`; backwards, those from its name and `end` on.
    fn skip(&self, range: Range, folder: &str, end: &[u8]) -> Range {
        if self.query.reverse {
            range.before(bound(&self.base, folder, end))
        } else {
            range.from(Range::prefix(&bound(&self.base, folder, &[])).end)
        }
    }
}
