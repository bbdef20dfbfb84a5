//! What stays in clear of an encrypted object, and what envelopes hold. These layouts are frozen too.

use std::borrow::Cow;

use apus_blobs::rows::{Encoded, Row, parse};
use apus_catalog::Level;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::moving::OWN_POLICY;
use crate::model::{KEPT_ID_MARK, NULL_MARK, Wrapping};
use crate::{Attributes, Etag, Kind, Metadata, S3_ACL, SEGMENT_PREFIX, TAG_PREFIX};

/// Stands where an ETag would.
pub(crate) const BLANK_ETAG: Etag = Etag([0; 16]);
/// What an envelope adds to its contents: its key's id, a lane, a nonce and a tag.
pub(crate) const ENVELOPE_OVERHEAD_BYTES: usize = 8 + 1 + 12 + 16;

/// An envelope that holds another row, whole. Its version is far from any of that row's own.
pub(crate) struct SealedRow(pub Bytes);

/// In the envelope of an object, or of an upload, whose kind is plain and whose ETag is blank.
#[derive(Serialize, Deserialize)]
pub(crate) struct SealedFields<'a> {
    pub wrapping: Cow<'a, Wrapping>,
    pub etag: Etag,
    pub kind: Cow<'a, Kind>,
    pub content_type: Cow<'a, str>,
    pub headers: Cow<'a, Metadata>,
    pub user: Cow<'a, Metadata>,
    pub system: Metadata,
}

impl SealedRow {
    const VERSION: u8 = 64;

    pub fn is(stored: &[u8]) -> bool {
        stored.first() == Some(&Self::VERSION)
    }
}

impl Row for SealedRow {
    const NAME: &'static str = "an encrypted row";
    const LEVELS: &'static [Level] = &[Level::TWO; Self::VERSION as usize];

    fn encode(&self) -> Encoded {
        Encoded::new::<Self>(Self::VERSION, &self.0)
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        parse(fields).filter(|_| version == Self::VERSION).map(Self)
    }
}

/// Whether upkeep needs this name of an object's system metadata. It runs where there is no key.
fn is_for_upkeep(name: &str) -> bool {
    [OWN_POLICY, NULL_MARK, KEPT_ID_MARK, SEGMENT_PREFIX].contains(&name)
        || name.starts_with(TAG_PREFIX)
        || name.starts_with(S3_ACL)
}

impl<'a> SealedFields<'a> {
    pub fn of(wrapping: &'a Wrapping, (etag, kind): (Etag, &'a Kind), attributes: &'a Attributes) -> Self {
        let Attributes { content_type, headers, user, system, expires: _ } = attributes;
        Self {
            wrapping: Cow::Borrowed(wrapping),
            etag,
            kind: Cow::Borrowed(kind),
            content_type: content_type.into(),
            headers: Cow::Borrowed(headers),
            user: Cow::Borrowed(user),
            system: system.only(|name| !is_for_upkeep(name)),
        }
    }

    /// Completes attributes that were stored blanked.
    pub fn fill(self, attributes: &mut Attributes) -> (Wrapping, Etag, Kind) {
        attributes.content_type = self.content_type.into_owned();
        (attributes.headers, attributes.user) = (self.headers.into_owned(), self.user.into_owned());
        attributes.system.append(self.system);
        (self.wrapping.into_owned(), self.etag, self.kind.into_owned())
    }
}

impl Attributes {
    /// Without what an envelope holds.
    pub(crate) fn blanked(&self) -> Self {
        Self { expires: self.expires, system: self.system.only(is_for_upkeep), ..Self::default() }
    }
}

impl Kind {
    /// Without its ETags.
    pub(crate) fn blanked(&self) -> Self {
        let mut kind = self.clone();
        match &mut kind {
            Self::Plain | Self::DeleteMarker => {}
            Self::Manifest(whole) => whole.etag = BLANK_ETAG,
            Self::Multipart(assembly) => assembly.etag = BLANK_ETAG,
            Self::Symlink(link) => {
                link.pinned.iter_mut().for_each(|pinned| pinned.etag = BLANK_ETAG);
                link.manifest_etag = None;
            }
        }
        kind
    }
}
