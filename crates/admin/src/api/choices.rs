//! What an account's containers can be given, for the console's forms.

use apus_service::Requester;
use http::StatusCode;
use serde::Serialize;

use super::{Refusal, Result};
use crate::shared::Shared;

#[derive(Serialize)]
pub(super) struct Choices {
    /// Those that aren't retired, with the default one first.
    policies: Vec<String>,
    webhooks: Vec<String>,
    remotes: Vec<String>,
    is_encrypted: bool,
}

pub(super) fn of(admin: &Shared, caller: &Requester, account: &str) -> Result<Choices> {
    if !caller.is_reseller_admin() && caller.identity().is_none_or(|identity| identity.home != account) {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            format!("{} is no user of {account}", caller.name()),
        ));
    }
    let (store, targets) = (&admin.node.store, &admin.office.targets);
    let mut policies = Vec::from_iter(store.policies().iter().filter(|policy| !policy.retired));
    policies.sort_by_key(|policy| !policy.default);
    let [webhooks, remotes] = [&targets.webhooks, &targets.remotes].map(|offers| {
        offers.iter().filter(|offer| offer.is_open_to(account)).map(|offer| offer.name.clone()).collect()
    });
    let policies = policies.into_iter().map(|policy| policy.name.clone()).collect();
    Ok(Choices { policies, webhooks, remotes, is_encrypted: store.is_encrypted() })
}
