use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// The store gives no meaning to a user's fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredUser {
    pub name: String,
    /// Kept as it is, because checking an S3 signature takes the key itself.
    pub key: String,
    pub groups: Vec<String>,
    pub key_set: Timestamp,
}

/// What a user has beyond the first release's fields. It is frozen, as a part of version 2 of the row.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub created: Option<Timestamp>,
    pub is_disabled: bool,
    /// Each one's name and text.
    pub policies: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
}

/// It is frozen, as version 1 of its row.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AccessKey {
    pub user: String,
    pub secret: String,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
    pub is_disabled: bool,
    /// An account and a container in it.
    pub bucket: Option<(String, String)>,
    pub prefix: String,
    pub is_read_only: bool,
    pub policy: Option<String>,
}
