//! Telling what a key names, for work that walks the whole catalog.

use apus_volume::VolumeId;

use super::keys;
use crate::model::ContainerId;
use crate::{AccountName, ContainerName, ObjectName, Result, UploadId};

pub(crate) enum Key {
    Container(AccountName, ContainerName),
    Volume(VolumeId),
    /// A chunk's row, or an extent.
    Chunks,
    Object(ContainerId, ObjectName),
    Version(ContainerId, ObjectName),
    Upload(ContainerId, UploadId),
    UploadUsage(UploadId),
    VolumeLength(VolumeId),
    /// The counter of a volume, a container or an account.
    Usage,
    Other,
}

impl Key {
    /// Accounts, public names, containers, the store's own rows with its users, lifecycles and reapings.
    pub const CONTROL_KINDS: [u8; 6] = *b"abcilr";

    /// Whether a control snapshot keeps the row.
    pub fn is_control(key: &[u8]) -> bool {
        key.first().is_some_and(|kind| Self::CONTROL_KINDS.contains(kind)) && Self::is_worth_saving(key)
    }

    pub fn parse(key: &[u8]) -> Result<Self> {
        let named = |variant: fn(ContainerId, ObjectName) -> Self| {
            let start = 1 + size_of::<ContainerId>();
            let name = ObjectName::new(keys::name_in(key, start)?)?;
            Ok(variant(ContainerId(keys::last_id(&key[..start])?), name))
        };
        match key.first() {
            Some(b'c') => keys::container_names(key).map(|(account, name)| Self::Container(account, name)),
            Some(b'f') => keys::last_id(key).map(|id| Self::Volume(VolumeId(id))),
            Some(b'k') => Ok(Self::Chunks),
            Some(b'o') => named(Self::Object),
            Some(b'v') => named(Self::Version),
            Some(b'L') => keys::last_id(key).map(|id| Self::VolumeLength(VolumeId(id))),
            Some(b'u') => {
                let container = key.get(..=size_of::<ContainerId>()).unwrap_or_default();
                Ok(Self::Upload(ContainerId(keys::last_id(container)?), UploadId(keys::last_id(key)?)))
            }
            Some(b'P') => keys::last_id(key).map(|id| Self::UploadUsage(UploadId(id))),
            Some(b'F' | b'C' | b'A' | b'U' | b'V') => Ok(Self::Usage),
            _ => Ok(Self::Other),
        }
    }

    /// Whether a snapshot keeps the row. Salvage works out chunks, contents, references, parts and expiries from the
    /// records, drops unfinished uploads, and can't trust what heartbeats and upkeep once noted.
    pub fn is_worth_saving(key: &[u8]) -> bool {
        key.first().is_some_and(|kind| !b"ghjknpquwx".contains(kind))
            && !key.starts_with(b"mc")
            && key != keys::snapshot()
            && key != keys::control()
    }
}
