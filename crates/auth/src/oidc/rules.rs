//! From a token's claims to an account, groups and policies.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_iam::{Policy, Purpose};
use serde_json::Value;

use super::settings::RuleSettings;
use crate::PathPattern;
use crate::delegation::TOO_MANY_GROUPS;

/// Those that a policy can ask about, whatever the rules are.
const KEPT: [&str; 5] = ["aud", "email", "iss", "preferred_username", "sub"];
const VALUE_BYTES_MAX: usize = 255;
/// Policies ask about `groups` too, but a session's token must fit in a cookie.
const GROUPS_BYTES_MAX: usize = 1024;

pub(super) type Claims = BTreeMap<String, Vec<String>>;

pub(super) struct Rule {
    wanted: Vec<(String, PathPattern)>,
    pub settings: RuleSettings,
    pub policy: Option<Arc<Policy>>,
}

impl Rule {
    pub fn new(settings: &RuleSettings) -> Result<Self, String> {
        if settings.claims.is_empty() {
            return Err(r#"it names no claims; for everyone, write claims = { sub = "*" }"#.into());
        }
        if settings.account.is_some() == settings.account_claim.is_some() {
            return Err("it needs either account or account_claim".into());
        }
        let policy = settings.policy.as_ref().map(|text| Policy::parse(text.as_bytes(), Purpose::Caller));
        Ok(Self {
            wanted: settings
                .claims
                .iter()
                .map(|(name, value)| (name.clone(), PathPattern::of_text(value)))
                .collect(),
            settings: settings.clone(),
            policy: policy.transpose().map_err(|cause| format!("policy: {cause}"))?.map(Arc::new),
        })
    }

    /// The account in which it gives rights to a token with these claims.
    pub fn account_for<'a>(&'a self, claims: &'a Claims) -> Option<&'a str> {
        let values = |name: &str| claims.get(name).map_or(&[][..], Vec::as_slice);
        let fits =
            self.wanted.iter().all(|(name, wanted)| values(name).iter().any(|value| wanted.matches(value)));
        let claimed = || match values(self.settings.account_claim.as_ref()?) {
            [account] if !account.contains(':') => Some(&**account),
            _ => None,
        };
        self.settings.account.as_deref().or_else(claimed).filter(|_| fits)
    }
}

/// What a session keeps of a token: the usual claims, and of any others the values that a rule looks for.
pub(super) fn relevant(token: &Value, rules: &[Rule]) -> Claims {
    let mut claims = Claims::new();
    let mut keep = |name: &str, wanted: Option<&PathPattern>| {
        let claim = if name.starts_with('/') { token.pointer(name) } else { token.get(name) };
        // Anyone can type another's address into a profile.
        let claim = claim.filter(|_| name != "email" || token["email_verified"] == true);
        let values = claim
            .map_or(&[][..], |claim| claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice));
        for value in values.iter().filter(|value| !value.is_null()) {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            if text.len() <= VALUE_BYTES_MAX && wanted.is_none_or(|wanted| wanted.matches(&text)) {
                let known = claims.entry(name.to_owned()).or_default();
                known.extend(Some(text).filter(|text| !known.contains(text)));
            }
        }
    };
    KEPT.into_iter().for_each(|name| keep(name, None));
    for rule in rules {
        rule.wanted.iter().for_each(|(name, wanted)| keep(name, Some(wanted)));
        rule.settings.account_claim.iter().for_each(|name| keep(name, None));
    }
    if token["groups"].to_string().len() <= GROUPS_BYTES_MAX {
        keep("groups", None);
    } else {
        claims.insert(TOO_MANY_GROUPS.into(), Vec::new());
    }
    claims
}
