//! Version 2 of rows and descriptors. As with version 1, nothing here may change.

use apus_blobs::rows::ContentId;
use apus_catalog::Epoch;
use serde::{Deserialize, Serialize};

use super::v1;
use crate::Lock;

#[derive(Serialize, Deserialize)]
pub struct Object<'a> {
    pub base: v1::Object<'a>,
    pub origin: Option<ContentId>,
    pub lock: Lock,
}

/// Only the last record of an object needs this version.
#[derive(Serialize, Deserialize)]
pub struct Descriptor<'a> {
    pub content: ContentId,
    pub offset: u64,
    pub epoch: Epoch,
    pub base: v1::Publication<'a>,
    pub origin: Option<ContentId>,
    pub lock: Option<Lock>,
}

#[derive(Serialize, Deserialize)]
pub struct LifecycleRow {
    pub base: v1::LifecycleRow,
    pub transitions: Vec<crate::Transition>,
}
