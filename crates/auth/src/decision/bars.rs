//! What refuses a request whatever is granted: a scope that it is outside of, or a Deny.

use apus_iam::{Action, Effect, Fact, Key, Principal, Request};

use super::facts::{Facts, Rule, Source};
use super::names::{Nameless, Names};
use crate::delegation::{Delegation, Scope};
use crate::operation::{Intent, Operation};
use crate::{Identity, Level};

impl Delegation {
    /// The part of a decision that rests on the caller's own policies alone.
    pub fn bar(&self, request: &Request<'_>) -> Option<Rule<'_>> {
        for policy in self.scopes.iter().filter_map(|scope| scope.policy.as_ref()) {
            if let Some(statement) = policy.find(Effect::Deny, request, |_| true) {
                return Some(Rule::Statement(Source::Scope, statement));
            }
            if policy.find(Effect::Allow, request, |_| true).is_none() {
                return Some(Rule::Scope);
            }
        }
        self.own(Effect::Deny, request)
    }

    /// The statement of the user's own policies that has this effect.
    pub fn own(&self, effect: Effect, request: &Request<'_>) -> Option<Rule<'_>> {
        self.policies.iter().find_map(|(name, policy)| {
            policy
                .find(effect, request, |_| true)
                .map(|statement| Rule::Statement(Source::User(name), statement))
        })
    }
}

impl Scope {
    /// Leaves its policy aside. A key for a bucket works in it, and doesn't set it up.
    pub(super) fn covers(&self, operation: Operation, facts: &Facts<'_>, request: &Request<'_>) -> bool {
        let needs = operation.needs();
        let is_read = matches!(needs.intent, Intent::Read | Intent::List);
        if self.is_read_only && !is_read {
            return false;
        }
        let Some((account, bucket)) = &self.bucket else { return true };
        if operation == Operation::ListBuckets {
            return true;
        }
        let shows_names = needs.intent == Intent::List
            || operation == Operation::GetBucketSetting(Action::ListenBucketNotification);
        (facts.account, facts.container) == (account, Some(bucket))
            && operation != Operation::BypassGovernance
            && match facts.object {
                Some(name) if needs.level == Level::Object || operation.is_about_access() => {
                    name.starts_with(&self.prefix)
                }
                _ if shows_names => match request.facts.get(&Key::Prefix) {
                    Fact::One(prefix) => prefix.starts_with(&self.prefix),
                    _ => self.prefix.is_empty(),
                },
                _ if needs.level == Level::Object => self.prefix.is_empty(),
                _ => (is_read && !operation.is_about_policy()) || operation == Operation::CreateBucket,
            }
    }
}

pub(super) fn by_bucket_policy<'a>(
    caller: Option<&Identity>,
    facts: &Facts<'a>,
    request: &Request<'_>,
) -> Option<Rule<'a>> {
    let (policy, names) = (facts.grants.policy?, caller.map(Names::of));
    let is_caller = |principal: &Principal| Names::fit(names, principal);
    // An exception that NotPrincipal or a condition made for a removed user is not for its namesake.
    let is_stale = facts.recent_grants.is_some_and(|recent| recent.policy.is_none());
    let is_namesake =
        |principal: &Principal| !matches!(principal, Principal::User { .. }) && is_caller(principal);
    let statement = policy.find(Effect::Deny, request, is_caller);
    let without_name =
        || policy.find(Effect::Deny, &Request { facts: &Nameless(request.facts), ..*request }, is_namesake);
    let statement = statement.or_else(|| is_stale.then(without_name)?)?;
    Some(Rule::Statement(Source::Bucket, statement))
}
