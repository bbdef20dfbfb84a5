use std::borrow::Cow;

use apus_blobs::rows::{Encoded, Row, parse};
use apus_catalog::Level;
use bytes::Bytes;

use super::v1;
use crate::model::Body;
use crate::{Object, Result, rows};

impl Row for Object {
    const NAME: &'static str = "an object's row";
    const LEVELS: &'static [Level] = &[Level::ONE];

    fn encode(&self) -> Encoded {
        // Every field is named, so that a new one can't be left out of the row unnoticed.
        let &Self {
            created,
            modified,
            versioned,
            size,
            etag,
            content,
            body,
            ref kind,
            ref attributes,
            stored: _,
            key: _,
        } = self;
        let body = match body {
            Body::None => v1::Body::None,
            Body::Record(pointer) => v1::Body::Record(pointer),
            Body::Chunks => v1::Body::Chunks,
        };
        let (kind, attributes) = (Cow::Borrowed(kind), Cow::Borrowed(attributes));
        Encoded::new::<Self>(
            1,
            &v1::Object { created, modified, versioned, size, etag, content, body, kind, attributes },
        )
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(Self::from_v1),
            _ => None,
        }
    }
}

impl Object {
    pub(crate) fn of_row(key: Bytes, stored: Bytes) -> Result<Self> {
        let mut object: Self = rows::decode(&stored)?;
        (object.key, object.stored) = (key, stored);
        Ok(object)
    }

    fn from_v1(row: v1::Object<'_>) -> Self {
        let v1::Object { created, modified, versioned, size, etag, content, body, kind, attributes } = row;
        let body = match body {
            v1::Body::None => Body::None,
            v1::Body::Record(pointer) => Body::Record(pointer),
            v1::Body::Chunks => Body::Chunks,
        };
        let (kind, attributes) = (kind.into_owned(), attributes.into_owned());
        let (stored, key) = (Bytes::new(), Bytes::new());
        Self { created, modified, versioned, size, etag, content, body, kind, attributes, stored, key }
    }
}
