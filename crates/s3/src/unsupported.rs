//! Headers that ask for what Apus lacks. A request that wants such protection must not succeed without it.

use http::HeaderMap;

use crate::blank;
use crate::encryption::{BUCKET_KEY, HEADER as ENCRYPTION, KEY_ID, OWN_KEY, SOURCE_KEY};
use crate::error::{NOT_IMPLEMENTED, Result};
use crate::query::Query;

const STARTS: [&str; 6] = [
    ENCRYPTION,
    "x-amz-bucket-namespace",
    "x-amz-copy-source-server-side-encryption",
    "x-amz-if-match-",
    "x-amz-mfa",
    "x-amz-write-offset-bytes",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Or its parts.
    ReadingObject,
    Reading,
    MakingBucket,
    /// A PUT, a copy or a step of an upload.
    WritingObject,
    Changing,
}

/// Presigners move headers into the query, so that is looked at too.
pub fn refuse(purpose: Purpose, headers: &HeaderMap, query: &Query) -> Result<()> {
    let is_amazons = |name: &str| name.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("x-amz-"));
    for (name, value) in headers.iter().filter(|(name, _)| name.as_str().starts_with("x-amz-")) {
        check(purpose, name.as_str(), value.as_bytes(), headers)?;
    }
    for (name, value) in
        query.iter().filter(|(name, _)| is_amazons(name) && !crate::signature::is_own_parameter(name))
    {
        check(purpose, &name.to_ascii_lowercase(), value.as_bytes(), headers)?;
    }
    Ok(())
}

fn check(purpose: Purpose, name: &str, value: &[u8], headers: &HeaderMap) -> Result<()> {
    let is_creation = purpose == Purpose::MakingBucket;
    // Only a signed link's parameters have become headers, and only headers are obeyed.
    let is_obeyed = || match purpose {
        Purpose::ReadingObject => OWN_KEY.contains(&name) && headers.contains_key(name),
        Purpose::WritingObject => {
            [[ENCRYPTION, KEY_ID, BUCKET_KEY], OWN_KEY, SOURCE_KEY].as_flattened().contains(&name)
                && headers.contains_key(name)
        }
        _ => false,
    };
    let is_lacking = match name {
        _ if blank::is_blank(name, value) || is_obeyed() => false,
        // A reader that brings a key believes that the object is encrypted.
        _ if matches!(purpose, Purpose::Reading | Purpose::ReadingObject) => {
            name.starts_with(ENCRYPTION) && name.contains("-customer-")
        }
        // These two count only for a new bucket.
        "x-amz-bucket-object-lock-enabled" => !is_creation && !value.eq_ignore_ascii_case(b"false"),
        "x-amz-object-ownership" => !is_creation && value != b"ObjectWriter",
        _ => STARTS.iter().any(|start| name.starts_with(start)),
    };
    if is_lacking {
        Err(NOT_IMPLEMENTED
            .saying(format!("{name} is not supported here; leave it out."))
            .with("Header", name))
    } else {
        Ok(())
    }
}
