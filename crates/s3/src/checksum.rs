//! The checksums that clients may send with an upload and ask for again.

use std::fmt;

use apus_gateway::header::{self, Headers};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crc_fast::CrcAlgorithm;
use http::{HeaderMap, HeaderName, HeaderValue};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use xxhash_rust::xxh3::Xxh3Default;
use xxhash_rust::xxh64::Xxh64;

use crate::error::{BAD_DIGEST, Error, INVALID_REQUEST, Result};
use crate::xml::Writer;

pub const HEADER_PREFIX: &str = "x-amz-checksum-";
pub const ALGORITHM_HEADER: HeaderName = HeaderName::from_static("x-amz-checksum-algorithm");
pub const TYPE_HEADER: HeaderName = HeaderName::from_static("x-amz-checksum-type");
pub const FULL_OBJECT: &str = "FULL_OBJECT";
pub const COMPOSITE: &str = "COMPOSITE";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Crc32,
    Crc32c,
    Crc64Nvme,
    Sha1,
    Sha256,
    Sha512,
    Md5,
    XxHash64,
    XxHash3,
    XxHash128,
}

/// Each algorithm in its order, with its name, its header and the bytes of its digest.
const ALGORITHMS: [(Algorithm, &str, &str, usize); 10] = [
    (Algorithm::Crc32, "CRC32", "x-amz-checksum-crc32", 4),
    (Algorithm::Crc32c, "CRC32C", "x-amz-checksum-crc32c", 4),
    (Algorithm::Crc64Nvme, "CRC64NVME", "x-amz-checksum-crc64nvme", 8),
    (Algorithm::Sha1, "SHA1", "x-amz-checksum-sha1", 20),
    (Algorithm::Sha256, "SHA256", "x-amz-checksum-sha256", 32),
    (Algorithm::Sha512, "SHA512", "x-amz-checksum-sha512", 64),
    (Algorithm::Md5, "MD5", "x-amz-checksum-md5", 16),
    (Algorithm::XxHash64, "XXHASH64", "x-amz-checksum-xxhash64", 8),
    (Algorithm::XxHash3, "XXHASH3", "x-amz-checksum-xxhash3", 8),
    (Algorithm::XxHash128, "XXHASH128", "x-amz-checksum-xxhash128", 16),
];

/// It is stored as it is displayed: `CRC32:y/Q5Jg==`, and `-3` after that for one made of three parts' own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    pub digest: Vec<u8>,
    pub parts: Option<usize>,
}

pub struct Hasher(Algorithm, State);

enum State {
    Crc(Box<crc_fast::Digest>),
    Sha1(Sha1),
    Sha256(Sha256),
    Sha512(Box<Sha512>),
    Md5(Md5),
    XxHash64(Xxh64),
    /// For both of its widths.
    XxHash3(Box<Xxh3Default>),
}

