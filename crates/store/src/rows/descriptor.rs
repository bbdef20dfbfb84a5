use std::borrow::Cow;

use apus_blobs::rows::{ContentId, Encoded, Row, parse};
use apus_catalog::{Epoch, Level};
use bytes::Bytes;

use super::{BLANK_ETAG, keys, v1, v2, v3};
use crate::model::{Body, ContainerId, Seal, full_name};
use crate::{
    AccountName, Attributes, Container, ContainerName, DamagedObject, Etag, KeptId, Kind, Lock, Object,
    ObjectName, PolicyId, Timestamp, Versioning,
};

/// What a record says of itself: enough for compaction to ask the catalog about it, and for salvage
/// to do without the catalog. It stays as written when the record moves.
#[derive(Clone, Debug)]
pub(crate) struct Descriptor<'a> {
    pub content: ContentId,
    /// Where the record's data lies in its content.
    pub offset: u64,
    /// An epoch that the catalog had reached before the record was written.
    pub epoch: Epoch,
    pub role: Role<'a>,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a descriptor lives only while it is encoded or examined")]
pub(crate) enum Role<'a> {
    /// More of the content follows, or might have.
    Chunk,
    /// The last record of an object, and for a small one the only record.
    Object(Publication<'a>),
    /// The content's publication was refused after its record was written, so salvage must skip it.
    Retraction,
    /// The last record of a snapshot of the catalog.
    Snapshot { size: u64, epoch: Epoch, taken: Timestamp },
    /// The last record of a copy of the key ring.
    Ring { size: u64 },
}

/// The object that an upload was about to become. Its commit may still have failed.
#[derive(Clone, Debug)]
pub(crate) struct Publication<'a> {
    pub account: AccountName,
    pub container: ContainerName,
    pub name: ObjectName,
    pub policy: PolicyId,
    pub versioning: Versioning,
    /// The object's `created` is this, or a little later if the name had a later one.
    pub written: Timestamp,
    pub size: u64,
    pub etag: Etag,
    pub kind: Cow<'a, Kind>,
    pub attributes: Cow<'a, Attributes>,
    /// The content whose bytes it shares.
    pub origin: Option<ContentId>,
    /// Set if its container has object lock.
    pub lock: Option<Lock>,
    /// Set if it is encrypted.
    pub envelope: Option<Cow<'a, Bytes>>,
    /// Set if it is no new write, but the object of this content, encrypted.
    pub replaces: Option<ContentId>,
}

impl Row for Descriptor<'_> {
    const NAME: &'static str = "a record's descriptor";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO, Level::TWO];

    fn encode(&self) -> Encoded {
        let &Self { content, offset, epoch, ref role } = self;
        let role = match *role {
            Role::Chunk => v1::Role::Chunk,
            Role::Ring { size } => {
                let role = v3::Role::Ring { size };
                return Encoded::new::<Self>(3, &v3::Descriptor { content, offset, epoch, role });
            }
            Role::Object(
                ref publication @ Publication { envelope: Some(ref envelope), origin, lock, replaces, .. },
            ) => {
                let (kind, attributes) = (publication.kind.blanked(), publication.attributes.blanked());
                let (kind, attributes) = (Cow::Owned(kind), Cow::Owned(attributes));
                let base = v1::Publication { etag: BLANK_ETAG, kind, attributes, ..publication.to_v1() };
                let role =
                    v3::Role::Object { base, origin, lock, envelope: Cow::Borrowed(envelope), replaces };
                return Encoded::new::<Self>(3, &v3::Descriptor { content, offset, epoch, role });
            }
            Role::Object(ref publication @ Publication { origin, lock, .. })
                if origin.is_some() || lock.is_some() =>
            {
                let base = publication.to_v1();
                return Encoded::new::<Self>(
                    2,
                    &v2::Descriptor { content, offset, epoch, base, origin, lock },
                );
            }
            Role::Object(ref publication) => v1::Role::Object(publication.to_v1()),
            Role::Retraction => v1::Role::Retraction,
            Role::Snapshot { size, epoch, taken } => v1::Role::Snapshot { size, epoch, taken },
        };
        Encoded::new::<Self>(1, &v1::Descriptor { content, offset, epoch, role })
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(Self::from_v1),
            2 => parse(fields).map(|v2::Descriptor { content, offset, epoch, base, origin, lock }| {
                let role = Role::Object(Publication { origin, lock, ..Publication::from_v1(base) });
                Self { content, offset, epoch, role }
            }),
            3 => parse(fields).map(|v3::Descriptor { content, offset, epoch, role }| {
                let role = match role {
                    v3::Role::Ring { size } => Role::Ring { size },
                    v3::Role::Object { base, origin, lock, envelope, replaces } => {
                        let envelope = Some(envelope);
                        Role::Object(Publication {
                            origin,
                            lock,
                            envelope,
                            replaces,
                            ..Publication::from_v1(base)
                        })
                    }
                };
                Self { content, offset, epoch, role }
            }),
            _ => None,
        }
    }
}

