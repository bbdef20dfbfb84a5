//! The list of a static large object's segments. It is stored as the JSON that Swift stores and serves.

use std::ops::Range;

use apus_store::{ContainerName, Error, Etag, Kind, Object, ObjectName, Store, Whole};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json;
use crate::memory::Loan;

/// A manifest's text, and the two forms that it passes through.
const LOADING_FACTOR: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    /// Bytes that the manifest holds itself.
    Data(Bytes),
    Object(Box<Reference>),
}

/// An object in the manifest's account, as it was when the manifest was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub container: ContainerName,
    pub object: ObjectName,
    pub whole: Whole,
    /// The part of it that is used, unless that is all.
    pub range: Option<Range<u64>>,
    /// Whether it is a static large object itself.
    pub is_manifest: bool,
    pub content_type: Option<String>,
    pub last_modified: Option<String>,
}

/// The segments that a download has in memory.
#[derive(Default)]
pub(super) struct Segments {
    pub list: Vec<Segment>,
    bytes: usize,
    loan: Loan,
}

impl Segments {
    pub async fn load(store: &Store, object: &Object) -> Result<Self, Error> {
        let (Manifest { segments: mut list }, mut loan) = Manifest::load_on_loan(store, object).await?;
        for segment in &mut list {
            if let Segment::Object(reference) = segment {
                (reference.content_type, reference.last_modified) = (None, None);
            }
        }
        let bytes = list.iter().map(Segment::memory_bytes).sum();
        loan.shrink_to(bytes);
        Ok(Self { list, bytes, loan })
    }

    /// For segments that another task has loaded.
    pub fn note_loan(&self) {
        self.loan.note();
    }

    /// Adds a segment if there is memory for it. The first always fits.
    pub fn try_push(&mut self, segment: Segment) -> bool {
        let bytes = self.bytes + segment.memory_bytes();
        let fits = self.loan.try_spare(bytes.next_power_of_two()) || self.list.is_empty();
        if fits {
            self.bytes = bytes;
            self.list.push(segment);
        }
        fits
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_modified: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    range: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sub_slo: Option<bool>,
}

impl Manifest {
    /// Reads an object of [`Kind::Manifest`].
    pub async fn load(store: &Store, object: &Object) -> Result<Self, Error> {
        Ok(Self::load_on_loan(store, object).await?.0)
    }

    pub(crate) async fn load_on_loan(store: &Store, object: &Object) -> Result<(Self, Loan), Error> {
        let mut loan = Loan::default();
        loan.cover(usize::try_from(object.size).unwrap_or(usize::MAX).saturating_mul(LOADING_FACTOR)).await?;
        let json = store.read(object, 0..object.size).await?.into_bytes().await?;
        let malformed = || Error::Unusable("a large object's manifest is malformed".into());
        Ok((Self::decode(&json).ok_or_else(malformed)?, loan))
    }

    pub fn decode(json: &[u8]) -> Option<Self> {
        let stored: Vec<Stored> = serde_json::from_slice(json).ok()?;
        Some(Self { segments: stored.into_iter().map(Segment::decode).collect::<Option<_>>()? })
    }

    pub fn encode(&self) -> Bytes {
        json::encode(&Vec::from_iter(self.segments.iter().map(Segment::encode)))
    }

    /// The form in which a client uploads it.
    pub fn encode_as_upload(&self) -> Bytes {
        let item = |stored: Stored| {
            let fields = [
                ("data", Value::from(stored.data)),
                ("etag", stored.hash.into()),
                ("path", stored.name.into()),
                ("range", stored.range.into()),
                ("size_bytes", stored.bytes.into()),
            ];
            Value::from_iter(fields.into_iter().filter(|(_, value)| !value.is_null()))
        };
        json::encode(&Vec::from_iter(self.segments.iter().map(Segment::encode).map(item)))
    }

    /// The large object's size and ETag. `None` if its size can't be counted.
    pub fn whole(&self) -> Option<Whole> {
        let (mut size, mut md5) = (0_u64, Md5::new());
        for segment in &self.segments {
            size = size.checked_add(segment.size())?;
            md5.update(match segment {
                Segment::Data(data) => hex::encode(Md5::digest(data)),
                Segment::Object(object) => match object.range_text() {
                    Some(range) => format!("{}:{range};", object.whole.etag),
                    None => object.whole.etag.to_string(),
                },
            });
        }
        Some(Whole { size, etag: Etag(md5.finalize().into()) })
    }

