use std::borrow::Cow;
use std::sync::Arc;

use apus_blobs::rows::{ContentState, Encoded, Row, parse};
use apus_catalog::{Catalog, Direction, Level, Transaction};
use bytes::Bytes;

use super::{BLANK_ETAG, keys, v1};
use crate::model::Seal;
use crate::{Container, Part, Result, Timestamp, Upload, UploadId, rows};

impl Row for Upload {
    const NAME: &'static str = "an upload's row";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO];

    fn encode(&self) -> Encoded {
        let &Self { id, begun, last_part, ref attributes, ref seal, stored: _, key: _, container: _ } = self;
        let base = |attributes| v1::Upload { id, begun, last_part, attributes };
        match seal {
            None => Encoded::new::<Self>(1, &base(Cow::Borrowed(attributes))),
            Some(seal) => Encoded::new::<Self>(2, &(base(Cow::Owned(attributes.blanked())), &seal.envelope)),
        }
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        let (v1::Upload { id, begun, last_part, attributes }, seal) = match version {
            1 => (parse(fields)?, None),
            2 => parse(fields).map(|(base, envelope)| (base, Some(Seal::of(envelope))))?,
            _ => return None,
        };
        let (attributes, stored, key) = (attributes.into_owned(), Bytes::new(), Bytes::new());
        Some(Self { id, begun, last_part, attributes, seal, stored, key, container: None })
    }
}

impl Row for Part {
    const NAME: &'static str = "a part's row";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO];

    fn encode(&self) -> Encoded {
        let &Self { number, written, size, etag, ref checksum, content, ref envelope } = self;
        let base = |etag, checksum| v1::Part { number, written, size, etag, checksum, content };
        match envelope {
            None => Encoded::new::<Self>(1, &base(etag, Cow::Borrowed(checksum))),
            Some(envelope) => Encoded::new::<Self>(2, &(base(BLANK_ETAG, Cow::default()), envelope)),
        }
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        let (v1::Part { number, written, size, etag, checksum, content }, envelope) = match version {
            1 => (parse(fields)?, None),
            2 => parse(fields).map(|(base, envelope)| (base, Some(envelope)))?,
            _ => return None,
        };
        Some(Self { number, written, size, etag, checksum: checksum.into_owned(), content, envelope })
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
