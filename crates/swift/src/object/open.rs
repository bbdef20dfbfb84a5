//! From a path to bytes that the call may read.

use std::ops::Range;

use apus_gateway::Body;
use apus_store::{Download, Etag, Object};
use futures_util::TryStreamExt;

use super::attributes;
use crate::access::Intent;
use crate::call::Call;
use crate::etag_quoter;
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};

/// An object as a reader sees it.
pub struct Opened {
    pub object: Object,
    pub size: u64,
    pub etag: Etag,
    pub is_etag_quoted: bool,
}

/// Finds the object at `path`, if the call may read it.
pub async fn open(call: &Call, path: &ObjectPath) -> Result<Opened> {
    let found = call.admit(path.place(), Intent::Read).await?.found;
    let is_etag_quoted = etag_quoter::applies(&found, call.settings().quote_etags);
    let object =
        found.object.filter(|object| !attributes::is_gone(call, object)).ok_or_else(Refusal::not_found)?;
    Ok(Opened { size: object.size, etag: object.etag, is_etag_quoted, object })
}

impl Opened {
    /// The bytes of `range`, which lies within `size`.
    pub async fn read(&self, call: &Call, range: Range<u64>) -> Result<Body> {
        let length = range.end - range.start;
        Ok(match call.store().read(&self.object, range).await? {
            Download::Whole(bytes) => bytes.into(),
            Download::Stream(chunks) => {
                let (transaction, uri) = (call.context.transaction.clone(), call.uri.clone());
                let cut_off = move |error| {
                    let refusal = Refusal::from(error);
                    refusal.log(format_args!("{transaction} reading {}", uri.path()));
                    refusal.into()
                };
                Body::from_stream(chunks.map_err(cut_off), Some(length))
            }
        })
    }
}