    /// Where each segment lies in the whole.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        let place = |end: &mut u64, segment: &Segment| {
            let start = std::mem::replace(end, end.saturating_add(segment.size()));
            Some(start..*end)
        };
        self.segments.iter().scan(0, place).collect()
    }
}

impl Segment {
    /// How many bytes it adds to the whole.
    pub fn size(&self) -> u64 {
        match self {
            Self::Data(data) => data.len() as u64,
            Self::Object(object) => object.range.as_ref().map_or(object.whole.size, |it| it.end - it.start),
        }
    }

    fn memory_bytes(&self) -> usize {
        2 * size_of::<Self>()
            + match self {
                Self::Data(data) => data.len(),
                Self::Object(it) => size_of::<Reference>() + it.container.len() + it.object.len(),
            }
    }

    fn decode(stored: Stored) -> Option<Self> {
        if let Some(data) = stored.data {
            return Some(Self::Data(STANDARD.decode(data).ok()?.into()));
        }
        let name = stored.name?;
        let (container, object) = name.trim_start_matches('/').split_once('/')?;
        let whole = Whole { size: stored.bytes?, etag: stored.hash?.parse().ok()? };
        let range = match stored.range {
            Some(text) => {
                let (first, last) = text.split_once('-')?;
                let range = first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?;
                Some(Some(range).filter(|range| !range.is_empty() && range.end <= whole.size)?)
            }
            None => None,
        };
        Some(Self::Object(Box::new(Reference {
            container: ContainerName::new(container).ok()?,
            object: ObjectName::new(object).ok()?,
            whole,
            range,
            is_manifest: stored.sub_slo == Some(true),
            content_type: stored.content_type,
            last_modified: stored.last_modified,
        })))
    }

    fn encode(&self) -> Stored {
        match self {
            Self::Data(data) => Stored { data: Some(STANDARD.encode(data)), ..Stored::default() },
            Self::Object(object) => Stored {
                data: None,
                name: Some(object.name()),
                bytes: Some(object.whole.size),
                hash: Some(object.whole.etag.to_string()),
                content_type: object.content_type.clone(),
                last_modified: object.last_modified.clone(),
                range: object.range_text(),
                sub_slo: object.is_manifest.then_some(true),
            },
        }
    }
}

impl Reference {
    /// All of `stored`, which has these names.
    pub fn new(container: ContainerName, object: ObjectName, stored: &Object) -> Self {
        let is_manifest = matches!(stored.kind, Kind::Manifest(_));
        let whole = stored.whole();
        Self { container, object, whole, range: None, is_manifest, content_type: None, last_modified: None }
    }

    /// `/container/object`.
    pub fn name(&self) -> String {
        format!("/{}/{}", self.container, self.object)
    }

    /// The first and the last byte, such as `0-99`.
    pub fn range_text(&self) -> Option<String> {
        self.range.as_ref().map(|range| format!("{}-{}", range.start, range.end - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::Manifest;

    const HASH: &str = "900150983cd24fb0d6963f7d28e17f72";

    #[test]
    fn a_manifest_reads_back_as_it_was_written() {
        let json = format!(
            r#"[{{"name": "/c/a/\u00e9\ud83d\udc26", "bytes": 3, "hash": "{HASH}", "range": "1-2"}}, {{"data": "eHl6"}}]"#
        );
        let manifest = Manifest::decode(json.as_bytes()).unwrap();
        assert_eq!(manifest.ranges(), [0..2, 2..5]);
        assert_eq!(manifest.encode(), json);
    }

    #[test]
    fn a_malformed_manifest_is_refused() {
        for fields in [r#""name":"/c""#, r#""name":"/c/o","range":"2-1""#, r#""name":"/c/o","range":"0-3""#] {
            let json = format!(r#"[{{{fields},"bytes":3,"hash":"{HASH}"}}]"#);
            assert_eq!(Manifest::decode(json.as_bytes()), None, "{json}");
        }
    }

    #[test]
    fn a_size_too_large_to_count_is_noticed() {
        let segment = format!(r#"{{"name":"/c/o","bytes":{},"hash":"{HASH}"}}"#, u64::MAX);
        assert_eq!(Manifest::decode(format!("[{segment},{segment}]").as_bytes()).unwrap().whole(), None);
    }
}
