//! Whom a statement of a bucket's policy is about.

use crate::invalid::{Invalid, Result};
use crate::json::Json;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Principal {
    /// Also those who haven't signed in.
    Everyone,
    Account(String),
    User {
        account: String,
        name: String,
    },
}

impl Principal {
    pub(crate) fn read_all(element: &Json) -> Result<Vec<Self>> {
        if let Ok("*") = element.text() {
            return Ok(vec![Self::Everyone]);
        }
        let lists = element.only(["AWS", "CanonicalUser"])?.into_iter().flatten();
        let all = lists.map(|list| list.each_text(Self::read)).collect::<Result<Vec<_>>>()?.concat();
        if all.is_empty() { Err(Invalid::new("it names nobody")) } else { Ok(all) }
    }

    fn read(text: &str) -> Result<Self> {
        let user = |account: &str, name: &str| Self::User { account: account.into(), name: name.into() };
        let principal = match text.strip_prefix("arn:aws:iam::").map(|rest| rest.split_once(':')) {
            _ if text == "*" => return Ok(Self::Everyone),
            Some(Some((account, "root"))) => Some(Self::Account(account.into())),
            Some(Some((account, rest))) => rest.strip_prefix("user/").map(|name| user(account, name)),
            _ if text.starts_with("arn:") => None,
            _ => Some(
                text.split_once(':')
                    .map_or(Self::Account(text.into()), |(account, name)| user(account, name)),
            ),
        };
        let is_name = |text: &String| !text.is_empty() && !text.contains('*') && !text.contains("${");
        let is_whole = |principal: &Self| match principal {
            Self::Everyone => true,
            Self::Account(account) => is_name(account),
            Self::User { account, name } => is_name(account) && is_name(name),
        };
        principal.filter(is_whole).ok_or_else(|| {
            Invalid::new(format!(
                "{text:.100} is none of *, arn:aws:iam::ACCOUNT:root and arn:aws:iam::ACCOUNT:user/USER"
            ))
        })
    }
}
