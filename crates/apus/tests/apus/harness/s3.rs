//! S3 requests in Signature Version 2, for tests that choose every byte.

use std::fmt::Display;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};
use sha1::Sha1;

use super::client::Request;
use super::{Client, KEY, Node, Response, USER};

const SIGNED_PARAMETERS: &[&str] = &[
    "acl",
    "cors",
    "delete",
    "legal-hold",
    "lifecycle",
    "location",
    "notification",
    "object-lock",
    "partNumber",
    "policy",
    "replication",
    "retention",
    "tagging",
    "uploadId",
    "uploads",
    "versionId",
    "versioning",
    "versions",
    "website",
];

#[derive(Clone)]
pub struct S3 {
    client: Client,
    user: String,
    key: String,
    /// In place of the present time.
    date: Option<String>,
}

impl S3 {
    pub fn new(node: &Node) -> S3 {
        S3::signed_by(node, USER, KEY)
    }

    pub fn signed_by(node: &Node, user: &str, key: &str) -> S3 {
        S3 { client: node.anonymous(), user: user.to_owned(), key: key.to_owned(), date: None }
    }

    pub fn dated(&self, date: &str) -> S3 {
        S3 { date: Some(date.to_owned()), ..self.clone() }
    }

    pub fn request(&self, method: &str, target: impl Display) -> Request {
        self.with(method, target, &[], [])
    }

    /// `headers` are Amazon's own, in lower case and in order. So are the target's parameters.
    pub fn with(
        &self,
        method: &str,
        target: impl Display,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Request {
        let (target, body) = (target.to_string(), body.as_ref());
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        let is_signed = |pair: &&str| SIGNED_PARAMETERS.contains(&pair.split('=').next().unwrap());
        let signed = Vec::from_iter(query.split('&').filter(is_signed)).join("&");
        let md5 = if body.is_empty() { String::new() } else { STANDARD.encode(Md5::digest(body)) };
        let date = self.date.clone().unwrap_or_else(|| httpdate::fmt_http_date(SystemTime::now()));
        let lines = String::from_iter(headers.iter().map(|(name, value)| format!("{name}:{value}\n")));
        let text = format!(
            "{method}\n{md5}\n\n{date}\n{lines}{path}{}{signed}",
            if signed.is_empty() { "" } else { "?" }
        );
        let mac = Hmac::<Sha1>::new_from_slice(self.key.as_bytes()).unwrap().chain_update(text);
        let authorization = format!("AWS {}:{}", self.user, STANDARD.encode(mac.finalize().into_bytes()));
        let request =
            self.client.request(method, &target).header("Date", date).header("Authorization", authorization);
        let request = if md5.is_empty() { request } else { request.header("Content-MD5", md5) };
        headers.iter().fold(request.body(body), |request, (name, value)| request.header(name, value))
    }

    /// Begins an upload of one part, and returns its id and the request that completes it.
    #[track_caller]
    pub fn upload_part(&self, path: &str, body: impl AsRef<[u8]>) -> (String, Request) {
        let id = self.request("POST", format!("{path}?uploads")).expect(200).element("UploadId");
        let part = self.with("PUT", format!("{path}?partNumber=1&uploadId={id}"), &[], body).expect(200);
        let completion = self.completion(path, &id, part.header("ETag"));
        (id, completion)
    }

    pub fn completion(&self, path: &str, id: &str, etag: &str) -> Request {
        let part = format!("<Part><PartNumber>1</PartNumber><ETag>{etag}</ETag></Part>");
        self.with(
            "POST",
            format!("{path}?uploadId={id}"),
            &[],
            format!("<CompleteMultipartUpload>{part}</CompleteMultipartUpload>"),
        )
    }
}

impl Response {
    /// The text of the first XML element with this name.
    #[track_caller]
    pub fn element(&self, name: &str) -> String {
        let text = self.text();
        let inside = text
            .split_once(&format!("<{name}>"))
            .and_then(|(_, rest)| rest.split_once(&format!("</{name}>")));
        inside.unwrap_or_else(|| panic!("no {name} in {self:?}")).0.to_owned()
    }
}
