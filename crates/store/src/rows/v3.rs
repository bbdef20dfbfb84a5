//! Version 3 of rows and descriptors, which are those of encryption. As with version 1, nothing here may change.

use std::borrow::Cow;

use apus_blobs::rows::ContentId;
use apus_catalog::Epoch;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::v1;
use crate::Lock;

/// What the envelope holds is blank in `base`.
#[derive(Serialize, Deserialize)]
pub struct Object<'a> {
    pub base: v1::Object<'a>,
    pub origin: Option<ContentId>,
    pub lock: Lock,
    pub envelope: Cow<'a, Bytes>,
}

#[derive(Serialize, Deserialize)]
pub struct Descriptor<'a> {
    pub content: ContentId,
    pub offset: u64,
    pub epoch: Epoch,
    pub role: Role<'a>,
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "it lives only while it is encoded or decoded")]
pub enum Role<'a> {
    Object {
        base: v1::Publication<'a>,
        origin: Option<ContentId>,
        lock: Option<Lock>,
        envelope: Cow<'a, Bytes>,
        replaces: Option<ContentId>,
    },
    Ring {
        size: u64,
    },
}
