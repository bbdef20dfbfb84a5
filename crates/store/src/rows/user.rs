use apus_blobs::rows::{Encoded, Row, parse};
use apus_catalog::Level;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::v1;
use crate::model::{AccessKey, Profile};
use crate::{StoredUser, Timestamp};

pub(crate) struct UserRow(pub StoredUser, pub Profile);

/// The time of what its key names.
#[derive(Serialize, Deserialize)]
pub(crate) struct UserMark(pub Timestamp);

#[derive(Serialize, Deserialize)]
pub(crate) struct DirectoryJournal {
    /// The row of the revision that the last change made.
    pub leads_to: Bytes,
    /// The keys that changed, the oldest first, each with the revision that was changed.
    pub changes: Vec<(Bytes, Bytes)>,
}

impl Row for UserRow {
    const NAME: &'static str = "a user's row";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO];

    fn encode(&self) -> Encoded {
        let Self(StoredUser { name, key, groups, key_set }, profile) = self;
        let user = v1::User { name: name.into(), key: key.into(), groups: groups.into(), key_set: *key_set };
        if *profile == Profile::default() {
            Encoded::new::<Self>(1, &user)
        } else {
            Encoded::new::<Self>(2, &(user, profile))
        }
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        let (v1::User { name, key, groups, key_set }, profile) = match version {
            1 => (parse(fields)?, Profile::default()),
            2 => parse(fields)?,
            _ => return None,
        };
        let (name, key, groups) = (name.into_owned(), key.into_owned(), groups.into_owned());
        Some(Self(StoredUser { name, key, groups, key_set }, profile))
    }
}

apus_blobs::first_version_rows! {
    at TWO;
    AccessKey: "an access key's row",
    DirectoryJournal: "the journal of users",
    UserMark: "a note about a user, a key or an account",
}
