//! A client of any store's S3 API. Buckets go in the path.
//!
//! It never repeats a request: [`Error::is_transient`] says whether the caller should. A call fails once the server
//! has moved no byte for two minutes, and dropping its future ends it at once.

mod buckets;
mod error;
mod objects;
mod uploads;
mod versions;
mod xml;

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::error::{Error, Result};
pub use self::objects::{Tags, Written, announce_md5, keep_version, tagging_header};
pub use self::uploads::Upload;
pub use self::versions::{Cursor, Page, Version};
pub use self::xml::Node;
use crate::sigv4::Signer;
use crate::{Answer, Content, Headers, Pool, Site};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');
/// A page of a thousand long keys, each byte escaped, takes a quarter of this.
const DOCUMENT_BYTES_MAX: usize = 16 << 20;

/// Many tasks may share one. Clones share its connections.
#[derive(Clone)]
pub struct Client {
    pool: Arc<Pool>,
    signer: Arc<Signer>,
    always: Headers,
    peer: &'static str,
}

/// A bucket, a key in it, or one version of that.
#[derive(Clone, Copy, Debug, Default)]
pub struct At<'a> {
    pub bucket: &'a str,
    pub key: &'a str,
    pub version: Option<&'a str>,
}

impl<'a> At<'a> {
    pub fn bucket(bucket: &'a str) -> Self {
        Self { bucket, ..Self::default() }
    }

    pub fn key(bucket: &'a str, key: &'a str) -> Self {
        Self { bucket, key, version: None }
    }

    pub fn version(self, id: &'a str) -> Self {
        Self { version: Some(id), ..self }
    }
}

impl Client {
    /// `peer` is what messages call the server, after "the".
    pub fn new(site: Arc<Site>, signer: Signer, peer: &'static str) -> Self {
        Self { pool: Pool::new(site, peer).into(), signer: signer.into(), always: Headers::default(), peer }
    }

    /// Adds a header to every request, such as a session's `x-amz-security-token`.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.always.set(name, value);
        self
    }

    /// Signs for another region, or with other keys.
    pub fn with_signer(self, signer: Signer) -> Self {
        Self { signer: signer.into(), ..self }
    }

    /// Any request. Every answer but a success is an error, a redirect too. [`Content::Bytes`] goes with its MD5.
    pub async fn send(
        &self,
        method: &str,
        (at, query): (At<'_>, &[(&str, &str)]),
        mut headers: Headers,
        content: Content<'_>,
    ) -> Result<Answer> {
        let url = &self.pool.site.url;
        let mut path = format!("{}/{}", url.base_path(), utf8_percent_encode(at.bucket, RESERVED));
        if !at.key.is_empty() {
            path = format!("{path}/{}", utf8_percent_encode(at.key, RESERVED_IN_PATH));
        }
        let mut pairs = Vec::from_iter(query.iter().copied().chain(at.version.map(|id| ("versionId", id))));
        pairs.sort_unstable();
        let query = encode_pairs(pairs);
        if let Content::Bytes(body @ [_, ..]) = content {
            headers
                .0
                .entry("content-md5".into())
                .or_insert_with(|| STANDARD.encode(Md5::digest(body)).into());
        }
        headers.0.extend(self.always.0.clone());
        self.signer.sign_all(method, (url.authority(), &path, &query), &mut headers);
        let target = if query.is_empty() { path } else { format!("{path}?{query}") };
        let answer = self.pool.send(method, &target, &headers, content).await?;
        if answer.is_success() { Ok(answer) } else { Err(Error::of_answer(self.peer, answer).await) }
    }

    /// An answer's XML. One that took long can report an error under the status of a success.
    pub async fn document(&self, answer: &mut Answer) -> Result<Node> {
        let root = Node::parse(&answer.bytes(DOCUMENT_BYTES_MAX).await?).ok_or(self.malformed("its XML"))?;
        if root.name == "Error" { Err(Error::of_document(self.peer, 500, &root)) } else { Ok(root) }
    }

    pub async fn get_document(&self, at: At<'_>, query: &[(&str, &str)]) -> Result<Node> {
        self.document(&mut self.send("GET", (at, query), Headers::default(), Content::None).await?).await
    }

    /// For a request whose answer says all in its head. Reading the rest frees the connection for the next.
    async fn exchange(
        &self,
        method: &str,
        target: (At<'_>, &[(&str, &str)]),
        headers: Headers,
        content: Content<'_>,
    ) -> Result<Headers> {
        let mut answer = self.send(method, target, headers, content).await?;
        answer.bytes(DOCUMENT_BYTES_MAX).await?;
        Ok(std::mem::take(&mut answer.headers))
    }

    fn malformed(&self, what: &'static str) -> Error {
        Error::Malformed { peer: self.peer, what }
    }
}

fn encode_pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let encode = |text| utf8_percent_encode(text, RESERVED);
    Vec::from_iter(pairs.into_iter().map(|(name, value)| format!("{}={}", encode(name), encode(value))))
        .join("&")
}
