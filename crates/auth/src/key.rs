use std::fmt;

use serde::{Deserialize, Serialize};

/// A user's secret, which `Debug` leaves out.
#[derive(Clone, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Key(String);

impl Key {
    pub fn new(secret: impl Into<String>) -> Self {
        Self(secret.into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Key(..)")
    }
}

/// An access key's id, in the shape that tools expect of Amazon's. It is no secret.
pub fn random_id(start: &str) -> String {
    let letter = || char::from(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"[fastrand::usize(..32)]);
    start.chars().chain(std::iter::repeat_with(letter)).take(20).collect()
}
