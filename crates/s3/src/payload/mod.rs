//! A request's body: decoded if it comes in chunks, and checked against what its headers promise.

mod chunked;
mod promises;

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use apus_gateway::Body;
use apus_service::memory::{self, Loan, Uncollected};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use md5::Md5;
use sha2::{Digest, Sha256};

use self::chunked::Decoder;

use crate::checksum::{Algorithm, Checksum, Hasher};
use crate::document::Element;
use crate::error::{BAD_DIGEST, INVALID_REQUEST, MALFORMED_XML, Result, code};

/// A document's text, and the elements that are made of it.
const MEMORY_FACTOR: usize = 4;

/// A stream of the bytes that the client means. If they aren't what was promised, it ends in an error.
pub struct Payload {
    body: Body,
    pub length: Option<u64>,
    /// Left for the reader to check, since the store computes an MD5 anyway.
    pub md5: Option<[u8; 16]>,
    /// The client's checksum until the stream has ended, and then the one that was computed.
    pub checksum: Option<Checksum>,
    /// `None` for a plain body, which needs no more state.
    checks: Option<Box<Checks>>,
}

#[derive(Default)]
struct Checks {
    decoder: Option<Decoder>,
    /// With the client's text for it.
    sha256: Option<(Sha256, String)>,
    hasher: Option<Hasher>,
}

impl Payload {
    /// Bytes of which nothing is promised.
    fn plain(body: Body) -> Self {
        Self { length: body.remaining(), body, md5: None, checksum: None, checks: None }
    }

    /// Has a checksum computed, unless the client's own is being checked.
    pub fn computing(mut self, algorithm: Option<Algorithm>) -> Self {
        if let Some(algorithm) = algorithm {
            self.checks.get_or_insert_default().hasher.get_or_insert_with(|| algorithm.hasher());
        }
        self
    }

    /// For a request whose checksum header is about something other than its body.
    pub fn take_checksum(&mut self) -> Option<Checksum> {
        self.checksum.take()
    }

    pub fn is_chunked(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| checks.decoder.is_some())
    }

    pub fn has_digest(&self) -> bool {
        self.md5.is_some() || self.checks.as_ref().is_some_and(|checks| checks.hasher.is_some())
    }

    /// The loan covers what is parsed from the bytes too.
    pub async fn into_bytes(mut self, limit_bytes: usize) -> Result<(Vec<u8>, Loan)> {
        let length = self.length;
        let (bytes, loan) =
            memory::collect(&mut self, (length, limit_bytes), MEMORY_FACTOR).await.map_err(|reason| {
                match reason {
                    Uncollected::TooLong => {
                        MALFORMED_XML.saying(format!("The XML is longer than {limit_bytes} bytes."))
                    }
                    Uncollected::Short(short) => short.into(),
                    Uncollected::Body(error) => error,
                }
            })?;
        match self.md5.filter(|expected| Md5::digest(&bytes)[..] != *expected) {
            Some(expected) => Err(BAD_DIGEST.with("ExpectedDigest", STANDARD.encode(expected))),
            None => Ok((bytes, loan)),
        }
    }

    pub async fn into_xml(self, root: &str, limit_bytes: usize) -> Result<(Element, Loan)> {
        let (bytes, loan) = self.into_bytes(limit_bytes).await?;
        Ok((Element::parse(&bytes, root)?, loan))
    }
}

impl Checks {
    fn poll_data(&mut self, body: &mut Body, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        let data = loop {
            if let Some(data) = self.decoder.as_mut().map(Decoder::next).transpose()?.flatten() {
                break data;
            }
            match (ready!(body.poll_next_unpin(context)).transpose()?, &mut self.decoder) {
                (Some(frame), Some(decoder)) => decoder.feed(frame),
                (Some(frame), None) => break frame,
                (None, _) => return Poll::Ready(Ok(None)),
            }
        };
        if let Some((hasher, _)) = &mut self.sha256 {
            hasher.update(&data);
        }
        if let Some(hasher) = &mut self.hasher {
            hasher.update(&data);
        }
        Poll::Ready(Ok(Some(data)))
    }

    fn finish(self, promised: Option<Checksum>) -> Result<Option<Checksum>> {
        let trailer = self.decoder.map(Decoder::finish).transpose()?.flatten();
        if let Some((hasher, declared)) = self.sha256 {
            let computed = hex::encode(hasher.finalize());
            if !computed.eq_ignore_ascii_case(&declared) {
                let message = "The provided 'x-amz-content-sha256' header does not match what was computed.";
                return Err(code(400, "XAmzContentSHA256Mismatch", message)
                    .with("ClientComputedContentSHA256", declared)
                    .with("S3ComputedContentSHA256", computed));
            }
        }
        let Some(computed) = self.hasher.map(Hasher::finish) else { return Ok(None) };
        let algorithm = computed.algorithm;
        let invalid = || {
            INVALID_REQUEST.saying(format!("Value for {} trailing header is invalid.", algorithm.header()))
        };
        let trailer = trailer.map(|value| algorithm.decode(value).ok_or_else(invalid)).transpose()?;
        if trailer.or(promised).is_some_and(|promised| promised != computed) {
            return Err(algorithm.mismatch());
        }
        Ok(Some(computed))
    }
}

impl Stream for Payload {
    type Item = Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { body, checks, checksum, .. } = &mut *self;
        let Some(running) = checks else { return body.poll_next_unpin(context).map_err(Into::into) };
        if let Some(data) = ready!(running.poll_data(body, context))? {
            return Poll::Ready(Some(Ok(data)));
        }
        if let Some(ended) = checks.take() {
            *checksum = ended.finish(checksum.take())?;
        }
        Poll::Ready(None)
    }
}
