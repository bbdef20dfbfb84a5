//! The rows by which an object holds bytes that it shares.
//!
//! A copy has a reference to its origin, whose first owner has the live row. Parts have no such row for all of them,
//! so once a multipart object is copied, it and every copy have a reference to the upload too.

use apus_blobs::rows::{ContentId, ContentState, References};
use apus_catalog::Transaction;
use bytes::Bytes;

use super::keys;
use crate::model::Body;
use crate::{Kind, Object, Timestamp};

impl Object {
    /// The content that has its bytes, or the list of its parts.
    pub(crate) fn data(&self) -> ContentId {
        self.origin.unwrap_or(self.content)
    }

    /// For a copy that shares bytes: an object that stands for those bytes alone.
    pub(crate) fn original(&self) -> Option<Self> {
        Some(Self { content: self.origin?, origin: None, body: Body::Chunks, ..self.clone() })
    }

    /// The row that exists for as long as this object holds the chunks of [`Object::data`].
    pub(crate) fn hold_key(&self) -> Bytes {
        match self.origin {
            Some(origin) => References(origin.0).key(self.content),
            None => keys::content(ContentState::Live, self.content),
        }
    }

    pub(crate) fn references(&self) -> impl Iterator<Item = References> + use<> {
        let upload = if let Kind::Multipart(assembly) = &self.kind { Some(assembly.upload.0) } else { None };
        self.origin.map(|origin| origin.0).into_iter().chain(upload).map(References)
    }

    pub(crate) fn add_references(&self, transaction: &mut Transaction, now: Timestamp) {
        self.references().for_each(|references| references.add(transaction, self.content, now));
    }

    pub(crate) fn remove_references(&self, transaction: &mut Transaction) {
        self.references().for_each(|references| transaction.delete(references.key(self.content)));
    }
}
