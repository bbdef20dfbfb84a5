//! Who may manage whom.
//!
//! | The caller | May |
//! |---|---|
//! | has a scope, a key that expires, or a derived session | change nothing |
//! | is outside its scope, or meets a Deny of its own policies | nothing |
//! | is a reseller admin, and has no scope | anything |
//! | is the user itself | see the user, and manage its keys |
//! | owns the account, or has a policy that allows it | manage those of its users that are in no group beyond its own |

use apus_auth::rights::{Names, Rule};
use apus_auth::{Auth, Identity, ResellerRole, User};
use apus_iam::{Action, Effect, Request};
use serde_json::json;

use super::refusal::{Refusal, Result};
use crate::conditions::Conditions;
use crate::requester::Requester;

/// Checks the right to `action` on the user `name`, who is, or is to be, each of `states`.
pub(super) fn authorize(
    auth: &Auth,
    caller: &Requester,
    action: Action,
    name: &str,
    states: &[&User],
) -> Result<()> {
    let (account, user) = name.split_once(':').unwrap_or((name, ""));
    let resource = format!("{account}:user/{user}");
    let facts = Conditions { requester: caller, account, ..Conditions::of(caller) };
    let outcome = match caller.identity() {
        Some(identity) => judge(
            auth,
            (caller, identity),
            &Request { action, resource: &resource, facts: &facts },
            (name, states),
        ),
        None => Err("the caller has not signed in".into()),
    };
    caller.note(|| {
        let (Ok(rule) | Err(rule)) = &outcome;
        json!({"action": action.name(), "subject": name, "allowed": outcome.is_ok(), "rule": rule})
    });
    let who = caller.identity().map_or("a stranger", |identity| &identity.name);
    outcome
        .map(drop)
        .map_err(|rule| Refusal::Denied(format!("{who} may not {} on {name}: {rule}", action.name())))
}

/// Either way it gives the rule that decided.
fn judge(
    auth: &Auth,
    (caller, identity): (&Requester, &Identity),
    request: &Request<'_>,
    (name, states): (&str, &[&User]),
) -> std::result::Result<String, String> {
    let is_read = ["iam:Get", "iam:List"].iter().any(|start| request.action.name().starts_with(start));
    if let Some(delegation) = &caller.delegation {
        if delegation.is_confined() && !is_read {
            return Err("a scoped or temporary key changes no user and no key".into());
        }
        let is_outside = delegation.scopes.iter().any(|scope| scope.bucket.is_some());
        if let Some(rule) = is_outside.then_some(Rule::Scope).or_else(|| delegation.bar(request)) {
            return Err(rule.to_string());
        }
    }
    if identity.reseller == ResellerRole::Admin && !caller.is_scoped() {
        return Ok("the caller is a reseller admin".into());
    }
    let account = name.split_once(':').map_or(name, |(account, _)| account);
    if identity.keystone.is_some() || account != Names::of(identity).account {
        return Err("the caller is no admin; that takes the group .reseller_admin".into());
    }
    let is_personal =
        matches!(request.action, Action::CreateAccessKey | Action::UpdateAccessKey | Action::DeleteAccessKey)
            || (is_read && request.action != Action::ListUsers);
    if name == identity.name && is_personal {
        return Ok("users manage their own keys".into());
    }
    let by_policy = || caller.delegation.as_ref()?.own(Effect::Allow, request);
    let rule = identity.accounts.contains(&identity.home).then_some(Rule::Ownership).or_else(by_policy);
    let rule = rule.ok_or("the caller is no owner of the account; that takes the group .admin")?;
    let is_within = |user: &&User| {
        auth.identity_of(user).is_ok_and(|other| {
            other.reseller <= identity.reseller
                && other.groups.iter().all(|group| *group == other.name || identity.is_in(group))
        })
    };
    match is_read || states.iter().all(is_within) {
        true => Ok(rule.to_string()),
        false => Err("the user has, or would have, a group that the caller lacks".into()),
    }
}