impl<'a> Descriptor<'a> {
    fn from_v1(v1::Descriptor { content, offset, epoch, role }: v1::Descriptor<'a>) -> Self {
        let role = match role {
            v1::Role::Chunk => Role::Chunk,
            v1::Role::Object(publication) => Role::Object(Publication::from_v1(publication)),
            v1::Role::Retraction => Role::Retraction,
            v1::Role::Snapshot { size, epoch, taken } => Role::Snapshot { size, epoch, taken },
        };
        Self { content, offset, epoch, role }
    }
}

impl<'a> Publication<'a> {
    /// The key of the object's current row.
    pub fn object_key(&self) -> Bytes {
        keys::object(ContainerId::of_key(&keys::container(&self.account, &self.container)), &self.name)
    }

    pub fn keeps_id(&self) -> bool {
        KeptId::of(&self.attributes, self.written).is_some()
    }

    pub fn makes_version(&self) -> bool {
        self.versioning == Versioning::Enabled
            || (self.versioning == Versioning::Suspended && self.keeps_id())
    }

    pub fn full_name(&self) -> DamagedObject {
        full_name(&self.account, &self.container, &self.name)
    }

    pub fn of(container: &Container, name: ObjectName, object: &'a Object) -> Self {
        Self {
            account: container.account.clone(),
            container: container.name.clone(),
            name,
            policy: container.policy,
            versioning: container.versioning,
            written: object.created,
            size: object.size,
            etag: object.etag,
            kind: Cow::Borrowed(&object.kind),
            attributes: Cow::Borrowed(&object.attributes),
            origin: object.origin,
            lock: container.has_lock().then_some(object.lock),
            envelope: object.seal.as_ref().map(|seal| Cow::Borrowed(&seal.envelope)),
            replaces: None,
        }
    }

    /// The object that it was to become, with no bytes yet.
    pub fn to_object(&self, content: ContentId) -> Object {
        Object {
            created: self.written,
            modified: self.written,
            versioned: self.makes_version(),
            size: self.size,
            etag: self.etag,
            content,
            body: Body::None,
            kind: self.kind.clone().into_owned(),
            attributes: self.attributes.clone().into_owned(),
            origin: self.origin,
            lock: self.lock.unwrap_or_default(),
            seal: self.envelope.as_deref().cloned().map(Seal::of),
            stored: Bytes::new(),
            key: Bytes::new(),
        }
    }

    fn to_v1(&self) -> v1::Publication<'_> {
        let Self {
            account,
            container,
            name,
            policy,
            versioning,
            written,
            size,
            etag,
            kind,
            attributes,
            origin: _,
            lock: _,
            envelope: _,
            replaces: _,
        } = self;
        v1::Publication {
            account: Cow::Borrowed(account),
            container: Cow::Borrowed(container),
            name: Cow::Borrowed(name),
            policy: *policy,
            versioning: *versioning,
            written: *written,
            size: *size,
            etag: *etag,
            kind: Cow::Borrowed(kind),
            attributes: Cow::Borrowed(attributes),
        }
    }

    fn from_v1(row: v1::Publication<'a>) -> Self {
        let v1::Publication {
            account,
            container,
            name,
            policy,
            versioning,
            written,
            size,
            etag,
            kind,
            attributes,
        } = row;
        let (account, container, name) = (account.into_owned(), container.into_owned(), name.into_owned());
        Self {
            account,
            container,
            name,
            policy,
            versioning,
            written,
            size,
            etag,
            kind,
            attributes,
            origin: None,
            lock: None,
            envelope: None,
            replaces: None,
        }
    }
}
