//! Paths as WSGI filters are to see them.

use apus_gateway::Request;
use http::header::HOST;

use crate::api::Swift;
use crate::header::{self, Headers};
use crate::path::{self, Target};

impl Swift {
    /// The one spelling of a request's path: decoded, from `/v1`, and with any storage domain resolved.
    /// `None` if the API will refuse the path.
    pub fn canonical_path(&self, request: &Request) -> Option<String> {
        let root = self.0.domain_root(request.headers()).ok()?.unwrap_or_default();
        let path = root + &path::decode(request.uri().path().as_bytes()).ok()?;
        let Ok(target) = Target::parse(&path) else { return Some(path) };
        let place = target.place();
        let names = [Some(&**place.account), place.container.map(|it| &**it), place.object.map(|it| &**it)];
        Some(names.into_iter().flatten().fold("/v1".to_owned(), |path, name| path + "/" + name))
    }

    /// Moves an account and a container from the host's name into the path, as Swift does before its filters.
    pub fn spell_out_domain(&self, request: &mut Request) {
        let Ok(Some(root)) = self.0.domain_root(request.headers()) else { return };
        let target = path::quote(&root) + request.uri().path_and_query().map_or("", |sent| sent.as_str());
        let labels = root.matches('/').count() - 1;
        let host = request.headers().text(HOST).and_then(|host| host.splitn(labels + 1, '.').last());
        if let (Ok(uri), Some(host)) = (target.parse(), host.map(header::value)) {
            *request.uri_mut() = uri;
            request.headers_mut().insert(HOST, host);
        }
    }
}
