//! What answers say of the day on which an object or an upload will go.

use std::sync::Arc;

use apus_gateway::header;
use apus_store::{Container, Object, Rule, Timestamp, Upload};
use http::HeaderMap;
use percent_encoding::utf8_percent_encode;

use super::lifecycle::named_rules;
use crate::address::RESERVED;
use crate::call::Call;
use crate::error::Result;

/// Stands for `X-Delete-At`, as in Swift.
const OWN_EXPIRY: &str = "swift-object-expiration";

/// A bucket's lifecycle rules, each with its ID.
#[derive(Default)]
pub struct Schedule(Option<Arc<[(String, Rule)]>>);

impl Schedule {
    /// It reads nothing if the bucket has no rules, or those that it has were read before.
    pub async fn of(call: &Call<'_>, container: &Container) -> Result<Self> {
        let Some(digest) = container.lifecycle_digest() else { return Ok(Self::default()) };
        if let Some(rules) = call.shared.lifecycles.get(digest) {
            return Ok(Self(Some(rules)));
        }
        let Some(lifecycle) = Box::pin(call.service().lifecycle_in_force(container)).await? else {
            return Ok(Self::default());
        };
        // The rules may have changed since the container was read.
        let (digest, rules) = (lifecycle.digest(), Arc::from(named_rules(lifecycle)));
        call.shared.lifecycles.insert(digest, Arc::clone(&rules));
        Ok(Self(Some(rules)))
    }

    /// Adds `x-amz-expiration`, if the object has an end.
    pub fn show_expiry(&self, key: &str, object: &Object, headers: &mut HeaderMap) {
        let own = object.attributes.expires.map(|seconds| (seconds, OWN_EXPIRY));
        if let Some((seconds, id)) =
            self.soonest(|rule| rule.expiry(key, object)).into_iter().chain(own).min()
        {
            let (date, id) = (header::date(seconds), utf8_percent_encode(id, RESERVED).to_string());
            let text = [b"expiry-date=\"", date.as_bytes(), b"\", rule-id=\"", id.as_bytes(), b"\""];
            headers.insert("x-amz-expiration", header::value(text.concat()));
        }
    }

    /// Adds `x-amz-abort-date`, if a rule is to abort the upload.
    pub fn show_abort(&self, key: &str, upload: &Upload, headers: &mut HeaderMap) {
        if let Some((seconds, id)) = self.soonest(|rule| rule.abort_time(key, upload.begun)) {
            headers.insert("x-amz-abort-date", header::date(seconds));
            headers.insert("x-amz-abort-rule-id", header::value(id));
        }
    }

    fn soonest(&self, end: impl Fn(&Rule) -> Option<Timestamp>) -> Option<(u64, &str)> {
        self.0.as_ref()?.iter().filter_map(|(id, rule)| Some((end(rule)?.seconds(), id.as_str()))).min()
    }
}
