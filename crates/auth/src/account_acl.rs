use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// `X-Account-Access-Control`: the groups that hold each level of access to a whole account.
#[derive(Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AccountAcl {
    pub admin: Vec<String>,
    pub read_only: Vec<String>,
    pub read_write: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("expected a JSON object of lists named admin, read-write or read-only: {0}")]
pub struct AccountAclError(#[from] serde_json::Error);

impl FromStr for AccountAcl {
    type Err = AccountAclError;

    fn from_str(json: &str) -> Result<Self, AccountAclError> {
        if json.is_empty() {
            return Ok(Self::default());
        }
        // Going through a map refuses the array that serde would also take for a struct.
        let object: serde_json::Map<_, _> = serde_json::from_str(json)?;
        Ok(serde_json::from_value(object.into())?)
    }
}

#[cfg(test)]
mod tests {
    use super::AccountAcl;

    #[test]
    fn only_an_object_of_known_lists_is_an_account_acl() {
        assert_eq!("".parse::<AccountAcl>().unwrap(), AccountAcl::default());
        assert_eq!(r#"{"read-only":["a"]}"#.parse::<AccountAcl>().unwrap().read_only, ["a"]);
        for json in ["[]", "x", r#"{"owner":[]}"#, r#"{"admin":"a"}"#, r#"{"admin":[1]}"#] {
            assert!(json.parse::<AccountAcl>().is_err(), "{json}");
        }
    }
}
