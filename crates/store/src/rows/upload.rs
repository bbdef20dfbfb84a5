use std::borrow::Cow;
use std::sync::Arc;

use apus_blobs::rows::{ContentState, Encoded, Row, parse};
use apus_catalog::{Catalog, Direction, Level, Transaction};
use bytes::Bytes;

use super::{keys, v1};
use crate::{Container, Part, Result, Timestamp, Upload, UploadId, rows};

impl Row for Upload {
    const NAME: &'static str = "an upload's row";
    const LEVELS: &'static [Level] = &[Level::ONE];

    fn encode(&self) -> Encoded {
        let &Self { id, begun, last_part, ref attributes, stored: _, key: _, container: _ } = self;
        Encoded::new::<Self>(1, &v1::Upload { id, begun, last_part, attributes: Cow::Borrowed(attributes) })
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(|v1::Upload { id, begun, last_part, attributes }| Self {
                id,
                begun,
                last_part,
                attributes: attributes.into_owned(),
                stored: Bytes::new(),
                key: Bytes::new(),
                container: None,
            }),
            _ => None,
        }
    }
}

impl Row for Part {
    const NAME: &'static str = "a part's row";
    const LEVELS: &'static [Level] = &[Level::ONE];

    fn encode(&self) -> Encoded {
        let &Self { number, written, size, etag, ref checksum, content } = self;
        Encoded::new::<Self>(
            1,
            &v1::Part { number, written, size, etag, checksum: Cow::Borrowed(checksum), content },
        )
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(|v1::Part { number, written, size, etag, checksum, content }| Self {
                number,
                written,
                size,
                etag,
                checksum: checksum.into_owned(),
                content,
            }),
            _ => None,
        }
    }
}

impl Row for v1::PartsCursor {
    const NAME: &'static str = "the progress of counting parts";
    const LEVELS: &'static [Level] = &[Level::TWO];

    fn encode(&self) -> Encoded {
        Encoded::new::<Self>(1, self)
    }

    fn decode(_: u8, fields: &[u8]) -> Option<Self> {
        parse(fields)
    }
}

impl Upload {
    pub(crate) fn of_row(container: &Container, key: Bytes, stored: Bytes) -> Result<Self> {
        let upload = rows::decode(&stored)?;
        Ok(Self { key, stored, container: Some(Arc::new(container.clone())), ..upload })
    }
}

impl Part {
    /// The first `limit` parts whose numbers come after `marker`.
    pub(crate) async fn list(
        catalog: &dyn Catalog,
        upload: UploadId,
        marker: u16,
        limit: usize,
    ) -> Result<Vec<Self>> {
        let range = keys::parts_of(upload).after(&keys::part(upload, marker));
        let found = catalog.scan(range, Direction::Forward, limit).await?;
        found.iter().map(|(_, stored)| rows::decode(stored)).collect()
    }

    /// Gives up the part's bytes. Its row is their one owner, so only that needs a check.
    pub(crate) fn release(&self, transaction: &mut Transaction, since: Timestamp) {
        transaction.delete(keys::content(ContentState::Live, self.content));
        ContentState::Dead.put(transaction, self.content, since);
    }
}
