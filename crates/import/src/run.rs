//! What every part of an import needs to know.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::bridge::Bridge;
use crate::remote::{Headers, Service, Source};
use crate::tally::Tally;

pub(crate) struct Run {
    pub source: Source,
    pub destination: Service,
    /// Only Apus takes times, version ids and stored manifests from a client.
    pub is_to_apus: bool,
    pub is_from_apus: bool,
    pub deletes: bool,
    pub ignores_counts: bool,
    pub is_dry: bool,
    pub tally: Arc<Tally>,
    /// Set between two Apus stores whose S3 APIs it can use.
    pub bridge: Option<Bridge>,
    /// The containers whose settings are yet to cross it.
    pub unbridged: Mutex<Vec<String>>,
    pub finishes: Mutex<Vec<Finish>>,
    pub destination_info: Value,
}

impl Run {
    /// The destination's own name for a policy.
    pub fn policy_named(&self, name: &str) -> Option<&str> {
        self.destination_info["swift"]["policies"].as_array()?.iter().find_map(|policy| {
            let own = policy["name"].as_str()?;
            let mut names = policy["aliases"].as_str().unwrap_or_default().split(',').chain([own]);
            names.any(|known| known.trim().eq_ignore_ascii_case(name)).then_some(own)
        })
    }
}

/// What is left to do to a container once its objects are in.
pub struct Finish {
    pub path: String,
    pub headers: Headers,
}
