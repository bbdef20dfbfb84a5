//! From a permit to an object's bytes.

use std::ops::Range;
use std::sync::Arc;

use apus_auth::rights::Operation;
use apus_store::{AccountName, Download, Entry, Etag, Kind, Object, PolicyId, Protection, Query, Secret};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use crate::billing::Tally;
use crate::error::{Error, Result};
use crate::memory::Loan;
use crate::path::ObjectPath;
use crate::permit::Permit;
use crate::requester::Requester;
use crate::resolve::{self, Manifest, Resolved, SEGMENT_PREFIX};
use crate::service::Service;

/// How far to look through an object that stands for others.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub follows_links: bool,
    /// Whether a large object is its segments' bytes, and not its manifest's.
    pub joins_segments: bool,
}

/// An object as a reader sees it. Only a caller who may read it gets one.
pub struct Opened {
    /// The object whose attributes are shown: for a link that was followed, its target.
    pub object: Object,
    pub link: Option<Box<Link>>,
    pub size: u64,
    pub etag: Etag,
    content: Content,
    /// Where the object is stored, unless it was reached through a link or stands for others.
    home: Option<(AccountName, PolicyId)>,
    tally: Option<Arc<Tally>>,
}

/// A link that was followed.
pub struct Link {
    /// What has the name that was asked for.
    pub named: Object,
    pub target: ObjectPath,
}

enum Content {
    /// The object's own bytes, from an offset on.
    Stored(u64),
    /// The bytes of its segments.
    Joined(Box<Resolved>),
    /// A document about the object.
    Made(Bytes),
}

/// Verified bytes. The first of them are already read, so most failures come before any answer.
pub enum Chunks {
    Whole(Bytes),
    Stream(BoxStream<'static, Result<Bytes>>),
}

impl View {
    pub const RESOLVED: Self = Self { follows_links: true, joins_segments: true };
}

impl Service {
    /// Takes the permit's object, and authorizes each link's target and each segment for the same requester.
    /// What a customer's key protects is refused.
    pub fn open<'a>(
        &'a self,
        requester: &'a Requester,
        permit: &'a mut Permit,
        view: View,
    ) -> impl Future<Output = Result<Opened>> + 'a {
        self.open_with(requester, permit, view, None)
    }

    /// The same, for a caller who may have brought that key.
    pub async fn open_with(
        &self,
        requester: &Requester,
        permit: &mut Permit,
        view: View,
        key: Option<&Secret>,
    ) -> Result<Opened> {
        let is_there = permit.require(&[Operation::GetObject])?.object().is_some();
        let object = permit.found.object.take_if(|_| is_there).ok_or(apus_store::Error::NoSuchObject)?;

        let mut opened = match resolve::is_indirect(&object) {
            true => Box::pin(self.open_indirect(requester, permit, object, view)).await?,
            false => Opened {
                home: Some((permit.account.clone(), permit.container()?.policy)),
                ..Opened::stored(object)
            },
        };
        opened.object.unlock(key)?;
        Ok(Opened { tally: permit.tally.take(), ..opened })
    }

    async fn open_indirect(
        &self,
        requester: &Requester,
        permit: &Permit,
        mut object: Object,
        view: View,
    ) -> Result<Opened> {
        let (resolver, mut path, mut link) =
            (self.resolver((requester, &permit.manner)), permit.path()?, None);
        if view.follows_links && matches!(object.kind, Kind::Symlink(_)) {
            let target = resolver.follow(&mut path, object.clone()).await;
            let target =
                target.map_err(|reason| Error::Unresolved { reason, at: Some(Box::new(path.clone())) })?;
            link =
                Some(Box::new(Link { named: std::mem::replace(&mut object, target), target: path.clone() }));
        }
        if !view.joins_segments || !resolve::is_indirect(&object) || matches!(object.kind, Kind::Symlink(_)) {
            return Ok(Opened { link, ..Opened::stored(object) });
        }
        let resolved = Box::new(resolver.open(path, object).await?);
        let (object, size, etag) = (resolved.object.clone(), resolved.size, resolved.etag);
        Ok(Opened { object, link, size, etag, content: Content::Joined(resolved), home: None, tally: None })
    }

    /// Narrows a multipart object to the part that was uploaded with this number.
    pub async fn narrow_to_part(&self, opened: Opened, number: u16) -> Result<Opened> {
        let parts = self.numbered_parts(&opened).await?;
        let (_, range, etag) =
            parts.into_iter().find(|part| part.0 == number).ok_or(apus_store::Error::NoSuchObject)?;
        Ok(Opened {
            size: range.end - range.start,
            etag,
            content: Content::Stored(range.start),
            home: None,
            ..opened
        })
    }

    /// Each part of a multipart object: the number that it was uploaded with, where it lies, and its ETag.
    pub async fn numbered_parts(&self, opened: &Opened) -> Result<Vec<(u16, Range<u64>, Etag)>> {
        Ok(self.store().numbered_parts(&opened.object).await?)
    }

    /// What [`Service::put_part`] kept for the parts at these places in a multipart object's list. It is empty for a
    /// part that salvage rebuilt.
    pub async fn part_checksums(&self, opened: &Opened, places: Range<usize>) -> Result<Vec<Bytes>> {
        let Kind::Multipart(assembly) = &opened.object.kind else { return Ok(Vec::new()) };
        let listed = self.numbered_parts(opened).await?;
        let wanted = listed.get(places).unwrap_or_default();
        let Some((first, last)) = wanted.first().zip(wanted.last()) else { return Ok(Vec::new()) };
        // Parts that the completion left out may still lie among them.
        let marker = first.0.saturating_sub(1);
        let parts =
            self.store().list_parts(assembly.upload, marker, last.0.saturating_sub(marker).into()).await?;
        let find = |number| {
            parts.binary_search_by_key(number, |part| part.number).map(|at| parts[at].checksum.clone())
        };
        Ok(wanted.iter().map(|(number, ..)| find(number).unwrap_or_default()).collect())
    }

    /// Where each segment of a static large object, or each part of a multipart one, lies.
    pub async fn part_ranges(&self, opened: &Opened) -> Result<Option<Vec<Range<u64>>>> {
        Ok(match (&opened.content, &opened.object.kind) {
            (Content::Joined(resolved), _) => resolved.part_ranges().await?,
            (Content::Stored(_), Kind::Multipart(_)) => {
                Some(self.numbered_parts(opened).await?.into_iter().map(|part| part.1).collect())
            }
            _ => None,
        })
    }

    /// The segments that a static large object lists, with the memory that they take.
    pub async fn manifest(&self, opened: &Opened) -> Result<(Manifest, Loan)> {
        Ok(Manifest::load_on_loan(self.store(), &opened.object).await?)
    }

    /// The bytes of `range`, which lies within the opened size.
    pub async fn read(&self, opened: &Opened, range: Range<u64>) -> Result<Chunks> {
        Ok(match (self.read_unbilled(opened, range).await?, &opened.tally) {
            (Chunks::Whole(bytes), Some(tally)) => {
                tally.count_out(bytes.len());
                Chunks::Whole(bytes)
            }
            (Chunks::Stream(chunks), Some(tally)) => {
                let tally = Arc::clone(tally);
                Chunks::Stream(chunks.inspect_ok(move |bytes| tally.count_out(bytes.len())).boxed())
            }
            (chunks, None) => chunks,
        })
    }

    /// For bytes that don't leave the store.
    pub(crate) async fn read_unbilled(&self, opened: &Opened, range: Range<u64>) -> Result<Chunks> {
        Ok(match &opened.content {
            Content::Stored(offset) => {
                match self.store().read(&opened.object, offset + range.start..offset + range.end).await? {
                    Download::Whole(bytes) => Chunks::Whole(bytes),
                    Download::Stream(chunks) => Chunks::Stream(chunks.err_into().boxed()),
                }
            }
            Content::Joined(resolved) => {
                Chunks::Stream(Box::pin(resolved.read(range)).await?.err_into().boxed())
            }
            Content::Made(bytes) => Chunks::Whole(bytes.slice(range.start as usize..range.end as usize)),
        })
    }

    /// The delete marker that stands where the permit's object is missing, if any.
    pub async fn latest_marker(&self, permit: &Permit) -> Result<Option<Object>> {
        let name = permit.name()?;
        let newest = Query { prefix: name, limit: 1, ..Query::default() };
        Ok(match self.store().list_versions(permit.container()?, &newest, None).await?.pop() {
            Some(Entry::Item { name: listed, item })
                if listed == **name && item.object.kind == Kind::DeleteMarker =>
            {
                Some(item.object)
            }
            _ => None,
        })
    }
}

