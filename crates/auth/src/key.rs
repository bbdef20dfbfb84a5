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
