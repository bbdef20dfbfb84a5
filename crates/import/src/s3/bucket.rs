//! One bucket on both sides.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use apus_client::s3::{At, Client, Node};

use crate::remote::{Content, Failure, Headers, Result, insistently, quote};
use crate::tally::Tally;

/// What the source is, where that changes what its answers mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Apus,
    Minio,
    Other,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Also removes from the destination what the source doesn't have.
    pub deletes: bool,
    pub is_dry: bool,
    /// Goes by the listings alone, which show no change of tags, an ACL or a lock.
    pub is_quick: bool,
    /// Reads every version on both sides.
    pub verifies: bool,
}

pub struct Bucket {
    pub source: Client,
    pub destination: Client,
    pub name: String,
    /// What the summary calls it, quoted.
    pub path: String,
    /// Who writes at the destination, as `ACCOUNT:USER`.
    pub user: String,
    pub kind: Kind,
    pub has_acls: bool,
    pub options: Options,
    pub tally: Arc<Tally>,
    has_failed: AtomicBool,
}

impl Bucket {
    /// The source counts as an Apus until it is surveyed.
    pub fn new(
        [source, destination]: [Client; 2],
        [name, path, user]: [String; 3],
        options: Options,
        tally: Arc<Tally>,
    ) -> Self {
        let (kind, has_acls, has_failed) = (Kind::Apus, true, AtomicBool::default());
        Self { source, destination, name, path, user, kind, has_acls, options, tally, has_failed }
    }

    pub fn at<'a>(&'a self, key: &'a str, version: Option<&'a str>) -> At<'a> {
        At { bucket: &self.name, key, version }
    }

    pub fn path_of(&self, key: &str) -> String {
        if key.is_empty() { self.path.clone() } else { format!("{}/{}", self.path, quote(key)) }
    }

    /// An empty key stands for the bucket.
    pub fn fail(&self, key: &str, what: impl Display) {
        self.has_failed.store(true, Relaxed);
        self.tally.fail(&self.path_of(key), &what);
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    pub fn note(&self, key: &str, what: impl Display) {
        self.tally.note(&self.path_of(key), what);
    }

    /// For what may hold of every object.
    pub fn note_once(&self, what: String) {
        if self.tally.said.lock().insert((self.path.clone(), what.clone())) {
            self.note("", what);
        }
    }

    pub fn has_noted(&self, what: &str) -> bool {
        self.tally.said.lock().contains(&(self.path.clone(), what.into()))
    }

    /// A setting's document. `None` if it isn't set, or the store lacks the feature.
    pub async fn raw_setting(&self, side: &Client, name: &str) -> Result<Option<Vec<u8>>> {
        match insistently(|| side.setting(At::bucket(&self.name), name)).await {
            Err(failure) if matches!(failure.status(), Some(405 | 501)) => Ok(None),
            Err(failure) if self.options.is_dry && failure.code() == "NoSuchBucket" => Ok(None),
            document => document,
        }
    }

    pub async fn setting(&self, side: &Client, name: &str) -> Result<Option<Node>> {
        let Some(document) = self.raw_setting(side, name).await? else { return Ok(None) };
        let root = Node::parse(&document).ok_or_else(|| Failure::Other(format!("?{name} isn't XML")))?;
        // A store that doesn't know the name answers with a listing.
        Ok(Some(root).filter(|root| root.name != "ListBucketResult"))
    }

    pub async fn put_setting(&self, name: &str, document: &str) -> Result<()> {
        if self.options.is_dry {
            return Ok(());
        }
        insistently(|| self.destination.put_setting(At::bucket(&self.name), name, document.as_bytes())).await
    }
}

/// Unlike [`Client::head`], it tells a delete marker, with 405, from nothing.
pub async fn head(side: &Client, at: At<'_>, query: &[(&str, &str)]) -> Result<Headers> {
    Ok(insistently(|| side.send("HEAD", (at, query), Headers::default(), Content::None))
        .await?
        .headers
        .clone())
}

pub fn etag_in(headers: &Headers) -> &str {
    headers.text("etag").unwrap_or_default().trim_matches('"')
}

pub fn length_in(headers: &Headers) -> Option<u64> {
    headers.text("content-length")?.parse().ok()
}

/// Under a key service or a customer's key, an ETag is no digest of the bytes.
pub fn has_opaque_etag(headers: &Headers) -> bool {
    headers.text("x-amz-server-side-encryption").is_some_and(|kind| kind != "AES256")
}
