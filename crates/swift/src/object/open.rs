//! From a path to bytes that the call may read.

use std::io;
use std::ops::Range;

use apus_gateway::Body;
use apus_gateway::resolve::{self, Resolved};
use apus_store::{Download, Etag, Found, Object, Versioning};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http::HeaderMap;

use super::attributes;
use crate::access::Intent;
use crate::call::Call;
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};
use crate::{etag_quoter, large, symlink, versions};

/// An object as a reader sees it.
pub struct Opened {
    pub object: Object,
    pub size: u64,
    pub etag: Etag,
    pub is_etag_quoted: bool,
    /// What features say of it, beside its attributes or in their place.
    pub headers: HeaderMap,
    pub content: Content,
}

pub enum Content {
    /// The object's own bytes, from an offset on.
    Stored(u64),
    /// The bytes of a large object.
    Resolved(Box<Resolved>),
    /// A document about the object.
    Made(Bytes),
}

/// Finds the object at `path`, if the call may read it.
pub async fn open(call: &Call, path: &ObjectPath) -> Result<Opened> {
    let mut found = call.admit(path.place(), Intent::Read).await?.found;
    let is_etag_quoted = etag_quoter::applies(&found, call.settings().quote_etags);
    let is_simple = |object: &Object| {
        !resolve::is_indirect(object) && !large::is_static(object) && !attributes::is_gone(call, object)
    };
    if found.container.as_ref().is_some_and(|container| container.versioning == Versioning::Off)
        && call.query.get(versions::PARAMETER).is_none()
        && let Some(object) = found.object.take_if(|object| is_simple(object))
    {
        return Ok(Opened { is_etag_quoted, ..Opened::stored(object) });
    }
    Box::pin(open_with_features(call, path, found, is_etag_quoted)).await
}

async fn open_with_features(
    call: &Call,
    path: &ObjectPath,
    found: Found,
    quotes_etags: bool,
) -> Result<Opened> {
    if found.container.is_none() {
        return large::open_part(call, path).await;
    }
    let (mut at, mut headers) = (path.clone(), HeaderMap::new());
    let object = versions::select(call, path, &found, &mut headers).await?;
    let object = symlink::follow(call, &mut at, object, &mut headers).await?;
    versions::show_current((path, &found), (&at, &object), &mut headers);
    let mut opened = large::open(call, at, object).await?;
    opened.headers.extend(headers);
    opened.is_etag_quoted |= quotes_etags;
    Ok(opened)
}

impl Opened {
    pub fn stored(object: Object) -> Self {
        let (size, etag, headers) = (object.size, object.etag, HeaderMap::new());
        Self { object, size, etag, is_etag_quoted: false, headers, content: Content::Stored(0) }
    }

    /// The bytes of `range`, which lies within `size`.
    pub async fn read(&self, call: &Call, range: Range<u64>) -> Result<Body> {
        let length = range.end - range.start;
        Ok(match &self.content {
            Content::Stored(offset) => {
                match call.store().read(&self.object, offset + range.start..offset + range.end).await? {
                    Download::Whole(bytes) => bytes.into(),
                    Download::Stream(chunks) => streamed(call, chunks.err_into(), length),
                }
            }
            Content::Resolved(resolved) => {
                streamed(call, Box::pin(resolved.read(range)).await?.err_into(), length)
            }
            Content::Made(bytes) => bytes.slice(range.start as usize..range.end as usize).into(),
        })
    }
}

/// A failure now cuts the answer off, so only the log can say why.
fn streamed(call: &Call, chunks: impl Stream<Item = Result<Bytes>> + Send + 'static, length: u64) -> Body {
    let (transaction, uri) = (call.context.transaction.clone(), call.uri.clone());
    let cut_off = move |refusal: Refusal| {
        refusal.log(format_args!("{transaction} reading {}", uri.path()));
        io::Error::from(refusal)
    };
    Body::from_stream(chunks.map_err(cut_off), Some(length))
}
