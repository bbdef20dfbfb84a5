//! Signature Version 4.

use std::borrow::Cow;
use std::sync::Arc;

use apus_gateway::header::Headers;
use apus_gateway::{Caller, Context, Request};
use http::HeaderName;
use percent_encoding::{percent_decode_str, percent_encode, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::keys::SigningKey;
use super::{AMZ_DATE, Claim, Keys, SKEW_SECONDS_MAX, expired, invalid_date, showing, signing_time};
use crate::address::{RESERVED, RESERVED_IN_PATH};
use crate::error::{ACCESS_DENIED, Code, Error, INVALID_REQUEST, Result, code, invalid_argument};
use crate::query::Query;
use crate::time;

pub const ALGORITHM: &str = "AWS4-HMAC-SHA256";
pub const CONTENT_SHA256: HeaderName = HeaderName::from_static("x-amz-content-sha256");
pub const UNSIGNED_PAYLOAD: &str = "UNSIGNED-PAYLOAD";

const MALFORMED_HEADER: Code =
    code(400, "AuthorizationHeaderMalformed", "Authorization needs Credential, SignedHeaders and Signature.");
const MALFORMED_QUERY: Code = code(
    400,
    "AuthorizationQueryParametersError",
    "A presigned URL needs X-Amz-Algorithm=AWS4-HMAC-SHA256, X-Amz-Credential, X-Amz-Date, X-Amz-Expires, \
     X-Amz-SignedHeaders and X-Amz-Signature.",
);
const WEEK_SECONDS: i64 = 604_800;
/// The first two are signed in places of their own, and CloudFront adds the third on the way.
const NEED_NO_LISTING: [&str; 3] = ["x-amz-content-sha256", "x-amz-date", "x-amz-cf-id"];
const CANONICAL_REQUEST: [&str; 2] = ["CanonicalRequest", "CanonicalRequestBytes"];

/// `ACCESS_KEY/DATE/REGION/s3/aws4_request`
#[derive(Clone, Copy)]
pub struct Credential<'a> {
    pub whole: &'a str,
    pub access_key: &'a str,
    /// All after the access key.
    pub scope: &'a str,
    date: &'a str,
}

pub struct Signed<'a> {
    credential: Credential<'a>,
    stamp: Cow<'a, str>,
    signature: &'a str,
    canonical: Vec<u8>,
    /// MinIO's client for Go leaves the values of a repeated parameter unsorted, as in `mc watch`.
    unsorted: Option<Vec<u8>>,
    has_signed_chunks: bool,
}

/// What checks the signatures of a body's chunks, each of which covers the one before.
pub struct Chain {
    key: Arc<SigningKey>,
    access_key: String,
    /// The time and the scope, on a line each.
    context: String,
    canonical: Vec<u8>,
    /// The request's own signature.
    pub seed: String,
}

impl<'a> Credential<'a> {
    pub fn parse(whole: &'a str) -> Option<Self> {
        Self::for_service(whole, &["s3"])
    }

    fn for_service(whole: &'a str, services: &[&str]) -> Option<Self> {
        let (rest, _) =
            whole.strip_suffix("/aws4_request")?.rsplit_once('/').filter(|(_, it)| services.contains(it))?;
        let (rest, _region) = rest.rsplit_once('/')?;
        let (access_key, date) = rest.rsplit_once('/')?;
        Some(Self { whole, access_key, scope: &whole[access_key.len() + 1..], date })
    }

    fn of_day(text: &'a str, stamp: &str, is_form: bool, malformed: Code) -> Result<Self> {
        let services = if is_form { &["iam", "sts"][..] } else { &["s3"] };
        let credential =
            Self::for_service(text, services).filter(|credential| Some(credential.date) == stamp.get(..8));
        credential.ok_or_else(|| {
            let service = services.join(" or ");
            malformed.saying(format!("Write the credential as ACCESS_KEY/DATE/REGION/{service}/aws4_request, with the request's date."))
        })
    }
}

