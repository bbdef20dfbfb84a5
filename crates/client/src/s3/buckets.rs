//! Buckets, and the documents that hold their settings or an object's.

use super::{At, Client, DOCUMENT_BYTES_MAX, Result};
use crate::{Content, Headers};

impl Client {
    pub async fn buckets(&self) -> Result<Vec<String>> {
        let (mut names, mut token) = (Vec::new(), None::<String>);
        loop {
            let query = Vec::from_iter(token.as_deref().map(|token| ("continuation-token", token)));
            let root = self.get_document(At::default(), &query).await?;
            let buckets = root.first("Buckets").ok_or(self.malformed("the list of buckets"))?.named("Bucket");
            names.extend(buckets.filter_map(|bucket| bucket.text_of("Name")).map(String::from));
            match root.text_of("ContinuationToken") {
                Some(next) if !next.is_empty() && Some(next) != token.as_deref() => token = Some(next.into()),
                _ => return Ok(names),
            }
        }
    }

    pub async fn create_bucket(&self, bucket: &str, headers: Headers) -> Result<()> {
        self.exchange("PUT", (At::bucket(bucket), &[]), headers, Content::Bytes(&[])).await.map(drop)
    }

    /// The document of a sub-resource such as `cors`. `None` if it isn't set.
    pub async fn setting(&self, at: At<'_>, name: &str) -> Result<Option<Vec<u8>>> {
        match self.send("GET", (at, &[(name, "")]), Headers::default(), Content::None).await {
            Err(error) if error.status() == Some(404) && error.code() != "NoSuchBucket" => Ok(None),
            answer => Ok(Some(answer?.bytes(DOCUMENT_BYTES_MAX).await?).filter(|body| !body.is_empty())),
        }
    }

    pub async fn put_setting(&self, at: At<'_>, name: &str, document: &[u8]) -> Result<()> {
        self.exchange("PUT", (at, &[(name, "")]), Headers::default(), Content::Bytes(document))
            .await
            .map(drop)
    }

    pub async fn delete_setting(&self, at: At<'_>, name: &str) -> Result<()> {
        self.exchange("DELETE", (at, &[(name, "")]), Headers::default(), Content::None).await.map(drop)
    }
}
