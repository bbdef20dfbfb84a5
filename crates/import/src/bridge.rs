//! Between two Apus stores, what Swift's API doesn't show goes over S3's: parts, tags, ACLs, locks and rules.

use std::sync::Arc;

use apus_client::s3::Client;
use percent_encoding::percent_decode_str;

use crate::remote::{Headers, Result, insistently};
use crate::s3::{Bucket, Options, Order, count_of_parts};
use crate::tally::Tally;
use crate::time::Time;

/// An object with any of these in S3 has more than Swift's API would carry.
const OF_S3: [&str; 7] = [
    "x-amz-checksum-",
    "x-amz-object-lock-",
    "x-amz-server-side-encryption",
    "x-amz-storage-class",
    "x-amz-tagging-count",
    "x-amz-website-redirect-location",
    GRANTEES,
];
const GRANTEES: &str = "x-object-s3-grantees";

pub struct Bridge {
    pub clients: [Client; 2],
    /// Who writes at the destination.
    pub user: String,
    pub options: Options,
    pub tally: Arc<Tally>,
}

/// One name on both sides.
pub struct Crossing {
    bucket: Bucket,
    key: String,
    version: Option<String>,
}

impl Bridge {
    /// `path` is quoted, and names an account and a container.
    pub fn bucket(&self, path: &str) -> Bucket {
        let (account, container) = path.split_once('/').unwrap_or_default();
        let clients =
            self.clients.clone().map(|client| client.with_header("x-amz-apus-account", &unquote(account)));
        Bucket::new(
            clients,
            [unquote(container), path.into(), self.user.clone()],
            self.options,
            self.tally.clone(),
        )
    }

    /// For the version at `path`, or its current object.
    pub fn crossing(&self, path: &str, version: Option<Time>) -> Crossing {
        let end = path.match_indices('/').nth(1).map_or(path.len(), |(index, _)| index);
        let key = unquote(path.get(end + 1..).unwrap_or_default());
        Crossing { bucket: self.bucket(&path[..end]), key, version: version.map(|id| id.to_string()) }
    }
}

impl Crossing {
    /// Copies it with this time, if it has more than Swift's API would carry, and gives its size. `stored` are its
    /// headers in that API.
    pub async fn copy(&self, stored: &Headers, time: Time) -> Result<Option<u64>> {
        let Some(mut found) = self.own_head(&self.bucket.source, stored).await? else { return Ok(None) };
        found.0.extend(stored.only(&[GRANTEES]).0);
        let is_large = count_of_parts(found.text("etag").unwrap_or_default().trim_matches('"')).is_some();
        let id = found.text("x-amz-version-id").unwrap_or("null");
        let has_foreign_id = id != "null" && Some(id) != self.version.as_deref();
        if !is_large && !has_foreign_id && found.only(&OF_S3).0.is_empty() {
            return Ok(None);
        }
        // Swift's API knows an old null version by its time, and so must find it there.
        let id = Some(id).filter(|_| has_foreign_id || self.version.is_none());
        let (version, more) = (self.version.as_deref(), stored.only(&["x-delete-at"]));
        self.bucket.copy(&Order { key: &self.key, version, time, id, is_large, more }).await
    }

    /// Gives what the destination has already the source's tags, ACL and lock.
    pub async fn amend(&self, stored: &Headers) -> Result<()> {
        let (Bucket { source, destination, .. }, at) =
            (&self.bucket, self.bucket.at(&self.key, self.version.as_deref()));
        let heads = self.own_head(source, stored).await?.zip(self.own_head(destination, stored).await?);
        self.bucket
            .match_extras([at; 2], heads.as_ref().map(|(found, present)| [found, present]))
            .await
            .map(drop)
    }

    /// `None` for a link or a manifest, through which S3 shows other objects.
    async fn own_head(&self, side: &Client, stored: &Headers) -> Result<Option<Headers>> {
        if is_indirect(stored) {
            return Ok(None);
        }
        let (at, mut asked) = (self.bucket.at(&self.key, self.version.as_deref()), Headers::default());
        asked.set("x-amz-checksum-mode", "ENABLED");
        match insistently(|| side.send("HEAD", (at, &[]), asked.clone(), apus_client::Content::None)).await {
            Err(failure) if matches!(failure.status(), Some(404 | 409)) => Ok(None),
            answer => Ok(Some(answer?.headers.clone())
                .filter(|it| it.text("etag").is_none_or(|it| !it.contains("-N")))),
        }
    }
}

pub fn is_indirect(stored: &Headers) -> bool {
    !stored.only(&["x-symlink-target", "x-object-manifest"]).0.is_empty()
}

fn unquote(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
