use std::sync::{Arc, LazyLock, OnceLock};

use apus_gateway::header::Headers;
use apus_gateway::{Caller, Context, Place};
use apus_iam::Action;
use apus_service::acl::bucket_owner;
use apus_service::links::is_usable_name;
use apus_service::{Operation, Permit, Requester, Service};
use apus_store::{ContainerName, Found, KeptId, ObjectName, Rule, Timestamp, VersionId};
use bytes::Bytes;
use http::header::HOST;
use http::{HeaderMap, HeaderName, Method, Uri};
use percent_encoding::utf8_percent_encode;
use quick_cache::sync::Cache;

use crate::address::{Address, RESERVED_IN_PATH, invalid_bucket_name};
use crate::error::{ACCESS_DENIED, METHOD_NOT_ALLOWED, NO_SUCH_BUCKET, Result, invalid_argument};
use crate::query::Query;
use crate::settings::Settings;
use crate::signature::{Keys, Proof};

const EXPECTED_OWNER: HeaderName = HeaderName::from_static("x-amz-expected-bucket-owner");

/// The account in which a reseller admin means a bucket's name.
const ACCOUNT: HeaderName = HeaderName::from_static("x-amz-apus-account");

/// An id that no version has.
pub static NO_VERSION: LazyLock<VersionId> = LazyLock::new(|| VersionId::At(Timestamp::from_ticks(u64::MAX)));

/// What every call shares.
pub struct Shared {
    pub settings: Settings,
    pub service: Service,
    pub keys: Keys,
    /// Lifecycle rules with their IDs, by the digest of their document.
    pub lifecycles: Cache<Bytes, Arc<[(String, Rule)]>>,
}

/// One client request without its body.
pub struct Call<'a> {
    pub shared: &'a Shared,
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub address: Address,
    pub query: Query,
    pub proof: Proof,
    /// Its caller has moved to `requester`.
    pub context: Context,
    pub requester: Requester,
    /// Whoever a form turned out to be from.
    pub form_caller: OnceLock<Caller>,
}

impl Shared {
    /// The bucket that a name means in the account `home`, or to a caller without one.
    pub async fn find(
        &self,
        home: Option<&str>,
        names: (&ContainerName, Option<&ObjectName>),
    ) -> Result<Option<Found>> {
        Ok(self.service.find_bucket(home, names, self.settings.global_bucket_names).await?)
    }
}

impl Call<'_> {
    pub fn service(&self) -> &Service {
        &self.shared.service
    }

    /// The same caller's call for `key` in the same bucket, with no query.
    pub fn for_key(&self, key: ObjectName, method: Method, headers: HeaderMap) -> Self {
        Self {
            shared: self.shared,
            method,
            uri: self.uri.clone(),
            headers,
            address: Address { key: Some(key), ..self.address.clone() },
            query: Query::parse(""),
            proof: Proof::Simple,
            context: self.context.clone(),
            requester: self.requester.clone(),
            form_caller: OnceLock::new(),
        }
    }

    pub fn bucket(&self) -> Result<&ContainerName> {
        Ok(self.address.bucket.as_ref().ok_or(METHOD_NOT_ALLOWED)?)
    }

    pub fn key(&self) -> Result<&ObjectName> {
        Ok(self.address.key.as_ref().ok_or(METHOD_NOT_ALLOWED)?)
    }

    pub async fn version(&self) -> Result<Option<VersionId>> {
        let Some(text) = self.query.get("versionId") else { return Ok(None) };
        Ok(Some(Box::pin(self.version_at((self.bucket()?, self.key()?), text)).await?))
    }

    /// What an id means at a key. Another store's is looked up, and is [`NO_VERSION`] if no version has it.
    pub async fn version_at(
        &self,
        (bucket, key): (&ContainerName, &ObjectName),
        text: &str,
    ) -> Result<VersionId> {
        if !KeptId::is_foreign(text) {
            return version_id(text);
        }
        let found = self.find((bucket, Some(key))).await?;
        Ok(self.service().time_of_foreign(&found, key, text).await?.map_or(*NO_VERSION, VersionId::At))
    }

    /// The account in which the caller names buckets.
    pub fn home(&self) -> Option<&str> {
        let stated = self.requester.is_reseller_admin().then(|| self.headers.text(ACCOUNT)).flatten();
        stated.or(self.requester.identity().map(|caller| &*caller.home))
    }

    /// A bucket that exists, and what has the key in it.
    pub async fn find(&self, names: (&ContainerName, Option<&ObjectName>)) -> Result<Found> {
        let found = self.shared.find(self.home(), names).await?;
        found.ok_or_else(|| match self.requester.identity() {
            // A private bucket and a missing one look the same from outside, unless every name is public.
            None if !self.shared.settings.global_bucket_names => ACCESS_DENIED.into(),
            _ if is_usable_name(names.0) => NO_SUCH_BUCKET.with("BucketName", names.0),
            _ => invalid_bucket_name(names.0),
        })
    }

    /// Authorizes the call at its own bucket or key.
    pub async fn admit(&self, operation: Operation) -> Result<Permit> {
        self.admit_at(operation, (self.bucket()?, self.address.key.as_ref(), None), EXPECTED_OWNER).await
    }

    pub async fn admit_reading(&self, setting: Action) -> Result<Permit> {
        self.admit(Operation::GetBucketSetting(setting)).await
    }

    pub async fn admit_setting(&self, setting: Action) -> Result<Permit> {
        self.admit(Operation::PutBucketSetting(setting)).await
    }

    /// Authorizes the call at a key in its own bucket, or at one version of that.
    pub async fn admit_version(
        &self,
        operation: Operation,
        key: &ObjectName,
        version: Option<VersionId>,
    ) -> Result<Permit> {
        self.admit_at(operation, (self.bucket()?, Some(key), version), EXPECTED_OWNER).await
    }

    /// The header `expectation` may name the owner that the bucket must have.
    pub async fn admit_at(
        &self,
        operation: Operation,
        (bucket, key, version): (&ContainerName, Option<&ObjectName>, Option<VersionId>),
        expectation: HeaderName,
    ) -> Result<Permit> {
        let found = self.find((bucket, key)).await?;
        // Through a link, the bucket has another name than the call gives it.
        let container = found.container.as_ref().ok_or(NO_SUCH_BUCKET)?;
        let (account, name) = (container.account.clone(), container.name.clone());
        let place = Place { account: &account, container: Some(&name), object: key };
        let permit =
            self.service().authorize((&self.requester, self), operation, (place, version), found).await?;
        match self.headers.get(expectation) {
            Some(owner) if owner != bucket_owner(permit.container()?) => {
                Err(ACCESS_DENIED.saying("The bucket has another owner than was expected."))
            }
            _ => Ok(permit),
        }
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
