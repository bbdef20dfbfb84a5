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
