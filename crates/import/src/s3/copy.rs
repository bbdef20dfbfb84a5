//! Copying one version. All that it has arrives in one write, so a kill leaves it whole or absent.

use apus_client::s3::{announce_md5, keep_version};

use super::bucket::{Bucket, etag_in, has_opaque_etag, length_in};
use super::parts::{PART_BYTES_MAX, count_of_parts};
use super::verify::METADATA;
use crate::remote::{Content, Failure, Headers, Result, patiently};
use crate::time::Time;

const CLASS: &str = "x-amz-storage-class";
const ENCRYPTION: &str = "x-amz-server-side-encryption";
const UNSEALED: &str = "it has objects that are encrypted at the source, and not at the destination";
const CHECKSUMS: [&str; 5] = ["crc32", "crc32c", "crc64nvme", "sha1", "sha256"];

pub struct Order<'a> {
    pub key: &'a str,
    /// What to ask the source for.
    pub version: Option<&'a str>,
    /// What the destination is to keep.
    pub time: Time,
    pub id: Option<&'a str>,
    /// Whether it is expected to go in parts.
    pub is_large: bool,
    pub more: Headers,
}

impl Bucket {
    /// Gives its size, or `None` if the source no longer has it.
    pub async fn copy(&self, order: &Order<'_>) -> Result<Option<u64>> {
        patiently(|| self.copy_once(order)).await
    }

    async fn copy_once(&self, order: &Order<'_>) -> Result<Option<u64>> {
        let (there, mut takes_acl) = (self.at(order.key, order.version), true);
        loop {
            let (method, mut asked) = (if order.is_large { "HEAD" } else { "GET" }, Headers::default());
            asked.set("x-amz-checksum-mode", "ENABLED");
            let mut answer = match self.source.send(method, (there, &[]), asked, Content::None).await {
                Err(error) if matches!(error.status(), Some(404 | 405)) => return Ok(None),
                answer => answer?,
            };
            let found = answer.headers.clone();
            let size = length_in(&found)
                .ok_or_else(|| Failure::Other("the source gives no length for it".into()))?;
            let is_large =
                order.is_large || size > PART_BYTES_MAX || count_of_parts(etag_in(&found)).is_some();
            let mut headers = self.describe(order, &found, is_large).await?;
            headers.0.retain(|name, _| takes_acl || !name.starts_with("x-amz-grant-"));

            let outcome = if is_large {
                drop(answer);
                self.copy_in_parts(there, (&found, size), headers.clone()).await
            } else {
                let put = self.destination.put(
                    self.at(order.key, None),
                    headers.clone(),
                    Content::Relayed(&mut answer),
                );
                put.await.map(drop).map_err(Failure::from)
            };
            let Err(failure) = outcome else {
                self.note_losses(order.key, (&found, is_large), takes_acl);
                return Ok(Some(size));
            };
            // The bytes matter more than what the destination lacks, so it is tried again without that.
            let is_of_encryption = matches!(failure.status(), Some(400 | 501))
                && failure.to_string().to_ascii_lowercase().contains("encryption");
            let is_of_acl =
                failure.status() == Some(403) || failure.code() == "AccessControlListNotSupported";
            match headers.text(CLASS) {
                Some(class) if failure.code() == "InvalidStorageClass" => self.note_once(lacking(class)),
                _ if is_of_encryption && headers.text(ENCRYPTION).is_some() => {
                    self.note_once(UNSEALED.into())
                }
                _ if is_of_acl && !headers.only(&["x-amz-grant-"]).0.is_empty() => takes_acl = false,
                _ => return Err(failure),
            }
        }
    }

    /// The headers of the write.
    async fn describe(&self, order: &Order<'_>, found: &Headers, is_large: bool) -> Result<Headers> {
        let mut headers =
            self.extras(self.at(order.key, order.version), (found, !order.is_large), order.time).await?;
        headers.0.extend(found.only(&METADATA).0.into_iter().chain(order.more.0.clone()));
        keep_version(&mut headers, order.time, order.id);
        if let Some(class) = found.text(CLASS).filter(|class| !self.has_noted(&lacking(class))) {
            headers.set(CLASS, class);
        }
        if found.text(ENCRYPTION).is_some() && !self.has_noted(UNSEALED) {
            headers.set(ENCRYPTION, "AES256");
        }
        let stated = |algorithm| Some((algorithm, found.text(&format!("x-amz-checksum-{algorithm}"))?));
        match CHECKSUMS.into_iter().find_map(stated) {
            Some((algorithm, value)) if is_large => {
                headers.set("x-amz-checksum-algorithm", algorithm.to_ascii_uppercase());
                let is_whole = !value.contains('-') && algorithm.starts_with("crc");
                headers.set("x-amz-checksum-type", if is_whole { "FULL_OBJECT" } else { "COMPOSITE" });
            }
            Some((algorithm, value)) if !value.contains('-') => {
                headers.set(&format!("x-amz-checksum-{algorithm}"), value)
            }
            _ => {}
        }
        md5_in(found).filter(|_| !is_large).into_iter().for_each(|md5| announce_md5(&mut headers, md5));
        Ok(headers)
    }

    fn note_losses(&self, key: &str, (found, is_large): (&Headers, bool), has_acl: bool) {
        if has_opaque_etag(found) {
            self.note_once(
                "it has objects under a key service's key: they get another key and another ETag".into(),
            );
        } else if !is_large && md5_in(found).is_none() {
            self.note(
                key,
                "its ETag at the source is no MD5, so it gets another, and only its length was checked",
            );
        }
        if !has_acl {
            self.note(key, "the destination refuses its ACL, so it is private");
        }
        if found.text("x-amz-missing-meta").is_some() {
            self.note(key, "it has metadata that the source can't put in a header");
        }
    }
}

fn lacking(class: &str) -> String {
    format!(
        "the destination has no storage policy for the class {class:?}, so those objects get the bucket's"
    )
}

fn md5_in(found: &Headers) -> Option<[u8; 16]> {
    hex::decode(etag_in(found)).ok().filter(|_| !has_opaque_etag(found))?.try_into().ok()
}