impl<'a> Signed<'a> {
    /// `form` is the digest of the body of a request to IAM or STS.
    pub fn in_header(
        request: &'a Request,
        (query, fields): (&Query, &'a str),
        form: Option<&str>,
        now_seconds: u64,
    ) -> Result<Self> {
        let seconds = signing_time(request, now_seconds)?;
        let stamp = request.headers().text(AMZ_DATE).filter(|stamp| stamp.len() == 16);
        let stamp = stamp.map_or_else(|| time::compact(seconds).into(), Cow::Borrowed);
        let field = |name| {
            fields.split(',').find_map(|field| field.trim().strip_prefix(name)).ok_or(MALFORMED_HEADER)
        };
        let credential = Credential::of_day(field("Credential=")?, &stamp, form.is_some(), MALFORMED_HEADER)?;
        let payload = form.map_or_else(|| declared_payload(request), Ok)?;
        let as_sent = query.with_repeats_as_sent();
        let canonical = |query| canonical_request(request, query, field("SignedHeaders=")?, payload);
        Ok(Self {
            credential,
            stamp,
            signature: field("Signature=")?,
            canonical: canonical(query)?,
            unsorted: as_sent.as_ref().map(canonical).transpose()?,
            has_signed_chunks: payload.starts_with("STREAMING-AWS4"),
        })
    }

    pub fn in_query(
        request: &Request,
        query: &'a Query,
        form: Option<&str>,
        now_seconds: u64,
    ) -> Result<Self> {
        let field = |name| query.get(name).ok_or(MALFORMED_QUERY);
        if field("X-Amz-Algorithm")? != ALGORITHM {
            return Err(MALFORMED_QUERY.into());
        }
        let life_seconds = match field("X-Amz-Expires")?.parse::<i64>() {
            Ok(seconds @ 0..=WEEK_SECONDS) => Ok(seconds.unsigned_abs()),
            Ok(..0) => Err("X-Amz-Expires must be non-negative"),
            Ok(_) => Err("X-Amz-Expires must be less than 604800 seconds, which is a week"),
            Err(_) => Err("X-Amz-Expires should be a number"),
        };
        let life_seconds = life_seconds.map_err(|message| MALFORMED_QUERY.saying(message))?;
        let stamp = field("X-Amz-Date")?;
        let start = time::parse_compact(stamp).ok_or_else(invalid_date)?;
        if start + life_seconds <= now_seconds {
            return Err(expired());
        }
        if start > now_seconds + SKEW_SECONDS_MAX {
            return Err(ACCESS_DENIED.saying("The link's X-Amz-Date lies in the future. Check your clock."));
        }
        let payload = form.or(request.headers().text(CONTENT_SHA256)).unwrap_or(UNSIGNED_PAYLOAD);
        Ok(Self {
            credential: Credential::of_day(
                field("X-Amz-Credential")?,
                stamp,
                form.is_some(),
                MALFORMED_QUERY,
            )?,
            stamp: stamp.into(),
            signature: field("X-Amz-Signature")?,
            canonical: canonical_request(request, query, field("X-Amz-SignedHeaders")?, payload)?,
            unsorted: None,
            has_signed_chunks: false,
        })
    }

    pub async fn verify(
        self,
        (keys, token): (&Keys, Option<&[u8]>),
        context: &Context,
    ) -> Result<(Caller, Option<Arc<Chain>>)> {
        let Self { credential, stamp, signature, canonical, unsorted, has_signed_chunks } = self;
        let text_for = |canonical: &[u8]| {
            let digest = hex_digest(Sha256::new_with_prefix(canonical));
            [ALGORITHM.as_bytes(), stamp.as_bytes(), credential.scope.as_bytes(), &digest].join(&b'\n')
        };
        let (text, other_text) = (text_for(&canonical), unsorted.as_deref().map(text_for));
        let claim = Claim {
            access_key: credential.access_key,
            credential: Some(credential),
            text: &text,
            signature,
            token,
        };
        let mut signer = None;
        for text in [Some(&text), other_text.as_ref()].into_iter().flatten() {
            signer = keys.check(Claim { text, ..claim }, context).await?;
            if signer.is_some() {
                break;
            }
        }
        let Some(signer) = signer else {
            return Err(showing(keys.refuse(claim, context), CANONICAL_REQUEST, &canonical));
        };
        let chain = signer.key.filter(|_| has_signed_chunks).map(|key| {
            let (access_key, seed) = (credential.access_key.to_owned(), signature.to_owned());
            Arc::new(Chain {
                key,
                access_key,
                context: format!("{stamp}\n{}", credential.scope),
                canonical,
                seed,
            })
        });
        Ok((Caller::Known(signer.identity), chain))
    }
}

impl Chain {
    pub fn check_chunk(&self, previous: &str, data: Sha256, signature: &str) -> Result<()> {
        self.check(
            "PAYLOAD",
            previous,
            &[hex_digest(Sha256::new()), hex_digest(data)].join(&b'\n'),
            signature,
        )
    }

