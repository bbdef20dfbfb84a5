//! What a request's headers say of its body.

use apus_gateway::Body;
use apus_gateway::header::Headers;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName};
use sha2::{Digest, Sha256};

use super::chunked::{Decoder, Signing, wrong_length};
use super::{Checks, Payload};
use crate::call::Call;
use crate::checksum::{Algorithm, Checksum, HEADER_PREFIX};
use crate::error::{INVALID_REQUEST, MALFORMED_TRAILER, MISSING_LENGTH, NOT_IMPLEMENTED, Result, code};
use crate::signature::{CONTENT_MD5, CONTENT_SHA256, Proof, UNSIGNED_PAYLOAD};

const DECODED_LENGTH: HeaderName = HeaderName::from_static("x-amz-decoded-content-length");
const TRAILER: HeaderName = HeaderName::from_static("x-amz-trailer");
const SDK_ALGORITHM: HeaderName = HeaderName::from_static("x-amz-sdk-checksum-algorithm");
const SEVERAL: &str = "Expecting a single x-amz-checksum- header. Multiple checksum Types are not allowed.";

impl Payload {
    pub fn new(call: &Call<'_>, body: Body) -> Result<Self> {
        let headers = &call.headers;
        let mut payload = Self::plain(body);
        if let Some(value) = headers.get(CONTENT_MD5) {
            let digest = STANDARD.decode(value).ok().and_then(|digest| digest.try_into().ok());
            payload.md5 = Some(digest.ok_or(code(
                400,
                "InvalidDigest",
                "The Content-MD5 you specified was invalid.",
            ))?);
        }
        if !headers.keys().any(|name| name.as_str().starts_with("x-amz-")) {
            return Ok(payload);
        }

        let (checksum, trailer) = promised_checksum(headers)?;
        let algorithm = checksum.as_ref().map(|checksum| checksum.algorithm).or(trailer);
        check_sdk_algorithm(headers, algorithm)?;
        let mut checks = Checks { hasher: algorithm.map(Algorithm::hasher), ..Checks::default() };
        let declared = headers.text(CONTENT_SHA256).filter(|text| !["", UNSIGNED_PAYLOAD].contains(text));
        if let Some(form) = declared.and_then(|text| text.strip_prefix("STREAMING-")) {
            let length =
                headers.text(DECODED_LENGTH).and_then(|text| text.parse().ok()).ok_or(MISSING_LENGTH)?;
            match (&call.proof, payload.length) {
                // Under these signatures S3 takes the body as plain, and the header for its digest.
                (Proof::Simple, Some(sent)) if sent > length => return Err(wrong_length(sent, length)),
                (Proof::Simple, _) => {}
                (proof, _) => {
                    checks.decoder = Some(Decoder::new(length, signing(form, proof)?, trailer));
                    payload.length = Some(length);
                }
            }
        }
        if checks.decoder.is_none() {
            if trailer.is_some() {
                return Err(MALFORMED_TRAILER.into());
            }
            checks.sha256 = declared.map(|text| (Sha256::new(), text.to_owned()));
        }
        Ok(Self { checksum, checks: Some(Box::new(checks)), ..payload })
    }
}

fn signing(form: &str, proof: &Proof) -> Result<Option<Signing>> {
    match (form, proof) {
        ("UNSIGNED-PAYLOAD-TRAILER", _) => Ok(None),
        ("AWS4-HMAC-SHA256-PAYLOAD" | "AWS4-HMAC-SHA256-PAYLOAD-TRAILER", Proof::V4Header(Some(chain))) => {
            Ok(Some(Signing::new(chain, form.ends_with("-TRAILER"))))
        }
        _ => Err(NOT_IMPLEMENTED.saying(format!(
            "STREAMING-{form} is not supported here. Send the body whole, or in unsigned chunks."
        ))),
    }
}

/// The checksum in a header, or else the kind that will follow the body.
fn promised_checksum(headers: &HeaderMap) -> Result<(Option<Checksum>, Option<Algorithm>)> {
    let mut in_headers = Vec::new();
    for (name, value) in headers {
        let kind = name.as_str().strip_prefix(HEADER_PREFIX);
        if let Some(kind) = kind.filter(|kind| !["algorithm", "mode", "type"].contains(kind)) {
            let unknown = "The algorithm type you specified in x-amz-checksum- header is invalid.";
            in_headers.push((Algorithm::named(kind).ok_or_else(|| INVALID_REQUEST.saying(unknown))?, value));
        }
    }
    let listed = headers.text(TRAILER).filter(|list| !list.is_empty());
    let listed = listed.into_iter().flat_map(|list| list.trim_end_matches(',').split(','));
    let trailers = listed.map(|name| Algorithm::of_header(&name.trim().to_ascii_lowercase()));
    let trailers: Vec<_> = trailers.collect::<Option<_>>().ok_or_else(|| {
        INVALID_REQUEST.saying("The value specified in the x-amz-trailer header is not supported")
    })?;

    match (&in_headers[..], &trailers[..]) {
        ([], [] | [_]) => Ok((None, trailers.first().copied())),
        ([(algorithm, value)], []) => {
            // A completion may repeat a composite checksum with its count of parts.
            let digest = value.as_bytes().split(|&byte| byte == b'-').next().unwrap_or_default();
            let invalid =
                || INVALID_REQUEST.saying(format!("Value for {} header is invalid.", algorithm.header()));
            Ok((Some(algorithm.decode(digest).ok_or_else(invalid)?), None))
        }
        ([_], [_]) => Err(INVALID_REQUEST.saying("Expecting a single x-amz-checksum- header")),
        _ => Err(INVALID_REQUEST.saying(SEVERAL)),
    }
}

fn check_sdk_algorithm(headers: &HeaderMap, promised: Option<Algorithm>) -> Result<()> {
    match (headers.text(SDK_ALGORITHM).filter(|name| !name.is_empty()), promised) {
        (Some(_), None) => Err(INVALID_REQUEST.saying(
            "x-amz-sdk-checksum-algorithm specified, but no corresponding x-amz-checksum-* or x-amz-trailer \
             headers were found.",
        )),
        (Some(name), _) if Algorithm::named(name) != promised => {
            Err(INVALID_REQUEST.saying("Value for x-amz-sdk-checksum-algorithm header is invalid."))
        }
        _ => Ok(()),
    }
}
