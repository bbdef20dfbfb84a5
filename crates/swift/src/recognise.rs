//! Telling Swift's requests from another API's on the same port.

use apus_gateway::Request;
use http::header::HOST;

use crate::header::Headers;
use crate::{Swift, domain_remap};

const ROOTS: [&str; 6] = ["v1", "v1.0", "auth", "info", "healthcheck", "crossdomain.xml"];

impl Swift {
    /// Whether a request has one of this API's paths, tokens or domains.
    pub fn recognises(&self, request: &Request) -> bool {
        let (root, headers) = (request.uri().path().split('/').nth(1), request.headers());
        let is_remapped = |host| {
            let root = domain_remap::root(host, &self.0.settings.storage_domains, self.0.auth.resellers());
            !matches!(root, Ok(None))
        };
        root.is_some_and(|root| ROOTS.contains(&root))
            || headers.contains_key("x-auth-token")
            || headers.contains_key("x-storage-token")
            || headers.text(HOST).is_some_and(is_remapped)
    }
}
