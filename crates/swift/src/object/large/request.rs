//! The manifest that a client uploads.

use apus_gateway::{ByteRanges, Selection};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::StatusCode;
use serde_json::{Map, Value};

use crate::limits;
use crate::path::{ObjectPath, Target};
use crate::refusal::{Refusal, Result};

const TOO_SMALL: &str = "too small; each segment must be at least 1 byte.";

pub enum Item {
    Data(Bytes),
    Object(Box<Wanted>),
}

/// An object, and what the client believes of it.
pub struct Wanted {
    /// As the client wrote it.
    pub name: String,
    pub path: ObjectPath,
    pub etag: Option<String>,
    pub size: Option<u64>,
    pub range: Option<ByteRanges>,
}

/// Reads the JSON for a manifest that is to be stored at `manifest`.
pub fn parse(json: &[u8], manifest: &ObjectPath) -> Result<Vec<Item>> {
    let too_large = |message| Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message);
    // Every value but the first follows one of these, and takes far more memory than its text.
    if json.iter().filter(|byte| b",:[".contains(byte)).count() > limits::MANIFEST_VALUES {
        return Err(too_large(format!(
            "Number of values in a manifest must be <= {}",
            limits::MANIFEST_VALUES
        )));
    }
    let list = match serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)) {
        Ok(Value::Array(list)) => list,
        Ok(_) => return Err(Refusal::bad_request("Manifest must be a list.\n")),
        Err(_) => return Err(Refusal::bad_request("Manifest must be valid JSON.\n")),
    };

    let (mut items, mut faults) = (Vec::new(), String::new());
    for (index, value) in list.iter().enumerate() {
        match item(value, manifest, index + 1 == list.len()) {
            Ok(item) => items.push(item),
            Err(fault) => faults += &format!("Index {index}: {fault}\n"),
        }
    }
    if !list.is_empty() && list.iter().all(|value| value.get("data").is_some()) {
        faults += "Inline data segments require at least one object-backed segment.\n";
    }
    if !faults.is_empty() {
        return Err(Refusal::bad_request(faults));
    }
    if items.iter().filter(|item| matches!(item, Item::Object(_))).count() > limits::MANIFEST_SEGMENTS {
        return Err(too_large(format!(
            "Number of object-backed segments must be <= {}",
            limits::MANIFEST_SEGMENTS
        )));
    }
    Ok(items)
}

fn item(value: &Value, manifest: &ObjectPath, is_last: bool) -> Result<Item, String> {
    let fields = value.as_object().ok_or("not a JSON object")?;
    let allowed = match (fields.get("data"), fields.get("path")) {
        (Some(_), _) => &["data"][..],
        (None, Some(_)) => &["path", "etag", "size_bytes", "range"],
        (None, None) => return Err("expected keys to include one of 'data' or 'path'".into()),
    };
    let mut unknown: Vec<_> = fields
        .keys()
        .filter(|key| !allowed.contains(&key.as_str()))
        .map(|key| Value::from(&**key).to_string())
        .collect();
    if !unknown.is_empty() {
        unknown.sort();
        return Err(format!("extraneous keys {}", unknown.join(", ")));
    }
    let Some(data) = fields.get("data") else {
        return Ok(Item::Object(Box::new(wanted(fields, manifest, is_last)?)));
    };
    let data =
        data.as_str().and_then(|text| STANDARD.decode(text).ok()).ok_or("data must be valid base64")?;
    if data.is_empty() {
        return Err(TOO_SMALL.into());
    }
    Ok(Item::Data(data.into()))
}

fn wanted(fields: &Map<String, Value>, manifest: &ObjectPath, is_last: bool) -> Result<Wanted, &'static str> {
    let field = |name| fields.get(name).filter(|value| !value.is_null());
    let name = field("path").and_then(Value::as_str).ok_or("\"path\" must be a string")?;
    let etag =
        field("etag").map(|etag| etag.as_str().ok_or("\"etag\" must be a string or null (if provided)"));
    let etag = etag.transpose()?.map(String::from);
    let Ok(Target::Object(path)) = Target::within(manifest.account.clone(), name.trim_start_matches('/'))
    else {
        return Err("path does not refer to an object. Path must be of the form /container/object.");
    };
    let number = |value: &Value| match value {
        Value::String(text) => text.trim().parse().ok(),
        // Some languages write every number with a fraction.
        _ => value.as_u64().or_else(|| Some(value.as_f64().filter(|it| *it >= 0.0)? as u64)),
    };
    let size = field("size_bytes").map(|size| number(size).ok_or("invalid size_bytes")).transpose()?;
    if size == Some(0) && !is_last {
        return Err(TOO_SMALL);
    }
    if path == *manifest {
        return Err("manifest must not include itself as a segment");
    }

    let range = match field("range").map(Value::as_str) {
        None | Some(Some("")) => None,
        Some(Some(text)) if text.contains(',') => return Err("multiple ranges (only one allowed)"),
        Some(text) => Some(
            text.and_then(|text| ByteRanges::parse(format!("bytes={text}").as_bytes()))
                .ok_or("invalid range")?,
        ),
    };
    if range.as_ref().zip(size).is_some_and(|(range, size)| range.select(size) == Selection::Unsatisfiable) {
        return Err("unsatisfiable range");
    }
    Ok(Wanted { name: name.to_owned(), path, etag, size, range })
}