impl Algorithm {
    pub fn name(self) -> &'static str {
        ALGORITHMS[self as usize].1
    }

    pub fn named(name: &str) -> Option<Self> {
        ALGORITHMS.iter().find(|row| row.1.eq_ignore_ascii_case(name)).map(|row| row.0)
    }

    pub fn of_header(name: &str) -> Option<Self> {
        Self::named(name.strip_prefix(HEADER_PREFIX)?)
    }

    /// What `x-amz-checksum-algorithm` asks for.
    pub fn requested(headers: &HeaderMap) -> Result<Option<Self>> {
        let unknown = || {
            INVALID_REQUEST
                .saying(format!("A checksum is one of {}.", ALGORITHMS.map(|row| row.1).join(", ")))
        };
        headers.text(ALGORITHM_HEADER).map(|name| Self::named(name).ok_or_else(unknown)).transpose()
    }

    pub fn header(self) -> HeaderName {
        HeaderName::from_static(ALGORITHMS[self as usize].2)
    }

    pub fn element(self) -> String {
        format!("Checksum{}", self.name())
    }

    pub fn crc(self) -> Option<CrcAlgorithm> {
        match self {
            Self::Crc32 => Some(CrcAlgorithm::Crc32IsoHdlc),
            Self::Crc32c => Some(CrcAlgorithm::Crc32Iscsi),
            Self::Crc64Nvme => Some(CrcAlgorithm::Crc64Nvme),
            _ => None,
        }
    }

    fn digest_bytes(self) -> usize {
        ALGORITHMS[self as usize].3
    }

    /// Reads a value in base64.
    pub fn decode(self, text: impl AsRef<[u8]>) -> Option<Checksum> {
        let digest = STANDARD.decode(text).ok().filter(|digest| digest.len() == self.digest_bytes())?;
        Some(Checksum { algorithm: self, digest, parts: None })
    }

    pub fn hasher(self) -> Hasher {
        let state = match (self.crc(), self) {
            (Some(crc), _) => State::Crc(Box::new(crc_fast::Digest::new(crc))),
            (_, Self::Sha1) => State::Sha1(Sha1::new()),
            (_, Self::Sha256) => State::Sha256(Sha256::new()),
            (_, Self::Sha512) => State::Sha512(Box::default()),
            (_, Self::Md5) => State::Md5(Md5::new()),
            (_, Self::XxHash64) => State::XxHash64(Xxh64::new(0)),
            _ => State::XxHash3(Box::default()),
        };
        Hasher(self, state)
    }

    pub fn mismatch(self) -> Error {
        BAD_DIGEST.saying(format!("The {} you specified did not match the calculated checksum.", self.name()))
    }

    fn with_crc(self, value: u64) -> Checksum {
        Checksum {
            algorithm: self,
            digest: value.to_be_bytes()[8 - self.digest_bytes()..].to_vec(),
            parts: None,
        }
    }

    /// The CRC of parts end to end, from each one's CRC and size.
    pub fn concatenate(self, parts: &[(Checksum, u64)]) -> Option<Checksum> {
        let crc = self.crc()?;
        let value = |part: &Checksum| part.digest.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let ((first, _), rest) = parts.split_first()?;
        let append = |whole, (part, size): &(Checksum, u64)| {
            crc_fast::checksum_combine(crc, whole, value(part), *size)
        };
        Some(self.with_crc(rest.iter().fold(value(first), append)))
    }

    /// The checksum of the parts' checksums.
    pub fn compose(self, parts: &[(Checksum, u64)]) -> Checksum {
        let mut hasher = self.hasher();
        parts.iter().for_each(|(part, _)| hasher.update(&part.digest));
        Checksum { parts: Some(parts.len()), ..hasher.finish() }
    }
}

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        match &mut self.1 {
            State::Crc(state) => state.update(bytes),
            State::Sha1(state) => state.update(bytes),
            State::Sha256(state) => state.update(bytes),
            State::Sha512(state) => state.update(bytes),
            State::Md5(state) => state.update(bytes),
            State::XxHash64(state) => state.update(bytes),
            State::XxHash3(state) => state.update(bytes),
        }
    }

    pub fn finish(self) -> Checksum {
        let digest = match self.1 {
            State::Crc(state) => return self.0.with_crc(crc_fast::Digest::finalize(&state)),
            State::Sha1(state) => state.finalize().to_vec(),
            State::Sha256(state) => state.finalize().to_vec(),
            State::Sha512(state) => state.finalize().to_vec(),
            State::Md5(state) => state.finalize().to_vec(),
            State::XxHash64(state) => state.digest().to_be_bytes().to_vec(),
            State::XxHash3(state) if self.0 == Algorithm::XxHash128 => {
                state.digest128().to_be_bytes().to_vec()
            }
            State::XxHash3(state) => state.digest().to_be_bytes().to_vec(),
        };
        Checksum { algorithm: self.0, digest, parts: None }
    }
}

impl Checksum {
    pub fn from_stored(stored: &[u8]) -> Option<Self> {
        let (name, value) = str::from_utf8(stored).ok()?.split_once(':')?;
        let (digest, parts) = value.split_once('-').unwrap_or((value, ""));
        Some(Self { parts: parts.parse().ok(), ..Algorithm::named(name)?.decode(digest)? })
    }

    pub fn value(&self) -> String {
        STANDARD.encode(&self.digest) + &self.parts.map(|count| format!("-{count}")).unwrap_or_default()
    }

    pub fn kind(&self) -> &'static str {
        if self.parts.is_some() { COMPOSITE } else { FULL_OBJECT }
    }

    pub fn show(&self, headers: &mut HeaderMap) {
        self.show_as(self.kind(), headers);
    }

    /// A part's is shown with the type of its object's.
    pub fn show_as(&self, kind: &'static str, headers: &mut HeaderMap) {
        headers.insert(self.algorithm.header(), header::value(self.value()));
        headers.insert(TYPE_HEADER, HeaderValue::from_static(kind));
    }

    pub fn write(&self, xml: &mut Writer) {
        xml.text(&self.algorithm.element(), self.value());
    }

    pub fn write_with_type(&self, xml: &mut Writer) {
        self.write(xml);
        xml.text("ChecksumType", self.kind());
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.algorithm.name(), self.value())
    }
}

#[cfg(test)]
mod tests {
    use super::{Algorithm, Checksum};

    fn of(algorithm: Algorithm, text: &str) -> Checksum {
        let mut hasher = algorithm.hasher();
        hasher.update(text.as_bytes());
        hasher.finish()
    }

    #[test]
    fn the_crc_of_the_whole_follows_from_those_of_its_parts() {
        for algorithm in [Algorithm::Crc32, Algorithm::Crc32c, Algorithm::Crc64Nvme] {
            let parts = ["1234", "", "56789"].map(|text| (of(algorithm, text), text.len() as u64));
            assert_eq!(algorithm.concatenate(&parts), Some(of(algorithm, "123456789")));
            let composite = algorithm.compose(&parts);
            assert_eq!(Checksum::from_stored(composite.to_string().as_bytes()), Some(composite));
        }
    }
}
