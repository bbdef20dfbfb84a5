//! Callers whom an OpenID Connect provider vouches for.

mod provider;
mod rules;
mod settings;

use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::provider::{Journey, Provider, Refused};
use self::rules::{Claims, Rule};
pub use self::settings::ProviderSettings;
use crate::delegation::Delegation;
use crate::{Identity, Key, Resellers, User};

const TOKEN_BYTES_MAX: usize = 20_000;
/// A comma would split a name in an ACL.
const ESCAPED_IN_NAME: &AsciiSet = &CONTROLS.add(b',').add(b'%').add(b' ');

pub struct Providers {
    all: Vec<Provider>,
    resellers: Resellers,
}

/// Whom a provider vouched for. Its rights follow from the rules in force.
#[derive(Clone, Serialize, Deserialize)]
pub struct WebIdentity {
    pub provider: String,
    pub account: String,
    pub claims: Claims,
}

impl WebIdentity {
    pub fn claim(&self, name: &str) -> &str {
        self.claims.get(name).and_then(|values| values.first()).map_or("", String::as_str)
    }
}

impl Providers {
    /// It contacts nobody until a token comes.
    pub fn new(settings: &[ProviderSettings], resellers: &Resellers) -> Result<Self, String> {
        let mut providers = Self { all: Vec::new(), resellers: resellers.clone() };
        for settings in settings {
            let name = &settings.name;
            if name.is_empty()
                || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            {
                return Err(format!(
                    "the name {name:?} under oidc must be letters, digits, hyphens and underscores"
                ));
            }
            if providers.all.iter().any(|known| known.settings.name == *name) {
                return Err(format!("two providers under oidc have the name {name}"));
            }
            let provider = Provider::new(settings).map_err(|cause| format!("oidc {name}: {cause}"))?;
            for rule in &provider.rules {
                let account = rule.settings.account.as_deref().unwrap_or("any");
                providers
                    .identity(account, name, &[rule])
                    .map_err(|cause| format!("oidc {name}: {cause}"))?;
            }
            providers.all.push(provider);
        }
        Ok(providers)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Provider> {
        self.all.iter()
    }

    /// Of the accounts that the rules offer, the caller gets `account`, or else the first.
    pub async fn identify(&self, token: &str, account: Option<&str>) -> Result<WebIdentity, Refused> {
        let token = Some(token.trim()).filter(|token| token.len() <= TOKEN_BYTES_MAX);
        let token = token.ok_or_else(|| Refused::Invalid(format!("it has over {TOKEN_BYTES_MAX} bytes")))?;
        let unchecked: Value = jsonwebtoken::dangerous::insecure_decode_claims(token)
            .map_err(|it| Refused::Invalid(it.to_string()))?;
        let mut outcome = Err(Refused::Invalid("no provider under oidc has its issuer".into()));
        for provider in self.all.iter().filter(|provider| unchecked["iss"] == provider.settings.issuer) {
            if outcome.is_err() {
                outcome =
                    provider.verify(token).await.and_then(|claims| self.admit(provider, &claims, account));
            }
        }
        outcome
    }

    pub async fn redeem(
        &self,
        provider: &Provider,
        code: &str,
        journey: &Journey<'_>,
    ) -> Result<WebIdentity, Refused> {
        self.admit(provider, &provider.redeem(code, journey).await?, None)
    }

    fn admit(
        &self,
        provider: &Provider,
        token: &Value,
        wanted: Option<&str>,
    ) -> Result<WebIdentity, Refused> {
        let claims = rules::relevant(token, &provider.rules);
        let offered = || provider.rules.iter().filter_map(|rule| rule.account_for(&claims));
        let account = offered().find(|account| Some(*account) == wanted).or_else(|| offered().next());
        let account = account.ok_or(Refused::NoRule)?.to_owned();
        let who = WebIdentity { provider: provider.settings.name.clone(), account, claims };
        self.rights_of(&who).map(|_| who).ok_or(Refused::NoRule)
    }

    pub(crate) fn rights_of(&self, who: &WebIdentity) -> Option<Delegation> {
        let is_its =
            |it: &&Provider| it.settings.name == who.provider && it.settings.issuer == who.claim("iss");
        let provider = self.all.iter().find(is_its)?;
        let numbered = provider.rules.iter().zip(1..);
        let (rules, numbers): (Vec<_>, Vec<u32>) =
            numbered.filter(|(rule, _)| rule.account_for(&who.claims) == Some(&who.account)).unzip();
        if rules.is_empty() || who.claim("sub").is_empty() {
            return None;
        }
        // With the slash, no name of Apus's own users is the same.
        let user = format!("{}/{}", who.provider, utf8_percent_encode(who.claim("sub"), ESCAPED_IN_NAME));
        let policies = rules.iter().zip(numbers).filter_map(|(rule, number)| {
            Some((format!("{} rule {number}", who.provider), Arc::clone(rule.policy.as_ref()?)))
        });
        let identity = Arc::new(self.identity(&who.account, &user, &rules).ok()?);
        Some(Delegation { identity, policies: policies.collect(), ..Delegation::default() })
    }

    fn identity(&self, account: &str, user: &str, rules: &[&Rule]) -> Result<Identity, crate::SettingsError> {
        let (stand_in, name) = (format!("{account}:-"), format!("{account}:{user}"));
        let groups = rules.iter().flat_map(|rule| rule.settings.groups.clone()).collect();
        let mut identity =
            User { name: stand_in.clone(), key: Key::new("-"), groups }.identity(&self.resellers)?;
        identity.groups.retain(|group| *group != stand_in);
        identity.groups.push(name.clone());
        Ok(Identity { name, ..identity })
    }
}
