//! Uploads in parts. The same parts give the same ETag on any store.

use super::{At, Client, Node, Result, Written};
use crate::{Content, Headers};

/// Complete or abort it, or its parts stay on the server.
#[derive(Clone, Copy, Debug)]
pub struct Upload<'a> {
    pub at: At<'a>,
    pub id: &'a str,
}

impl Client {
    /// Gives the upload's id. `headers` are those of the object.
    pub async fn begin_upload(&self, at: At<'_>, headers: Headers) -> Result<String> {
        let mut answer = self.send("POST", (at, &[("uploads", "")]), headers, Content::Bytes(&[])).await?;
        let root = self.document(&mut answer).await?;
        Ok(root.text_of("UploadId").ok_or(self.malformed("an upload's id"))?.to_owned())
    }

    /// Parts are numbered from 1. It gives the part's ETag.
    pub async fn put_part(
        &self,
        (upload, number): (Upload<'_>, u16),
        headers: Headers,
        content: Content<'_>,
    ) -> Result<String> {
        let number = number.to_string();
        let query = [("partNumber", number.as_str()), ("uploadId", upload.id)];
        Ok(Written::of(&self.exchange("PUT", (upload.at, &query), headers, content).await?).etag)
    }

    /// `etags` are those of the parts from 1 on.
    pub async fn complete_upload(&self, upload: Upload<'_>, etags: &[String]) -> Result<Written> {
        let part = |(number, etag): (u32, _)| {
            Node::holding(
                "Part",
                [Node::leaf("PartNumber", number), Node::leaf("ETag", format!("\"{etag}\""))],
            )
        };
        let body = Node::holding("CompleteMultipartUpload", (1..).zip(etags).map(part)).to_xml();
        let (query, content) = ([("uploadId", upload.id)], Content::Bytes(body.as_bytes()));
        let mut answer = self.send("POST", (upload.at, &query), Headers::default(), content).await?;
        let root = self.document(&mut answer).await?;
        let etag = root.text_of("ETag").ok_or(self.malformed("an object's ETag"))?.trim_matches('"');
        Ok(Written { etag: etag.to_owned(), ..Written::of(&answer.headers) })
    }

    /// An upload that is gone counts as aborted.
    pub async fn abort_upload(&self, upload: Upload<'_>) -> Result<()> {
        let query = [("uploadId", upload.id)];
        match self.exchange("DELETE", (upload.at, &query), Headers::default(), Content::None).await {
            Err(error) if error.status() == Some(404) => Ok(()),
            outcome => outcome.map(drop),
        }
    }
}
