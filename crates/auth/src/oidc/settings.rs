use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::Key;

/// An OpenID Connect provider whose tokens Apus believes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    /// Part of its users' names, so it must not change.
    pub name: String,
    /// Exactly as the tokens' `iss` has it.
    pub issuer: String,
    /// The audience that its tokens must name.
    pub client_id: String,
    pub client_secret: Option<Key>,
    /// Offers it on the console's sign-in page.
    pub console: bool,
    /// What the console asks for, beside `openid`.
    pub scopes: Vec<String>,
    /// A PEM file of authorities to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Where its keys are, if that is not the issuer's host. A path names a file.
    pub keys: Option<String>,
    /// Where codes are redeemed, if that is not the issuer's host.
    pub token_url: Option<String>,
    pub rules: Vec<RuleSettings>,
}

/// What a token with certain claims may do.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuleSettings {
    /// Each must have this value, in which `*` stands for any text. A name that starts with `/` is a JSON pointer.
    pub claims: BTreeMap<String, String>,
    pub account: Option<String>,
    /// The claim that names the account.
    pub account_claim: Option<String>,
    pub groups: Vec<String>,
    pub policy: Option<String>,
}
