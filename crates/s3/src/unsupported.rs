//! Headers that ask for what Apus lacks. A request that wants such protection must not succeed without it.

use http::{HeaderMap, Method};

use crate::blank;
use crate::error::{NOT_IMPLEMENTED, Result};
use crate::query::Query;

const ENCRYPTION: &str = "x-amz-server-side-encryption";
const STARTS: [&str; 6] = [
    ENCRYPTION,
    "x-amz-bucket-namespace",
    "x-amz-copy-source-server-side-encryption",
    "x-amz-if-match-",
    "x-amz-mfa",
    "x-amz-write-offset-bytes",
];

/// Presigners move headers into the query, so that is looked at too.
pub fn refuse((method, is_creation): (&Method, bool), headers: &HeaderMap, query: &Query) -> Result<()> {
    let is_amazons = |name: &str| name.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("x-amz-"));
    for (name, value) in headers.iter().filter(|(name, _)| name.as_str().starts_with("x-amz-")) {
        check((method, is_creation), name.as_str(), value.as_bytes())?;
    }
    for (name, value) in
        query.iter().filter(|(name, _)| is_amazons(name) && !crate::signature::is_own_parameter(name))
    {
        check((method, is_creation), &name.to_ascii_lowercase(), value.as_bytes())?;
    }
    Ok(())
}

fn check((method, is_creation): (&Method, bool), name: &str, value: &[u8]) -> Result<()> {
    let is_lacking = match name {
        _ if blank::is_blank(name, value) => false,
        // A reader that brings a key believes that the object is encrypted.
        _ if matches!(*method, Method::GET | Method::HEAD) => {
            name.starts_with(ENCRYPTION) && name.contains("-customer-")
        }
        // These two count only for a new bucket.
        "x-amz-bucket-object-lock-enabled" => !is_creation && !value.eq_ignore_ascii_case(b"false"),
        "x-amz-object-ownership" => !is_creation && value != b"ObjectWriter",
        _ => STARTS.iter().any(|start| name.starts_with(start)),
    };
    if is_lacking {
        Err(NOT_IMPLEMENTED.saying(format!("{name} is not supported; leave it out.")).with("Header", name))
    } else {
        Ok(())
    }
}
