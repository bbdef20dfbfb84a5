use std::borrow::Cow;

use apus_blobs::rows::{Encoded, Row, parse};
use apus_catalog::Level;
use bytes::Bytes;

use super::{BLANK_ETAG, v1, v2, v3};
use crate::model::{Body, Seal};
use crate::{Lock, Object, Result, rows};

impl Row for Object {
    const NAME: &'static str = "an object's row";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO, Level::TWO];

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
            origin,
            lock,
            ref seal,
            stored: _,
            key: _,
        } = self;
        let body = match body {
            Body::None => v1::Body::None,
            Body::Record(pointer) => v1::Body::Record(pointer),
            Body::Chunks => v1::Body::Chunks,
        };
        let (etag, kind, attributes) = match seal {
            Some(_) => (BLANK_ETAG, Cow::Owned(kind.blanked()), Cow::Owned(attributes.blanked())),
            None => (etag, Cow::Borrowed(kind), Cow::Borrowed(attributes)),
        };
        let base = v1::Object { created, modified, versioned, size, etag, content, body, kind, attributes };
        if let Some(seal) = seal {
            let envelope = Cow::Borrowed(&seal.envelope);
            return Encoded::new::<Self>(3, &v3::Object { base, origin, lock, envelope });
        }
        match origin.is_none() && lock == Lock::default() {
            true => Encoded::new::<Self>(1, &base),
            false => Encoded::new::<Self>(2, &v2::Object { base, origin, lock }),
        }
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(Self::from_v1),
            2 => parse(fields).map(|v2::Object { base, origin, lock }| Self {
                origin,
                lock,
                ..Self::from_v1(base)
            }),
            3 => parse(fields).map(|v3::Object { base, origin, lock, envelope }| Self {
                origin,
                lock,
                seal: Some(Seal::of(envelope.into_owned())),
                ..Self::from_v1(base)
            }),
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
        let (origin, lock, seal, stored, key) = Default::default();
        Self {
            created,
            modified,
            versioned,
            size,
            etag,
            content,
            body,
            kind,
            attributes,
            origin,
            lock,
            seal,
            stored,
            key,
        }
    }
}
