use anyhow::{Context, ensure};
use apus_client::sign_in::Credentials;
use apus_client::sigv4::Signer;
use apus_client::{Pool, Site, Trust, Url, s3};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{Answer, Content, Failure, Headers, Result, patiently};

/// Bounds an answer that is read whole: a page of a listing, or a manifest.
const DOCUMENT_BYTES_MAX: usize = 64 << 20;

/// How to reach the source or the destination.
pub struct Side {
    pub credentials: Credentials,
    /// In place of the storage URL that signing in gives, such as `http://host:8080/v1`.
    pub endpoint: Option<Url>,
}

pub struct Service {
    /// `source` or `destination`.
    name: &'static str,
    pool: Pool,
    /// The path that accounts lie under, such as `/v1`.
    root: String,
    /// The account of the user who signed in.
    pub home: Option<String>,
    credentials: Credentials,
    trust: Trust,
    token: Mutex<String>,
}

impl Service {
    pub async fn open(side: Side, name: &'static str, trust: &Trust) -> anyhow::Result<Self> {
        let session = side.credentials.sign_in(trust).await.with_context(|| format!("the {name}"))?;
        let own = session.storage_url.as_ref().and_then(|url| split(url.base_path()));
        let home =
            own.and_then(|(_, account)| percent_decode_str(account?).decode_utf8().ok()).map(Into::into);
        let url = side.endpoint.as_ref().or(session.storage_url.as_ref()).with_context(|| {
            format!("Keystone lists no object store for the {name}; give its endpoint, such as http://host:8080/v1")
        })?;
        let root = match split(url.base_path()) {
            Some((root, _)) => root.to_owned(),
            None => format!("{}/v1", url.base_path()),
        };
        let pool = Pool::new(Site::resolve(url, trust).await?, name);
        let token = Mutex::new(session.token);
        Ok(Self { name, pool, root, home, credentials: side.credentials, trust: trust.clone(), token })
    }

    pub fn check_apart_from(&self, source: &Source) -> anyhow::Result<()> {
        let address = self.pool.site.url.authority();
        ensure!(
            (address, &self.root) != (source.0.pool.site.url.authority(), &source.0.root),
            "the source and the destination are both at {address}; name the other with --to-endpoint or --from-endpoint"
        );
        Ok(())
    }

    /// The same user at the same Apus's S3 API. Keystone's users need other credentials there.
    pub fn s3(&self) -> Option<s3::Client> {
        let Credentials::V1 { user, key, .. } = &self.credentials else { return None };
        let scheme = if self.pool.site.url.is_secure() { "https" } else { "http" };
        let url = format!("{scheme}://{}", self.pool.site.url.authority()).parse().ok()?;
        let signer = Signer::new(user.clone(), key.clone(), "us-east-1".into());
        Some(s3::Client::new(Site::new(&url, &self.trust).ok()?, signer, self.name))
    }

    /// What `/info` says, which is nothing if the service doesn't have it.
    pub async fn info(&self) -> Result<Value> {
        let target = &format!("{}/info", self.root.rsplit_once('/').map_or("", |(parent, _)| parent));
        patiently(|| async {
            let mut answer = self.pool.send("GET", target, &Headers::default(), Content::None).await?;
            if answer.status >= 500 {
                return Err(Failure::of(self.name, answer).await);
            }
            Ok(serde_json::from_slice(&answer.bytes(DOCUMENT_BYTES_MAX).await?).unwrap_or_default())
        })
        .await
    }

    /// Sends one request for a quoted `path` below the root. A status of 400 or more is a failure.
    pub async fn send(
        &self,
        method: &str,
        path: &str,
        headers: &Headers,
        content: Content<'_>,
    ) -> Result<Answer> {
        let (mut headers, token) = (headers.clone(), self.token.lock().await.clone());
        headers.set("x-auth-token", &token);
        headers.set("user-agent", "apus-import");
        let answer = self.pool.send(method, &format!("{}/{path}", self.root), &headers, content).await?;
        if answer.status == 401 {
            let mut current = self.token.lock().await;
            if *current == token {
                let session = self.credentials.sign_in(&self.trust).await;
                *current = session.map_err(|error| Failure::Other(format!("{error:#}")))?.token;
            }
        }
        // A POST to a symlink changes it, and then points to its target.
        let is_success = answer.status < 300 || (method, answer.status) == ("POST", 307);
        if is_success { Ok(answer) } else { Err(Failure::of(self.name, answer).await) }
    }

    /// A request without a body, repeated if need be.
    pub async fn change(&self, method: &str, path: &str, headers: &Headers) -> Result<()> {
        patiently(|| async { self.send(method, path, headers, Content::Bytes(b"")).await.map(drop) }).await
    }

    pub async fn head(&self, path: &str) -> Result<Headers> {
        patiently(|| async { Ok(self.send("HEAD", path, &newest(), Content::None).await?.headers.clone()) })
            .await
    }

    pub async fn document(&self, path: &str) -> Result<Vec<u8>> {
        let read = || async {
            Ok(self.send("GET", path, &newest(), Content::None).await?.bytes(DOCUMENT_BYTES_MAX).await?)
        };
        patiently(read).await
    }
}

/// A service that can only be read.
pub struct Source(Service);

impl Source {
    pub fn new(service: Service) -> Self {
        Self(service)
    }

    pub fn s3(&self) -> Option<s3::Client> {
        self.0.s3()
    }

    pub fn home(&self) -> Option<&str> {
        self.0.home.as_deref()
    }

    pub async fn head(&self, path: &str) -> Result<Headers> {
        self.0.head(path).await
    }

    pub async fn document(&self, path: &str) -> Result<Vec<u8>> {
        self.0.document(path).await
    }

    pub async fn info(&self) -> Result<Value> {
        self.0.info().await
    }

    pub async fn get(&self, path: &str) -> Result<Answer> {
        self.0.send("GET", path, &newest(), Content::None).await
    }
}

/// Without this, Swift answers from whichever replica is first, and that may be stale.
fn newest() -> Headers {
    let mut headers = Headers::default();
    headers.set("x-newest", "true");
    headers
}

/// A storage URL's path up to its version, and the account after that.
fn split(path: &str) -> Option<(&str, Option<&str>)> {
    let is_root = |path: &str| path.ends_with("/v1") || path.ends_with("/v1.0");
    let (root, account) = path.rsplit_once('/')?;
    if is_root(root) { Some((root, Some(account))) } else { is_root(path).then_some((path, None)) }
}