    pub fn check_trailer(&self, previous: &str, trailer: &str, signature: &str) -> Result<()> {
        self.check("TRAILER", previous, &hex_digest(Sha256::new_with_prefix(trailer)), signature)
    }

    fn check(&self, kind: &str, previous: &str, digests: &[u8], signature: &str) -> Result<()> {
        let text =
            [format!("{ALGORITHM}-{kind}\n{}\n{previous}\n", self.context).as_bytes(), digests].concat();
        if self.key.signs(&text, signature) {
            return Ok(());
        }
        let claim =
            Claim { access_key: &self.access_key, credential: None, text: &text, signature, token: None };
        Err(showing(claim.mismatch(), CANONICAL_REQUEST, &self.canonical))
    }
}

pub fn is_own_parameter(name: &str) -> bool {
    matches!(
        name.strip_prefix("X-Amz-"),
        Some("Algorithm" | "Credential" | "Date" | "Expires" | "Signature" | "SignedHeaders")
    )
}

fn hex_digest(hasher: Sha256) -> [u8; 64] {
    hex_digits(hasher.finalize().into())
}

pub fn hex_digits(digest: [u8; 32]) -> [u8; 64] {
    let mut digits = [0; 64];
    hex::encode_to_slice(digest, &mut digits).expect("32 bytes are 64 digits");
    digits
}

fn declared_payload(request: &Request) -> Result<&str> {
    let payload =
        request.headers().text(CONTENT_SHA256).filter(|text| !text.is_empty()).ok_or_else(|| {
            INVALID_REQUEST.saying("Missing required header for this request: x-amz-content-sha256")
        })?;
    let is_digest = payload.len() == 64 && payload.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_digest || payload == UNSIGNED_PAYLOAD || payload.starts_with("STREAMING-") {
        return Ok(payload);
    }
    let message =
        "x-amz-content-sha256 must be UNSIGNED-PAYLOAD, a STREAMING- form, or a valid sha256 value.";
    Err(invalid_argument(CONTENT_SHA256.as_str(), payload, message))
}

fn canonical_request(request: &Request, query: &Query, signed: &str, payload: &str) -> Result<Vec<u8>> {
    let headers = request.headers();
    let needs_listing = |name: &&str| name.starts_with("x-amz-") && !NEED_NO_LISTING.contains(name);
    let mut names = headers.keys().map(HeaderName::as_str).filter(needs_listing);
    if let Some(name) = names.find(|name| !signed.split(';').any(|listed| listed == *name)) {
        return Err(unsigned_header(name));
    }

    let mut text = Vec::with_capacity(512);
    let mut add = |piece: &str| text.extend_from_slice(piece.as_bytes());
    add(request.method().as_str());
    add("\n");
    percent_encode(&Cow::from(percent_decode_str(request.uri().path())), RESERVED_IN_PATH).for_each(&mut add);
    add("\n");
    for (index, (name, value)) in query.iter().filter(|(name, _)| *name != "X-Amz-Signature").enumerate() {
        add(if index == 0 { "" } else { "&" });
        utf8_percent_encode(name, RESERVED).for_each(&mut add);
        add("=");
        utf8_percent_encode(value, RESERVED).for_each(&mut add);
    }
    add("\n");

    let mut previous = "";
    for name in signed.split(';') {
        // A name that came twice would make the text far longer than the request.
        if name <= previous || name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return Err(
                MALFORMED_HEADER.saying("List the signed headers in order and in lower case, each once.")
            );
        }
        previous = name;
        text.extend_from_slice(name.as_bytes());
        text.push(b':');
        for (index, value) in headers.get_all(name).iter().enumerate() {
            text.extend((index > 0).then_some(b','));
            let words = value.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            for (index, word) in words.enumerate() {
                text.extend((index > 0).then_some(b' '));
                text.extend_from_slice(word);
            }
        }
        text.push(b'\n');
    }
    for piece in ["\n", signed, "\n", payload] {
        text.extend_from_slice(piece.as_bytes());
    }
    Ok(text)
}

pub fn unsigned_header(name: &str) -> Error {
    let message = "The signature must cover this header; sign it, or leave it out.";
    ACCESS_DENIED.saying(message).with("HeadersNotSigned", name)
}
