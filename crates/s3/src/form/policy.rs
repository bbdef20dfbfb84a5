//! What the signer of a form allows it to say.

use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::Value;

use super::Fields;
use crate::error::{ACCESS_DENIED, Code, Error, Result, code};
use crate::time;

const INVALID: Code = code(
    400,
    "InvalidPolicyDocument",
    "A policy is JSON in base64, with an expiration and a list of conditions.",
);
const NEED_NO_CONDITION: [&str; 4] = ["awsaccesskeyid", "policy", "signature", "x-amz-signature"];

#[derive(Deserialize)]
pub struct Policy {
    expiration: String,
    conditions: Vec<Value>,
}

impl Policy {
    pub fn parse(encoded: &str) -> Result<Self> {
        let json = STANDARD.decode(encoded.replace(['\r', '\n'], "")).map_err(|_| INVALID)?;
        Ok(serde_json::from_slice(&json).map_err(|_| INVALID)?)
    }

    /// Checks that every condition holds and every field has one, and gives the sizes that the file may have.
    pub fn admit(&self, fields: &Fields, now_seconds: u64) -> Result<RangeInclusive<u64>> {
        let expiration = time::parse_iso(&self.expiration).filter(|_| self.expiration.contains('T'));
        if expiration.ok_or(INVALID)? < now_seconds {
            return Err(denied("Policy expired."));
        }
        let (mut sizes, mut tests) = (0..=u64::MAX, Vec::new());
        for condition in &self.conditions {
            match (condition.as_object(), condition.as_array().map(Vec::as_slice)) {
                (Some(pairs), _) if !pairs.is_empty() => {
                    tests.extend(pairs.iter().map(|(name, value)| ("eq", name.as_str(), value)))
                }
                (_, Some([kind, least, most])) if kind == "content-length-range" => {
                    sizes = size(least)?.max(*sizes.start())..=size(most)?.min(*sizes.end());
                }
                (_, Some([Value::String(kind), Value::String(name), value])) => {
                    tests.push((kind, name.strip_prefix('$').ok_or(INVALID)?, value));
                }
                _ => return Err(INVALID.into()),
            }
        }
        for &(kind, name, value) in &tests {
            let name = name.to_ascii_lowercase();
            let wanted = value.as_str().map_or_else(|| value.to_string(), String::from);
            let given = fields.get(&name).map_or("", String::as_str);
            let holds = match kind.to_ascii_lowercase().as_str() {
                "eq" => given == wanted,
                // A browser goes by the last type of a list.
                "starts-with" if name == "content-type" => {
                    given.split(',').all(|one| one.trim().starts_with(&wanted))
                }
                "starts-with" => given.starts_with(&wanted),
                _ => return Err(INVALID.into()),
            };
            if !holds {
                return Err(denied(&format!("Policy Condition failed: [\"{kind}\", \"${name}\", {value}]")));
            }
        }
        let is_covered = |field: &String| {
            NEED_NO_CONDITION.contains(&field.as_str())
                || field.starts_with("x-ignore-")
                || tests.iter().any(|(_, name, _)| name.eq_ignore_ascii_case(field))
        };
        match fields.keys().find(|field| !is_covered(field)) {
            Some(field) => Err(denied(&format!("Extra input fields: {field}"))),
            None => Ok(sizes),
        }
    }
}

fn size(value: &Value) -> Result<u64> {
    Ok(value.as_u64().or_else(|| value.as_str()?.parse().ok()).ok_or(INVALID)?)
}

fn denied(reason: &str) -> Error {
    ACCESS_DENIED.saying(format!("Invalid according to Policy: {reason}"))
}
