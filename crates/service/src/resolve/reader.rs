//! Reading a range of a large object, with the next segments already on their way.

use std::ops::Range;
use std::sync::Arc;

use apus_store::{AccountName, Download, Error, Kind, Object};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use tokio_util::task::AbortOnDropHandle;

use super::{Listing, Reference, Resolver, Result, Segment, Segments, Unresolved};
use crate::memory::{FREE_BYTES, Loan, held};
use crate::path::ObjectPath;

/// How many segments are opened at once. Each borrows its buffers from the store's budget.
const SEGMENTS_AHEAD: usize = 4;
/// How many manifests may lie one inside another.
const DEPTH_MAX: usize = 10;

/// A list of segments, and what is still to be read of it.
pub(super) struct Frame {
    account: AccountName,
    segments: Arc<Segments>,
    next: usize,
    /// Counted from the start of the next segment.
    range: Range<u64>,
    /// Where more segments come from.
    listing: Option<Listing>,
}

/// Bytes that lie in no further manifest.
enum Piece {
    Data(Bytes),
    Object(AccountName, Box<Reference>, Range<u64>),
}

/// Flattens nested manifests one piece at a time, so that nesting multiplies neither memory nor read-ahead.
struct Plan {
    resolver: Resolver,
    frames: Vec<Frame>,
    /// The manifest that was last read, since one is often used many times in a row.
    recent: Option<(Object, Arc<Segments>)>,
    /// For the first bytes of the segments that are opened ahead.
    _loan: Loan,
}

pub(super) async fn read(resolver: Resolver, frame: Frame) -> Result<BoxStream<'static, Result<Bytes>>> {
    let mut loan = Loan::default();
    let ahead = if loan.try_spare(SEGMENTS_AHEAD * 2 * FREE_BYTES) { SEGMENTS_AHEAD } else { 1 };
    let plan = Plan { resolver: resolver.clone(), frames: vec![frame], recent: None, _loan: loan };
    let pieces = stream::try_unfold(plan, |mut plan| async { Ok(plan.next().await?.map(|it| (it, plan))) });
    let downloads = pieces.map(move |piece| as_task(download(resolver.clone(), piece))).buffered(ahead);
    let mut chunks =
        downloads.map_ok(|it| it.into_stream().err_into::<Unresolved>()).try_flatten().fuse().boxed();
    let first = chunks.try_next().await?;
    Ok(stream::iter(first.map(Ok)).chain(chunks).boxed())
}

/// The plan isn't polled while a segment is being sent, which takes as long as the client likes. A task goes on
/// meanwhile, and so sits on no turn or permit that other requests need.
fn as_task<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    AbortOnDropHandle::new(tokio::spawn(work))
        .map(|ended| ended.map_err(|error| Error::Unavailable(error.to_string()))?)
}

async fn download(resolver: Resolver, piece: Result<Piece>) -> Result<Download> {
    let (account, reference, range) = match piece? {
        Piece::Data(bytes) => return Ok(Download::Whole(bytes)),
        Piece::Object(account, reference, range) => (account, reference, range),
    };
    let (_, object) = find(&resolver, account, &reference).await?;
    if matches!(object.kind, Kind::Manifest(_)) {
        return Err(broken(&reference, "it has become a manifest"));
    }
    Ok(resolver.store.read(&object, range).await?)
}

/// The object that `reference` names, if it is still what the manifest says.
async fn find(
    resolver: &Resolver,
    account: AccountName,
    reference: &Reference,
) -> Result<(ObjectPath, Object)> {
    let mut path =
        ObjectPath { account, container: reference.container.clone(), object: reference.object.clone() };
    let found = match resolver.fetch(&path).await {
        Ok(object) => resolver.follow(&mut path, object).await,
        failed => failed,
    };
    match found {
        Ok(object) if object.whole() == reference.whole => Ok((path, object)),
        Ok(_) => Err(broken(reference, "its size or ETag has changed")),
        Err(Unresolved::Store(error)) => Err(error.into()),
        Err(reason) => Err(broken(reference, reason)),
    }
}

fn broken(reference: &Reference, reason: impl std::fmt::Display) -> Unresolved {
    Unresolved::BrokenSegment(format!("segment {:?} can't be read: {reason}", reference.name()))
}

impl Frame {
    pub fn new(account: AccountName, segments: Arc<Segments>, range: Range<u64>) -> Self {
        Self { account, segments, next: 0, range, listing: None }
    }

    pub fn listed(account: AccountName, listing: Listing, range: Range<u64>) -> Self {
        Self { account, segments: Arc::clone(&listing.segments), next: 0, range, listing: Some(listing) }
    }

    /// The next segment that has some of the range, and which of its bytes those are.
    fn advance(&mut self) -> Option<(Segment, Range<u64>)> {
        while let Some(segment) = self.segments.list.get(self.next) {
            let size = segment.size();
            let within = self.range.start..self.range.end.min(size);
            self.range = self.range.start.saturating_sub(size)..self.range.end.saturating_sub(size);
            self.next += 1;
            if !within.is_empty() {
                return Some((segment.clone(), within));
            }
        }
        None
    }
}

impl Plan {
    async fn next(&mut self) -> Result<Option<Piece>> {
        loop {
            let Some(frame) = self.frames.last_mut() else { return Ok(None) };
            if frame.range.is_empty() {
                self.frames.pop();
                continue;
            }
            match frame.advance() {
                Some((Segment::Data(data), within)) => {
                    return Ok(Some(Piece::Data(held(
                        data[within.start as usize..within.end as usize].to_vec(),
                    ))));
                }
                Some((Segment::Object(reference), within)) => {
                    let skipped = reference.range.as_ref().map_or(0, |range| range.start);
                    let (account, range) =
                        (frame.account.clone(), skipped + within.start..skipped + within.end);
                    if !reference.is_manifest
                        || !self.enter(account.clone(), &reference, range.clone()).await?
                    {
                        return Ok(Some(Piece::Object(account, reference, range)));
                    }
                }
                None => {
                    let store = self.resolver.store.clone();
                    let page = match frame.listing.take() {
                        Some(listing) => Some(as_task(async move { listing.next(&store).await }).await?),
                        None => None,
                    };
                    let page = page.filter(|page| !page.segments.list.is_empty()).ok_or_else(|| {
                        Unresolved::BrokenSegment("the segments end before the object does".into())
                    })?;
                    page.segments.note_loan();
                    *frame = Frame::listed(frame.account.clone(), page, frame.range.clone());
                }
            }
        }
    }

    /// Goes on inside a nested manifest. `false` if the object holds its bytes itself, as a multipart one does.
    async fn enter(
        &mut self,
        account: AccountName,
        reference: &Reference,
        range: Range<u64>,
    ) -> Result<bool> {
        let (path, object) = find(&self.resolver, account, reference).await?;
        if !matches!(object.kind, Kind::Manifest(_)) {
            return Ok(false);
        }
        if self.frames.len() == DEPTH_MAX {
            return Err(broken(reference, format_args!("manifests nest at most {DEPTH_MAX} deep")));
        }
        let segments = match self.recent.take().filter(|(recent, _)| recent.is_same_content(&object)) {
            Some((_, segments)) => segments,
            None => {
                let (store, object) = (self.resolver.store.clone(), object.clone());
                let segments = as_task(async move { Ok(Segments::load(&store, &object).await?) }).await?;
                segments.note_loan();
                segments.into()
            }
        };
        self.recent = Some((object, Arc::clone(&segments)));
        self.frames.push(Frame::new(path.account, segments, range));
        Ok(true)
    }
}