impl Opened {
    fn stored(object: Object) -> Self {
        Self {
            size: object.size,
            etag: object.etag,
            object,
            link: None,
            content: Content::Stored(0),
            home: None,
            tally: None,
        }
    }

    /// What has the name that was asked for.
    pub fn named(&self) -> &Object {
        self.link.as_ref().map_or(&self.object, |link| &link.named)
    }

    /// What a dynamic large object names its segments by.
    pub fn segment_prefix(&self) -> Option<&Bytes> {
        match &self.content {
            Content::Joined(resolved) => resolved.segment_prefix.as_ref(),
            _ => self
                .object
                .attributes
                .system
                .get(SEGMENT_PREFIX)
                .filter(|_| matches!(self.object.kind, Kind::Plain | Kind::Multipart(_))),
        }
    }

    pub fn is_joined(&self) -> bool {
        matches!(self.content, Content::Joined(_))
    }

    /// Has a document about the object stand in place of its bytes.
    pub fn replace_content(&mut self, document: Bytes, etag: Etag) {
        (self.size, self.etag) = (document.len() as u64, etag);
        self.content = Content::Made(document);
    }

    /// The object and where it is stored, if `range` is all of its own bytes.
    pub(crate) fn as_stored(&self, range: &Range<u64>) -> Option<(&Object, &AccountName, PolicyId)> {
        let (account, policy) = self.home.as_ref()?;
        let is_whole = matches!(self.content, Content::Stored(0)) && *range == (0..self.object.size);
        is_whole.then_some((&self.object, account, *policy))
    }

    /// The MD5 that the bytes of `range` are known to have.
    pub(crate) fn md5_of(&self, range: &Range<u64>) -> Option<Etag> {
        let is_own =
            matches!(self.content, Content::Stored(0)) && !matches!(self.object.kind, Kind::Multipart(_));
        let is_md5 = self.object.protection() != Some(Protection::Customer);
        (is_own && is_md5 && *range == (0..self.object.size)).then_some(self.object.etag)
    }
}

impl Chunks {
    pub fn into_stream(self) -> BoxStream<'static, Result<Bytes>> {
        match self {
            Self::Whole(bytes) => stream::iter([Ok(bytes)]).boxed(),
            Self::Stream(chunks) => chunks,
        }
    }
}
