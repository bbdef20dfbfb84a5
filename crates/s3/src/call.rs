use apus_gateway::Context;
use apus_gateway::header::Headers;
use apus_store::{ContainerName, ObjectName, Store, VersionId};
use http::header::HOST;
use http::{HeaderMap, Method, Uri};
use percent_encoding::utf8_percent_encode;

use crate::address::{Address, RESERVED_IN_PATH};
use crate::api::Shared;
use crate::error::{METHOD_NOT_ALLOWED, Result, invalid_argument};
use crate::query::Query;
use crate::signature::Proof;

/// One client request without its body.
pub struct Call<'a> {
    pub shared: &'a std::sync::Arc<Shared>,
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub address: Address,
    pub query: Query,
    pub proof: Proof,
    pub context: Context,
}

impl Call<'_> {
    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    pub fn bucket(&self) -> Result<&ContainerName> {
        Ok(self.address.bucket.as_ref().ok_or(METHOD_NOT_ALLOWED)?)
    }

    pub fn key(&self) -> Result<&ObjectName> {
        Ok(self.address.key.as_ref().ok_or(METHOD_NOT_ALLOWED)?)
    }

    pub fn version(&self) -> Result<Option<VersionId>> {
        self.query.get("versionId").map(version_id).transpose()
    }

    /// The URL of an object in the call's bucket, by the way that the client reached the server.
    pub fn location(&self, key: &str) -> Result<String> {
        let scheme = if self.context.secure { "https" } else { "http" };
        let host = self.headers.text(HOST).map_or_else(|| self.context.server.to_string(), String::from);
        let path =
            if self.address.is_bucket_in_host { key.to_owned() } else { format!("{}/{key}", self.bucket()?) };
        Ok(format!("{scheme}://{host}/{}", utf8_percent_encode(&path, RESERVED_IN_PATH)))
    }
}

pub fn version_id(text: &str) -> Result<VersionId> {
    text.parse().map_err(|_| invalid_argument("versionId", text, "Invalid version id specified"))
}
