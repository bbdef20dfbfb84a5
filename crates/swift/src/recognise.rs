//! Telling Swift's requests from another API's on the same port.

use apus_gateway::Request;

use crate::api::Swift;

const ROOTS: [&str; 6] = ["v1", "v1.0", "auth", "info", "healthcheck", "crossdomain.xml"];

impl Swift {
    /// Whether a request has one of this API's paths, tokens or domains.
    pub fn recognises(&self, request: &Request) -> bool {
        let (root, headers) = (request.uri().path().split('/').nth(1), request.headers());
        root.is_some_and(|root| ROOTS.contains(&root))
            || headers.contains_key("x-auth-token")
            || headers.contains_key("x-storage-token")
            || !matches!(self.0.domain_root(headers), Ok(None))
    }
}
