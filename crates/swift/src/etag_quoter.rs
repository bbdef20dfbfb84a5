//! ETags in quotes, as HTTP specifies them, for the accounts and containers that ask.

use apus_store::{Found, Properties};
use http::HeaderMap;

use crate::header::is_true;
use crate::metadata::{Edits, Setting};
use crate::refusal::Result;

const KEY: &str = "quote-etags";
pub const ACCOUNT: Setting = Setting { header: "x-account-rfc-compliant-etags", key: KEY };
pub const CONTAINER: Setting = Setting { header: "x-container-rfc-compliant-etags", key: KEY };

pub fn edit(setting: Setting<'_>, headers: &HeaderMap, edits: &mut Edits) -> Result<()> {
    edits.take(setting, headers, |text| Ok(if is_true(text) { "True" } else { "False" }.to_owned()))
}

/// The container's choice, or else the account's, or else `default`.
pub fn applies(found: &Found, default: bool) -> bool {
    let choice = |properties: &Properties| properties.system.text(KEY).map(is_true);
    let of_account = || choice(&found.account.as_ref()?.properties);
    found
        .container
        .as_ref()
        .and_then(|container| choice(&container.properties))
        .or_else(of_account)
        .unwrap_or(default)
}
