//! Signature Version 2.

use apus_gateway::{Caller, Context, Request};
use http::header::{CONTENT_TYPE, DATE};
use http::{HeaderName, HeaderValue};

use super::{AMZ_DATE, CONTENT_MD5, Claim, Keys, expired, signing_time};
use crate::address::Address;
use crate::error::{ACCESS_DENIED, Result};

use crate::query::Query;

/// The parameters that are signed, besides those that start with `response-`.
const SIGNED: &str = "accelerate acl analytics cors delete inventory legal-hold lifecycle location logging metrics notification \
    object-lock partNumber policy replication requestPayment restore retention select select-type tagging torrent uploadId \
    uploads versionId versioning versions website";

/// Clients sign none of these, so whoever holds a link could add one and have it do something else.
const NEED_V4: [&str; 7] = [
    "encryption",
    "legal-hold",
    "ownershipControls",
    "policyStatus",
    "publicAccessBlock",
    "renameObject",
    "retention",
];

pub struct Signed<'a> {
    access_key: &'a str,
    signature: &'a str,
    text: Vec<u8>,
    /// Where the path ends in `text`, if it names a bucket and has no slash after it.
    bare_bucket_end: Option<usize>,
}

impl<'a> Signed<'a> {
    pub fn in_header(
        request: &Request,
        address: &Address,
        query: &Query,
        fields: &'a str,
        now_seconds: u64,
    ) -> Result<Self> {
        signing_time(request, now_seconds)?;
        let malformed =
            || ACCESS_DENIED.saying("Write the Authorization header as AWS ACCESS_KEY:SIGNATURE.");
        let (access_key, signature) = fields.rsplit_once(':').ok_or_else(malformed)?;
        let date = request.headers().get(DATE).filter(|_| !request.headers().contains_key(AMZ_DATE));
        Ok(Self::new(access_key, signature, date.map_or(&[], HeaderValue::as_bytes), request, address, query))
    }

    pub fn in_query(
        request: &Request,
        address: &Address,
        query: &'a Query,
        now_seconds: u64,
    ) -> Result<Self> {
        if let Some(name) = NEED_V4.into_iter().find(|name| query.has(name)) {
            return Err(ACCESS_DENIED.saying(format!("A link with ?{name} needs Signature Version 4.")));
        }
        let expires = query.text("Expires");
        let Ok(end) = expires.parse::<i32>() else {
            return Err(
                ACCESS_DENIED.saying(format!("Invalid date (should be seconds since epoch): {expires}"))
            );
        };
        if u64::try_from(end).unwrap_or(0) < now_seconds {
            return Err(expired());
        }
        let (access_key, signature) = (query.text("AWSAccessKeyId"), query.text("Signature"));
        Ok(Self::new(access_key, signature, expires.as_bytes(), request, address, query))
    }

    fn new(
        access_key: &'a str,
        signature: &'a str,
        time: &[u8],
        request: &Request,
        address: &Address,
        query: &Query,
    ) -> Self {
        let (headers, path) = (request.headers(), request.uri().path());
        let header = |name: HeaderName| headers.get(name).map_or(&[][..], HeaderValue::as_bytes);
        let method = request.method().as_str().as_bytes();
        let mut text = [method, header(CONTENT_MD5), header(CONTENT_TYPE), time, &[]].join(&b'\n');

        let mut names = Vec::from_iter(headers.keys().filter(|name| name.as_str().starts_with("x-amz-")));
        names.sort_unstable_by_key(|name| name.as_str());
        for name in names {
            let values =
                Vec::from_iter(headers.get_all(name).iter().map(|value| value.as_bytes().trim_ascii()));
            text.extend([name.as_str().as_bytes(), b":", &values.join(&b','), b"\n"].concat());
        }

        if let Some(bucket) = address.bucket.as_ref().filter(|_| address.is_bucket_in_host) {
            text.extend(format!("/{bucket}").bytes());
        }
        text.extend(path.bytes());
        let bare_bucket_end = (address.key.is_none() && !path.ends_with('/')).then_some(text.len());
        let is_signed =
            |name: &str| name.starts_with("response-") || SIGNED.split(' ').any(|signed| signed == name);
        for (index, (name, value)) in query.iter().filter(|(name, _)| is_signed(name)).enumerate() {
            let (separator, equals) =
                (if index == 0 { "?" } else { "&" }, if value.is_empty() { "" } else { "=" });
            text.extend([separator, name, equals, value].concat().bytes());
        }
        Self { access_key, signature, text, bare_bucket_end }
    }

    pub async fn verify(self, (keys, token): (&Keys, Option<&[u8]>), context: &Context) -> Result<Caller> {
        let Self { access_key, signature, text, bare_bucket_end } = self;
        let claim = Claim { access_key, credential: None, text: &text, signature, token };
        let mut signer = keys.check(claim, context).await?;
        // botocore signs a slash after a bucket, whether or not it sends one.
        if let (None, Some(end)) = (&signer, bare_bucket_end) {
            signer = keys
                .check(Claim { text: &[&text[..end], b"/", &text[end..]].concat(), ..claim }, context)
                .await?;
        }
        signer.map(|signer| Caller::Known(signer.identity)).ok_or_else(|| keys.refuse(claim, context))
    }
}
