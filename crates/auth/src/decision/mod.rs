//! Who may do what, in both APIs. The first row that applies decides.
//!
//! | The caller | May | As |
//! |---|---|---|
//! | has credentials that were rejected | nothing | |
//! | is in a suspended account, and no reseller admin | nothing | |
//! | is outside the scope of its key, session or temporary URL | nothing | |
//! | meets a Deny, unless it is an owner who reads or replaces the bucket's policy | nothing | |
//! | has a temporary URL or a signed form | list, and use current objects | guest |
//! | is an owner by Swift's rules, which are in `account_rules` | what those allow | owner; delegate if it is restricted |
//! | uses S3, and is in the S3 ACL that the operation names | what that grants | grantee |
//! | is allowed by its user's policy in its own account, or by the bucket's policy | that | delegate; from elsewhere grantee |
//! | is a guest by Swift's rules | what those allow, but nothing about access | guest |
//! | is signed in | list its buckets, and ask a bucket's location | guest |
//!
//! A container's ACL, of either kind, doesn't reach an object's history: overwriting or deleting an object
//! takes it from the container's guests. A public access block takes grants to strangers out of play.

mod bars;
mod facts;
mod grants;
mod names;
#[cfg(test)]
mod tests;

use apus_iam::Request;

pub use self::facts::{Credentials, Facts, Grants, PublicBlock, Rule, Standing, Verdict};
use self::grants::Case;
pub use self::grants::admits_strangers;
pub use self::names::Names;
use crate::operation::Operation;
use crate::{Denial, Level, ResellerRole, Resellers};

impl Resellers {
    #[doc(hidden)]
    pub fn judge<'a>(
        &self,
        credentials: Credentials<'_>,
        operation: Operation,
        facts: &Facts<'a>,
    ) -> Verdict<'a> {
        let caller = if let Credentials::Known(identity) = credentials { Some(identity) } else { None };
        let denial = if caller.is_some() { Denial::Forbidden } else { Denial::Anonymous };
        let resource = resource(operation, facts);
        let request = resource.as_deref().map(|resource| Request {
            action: operation.action(facts.names_version || facts.is_history),
            resource,
            facts: facts.conditions.unwrap_or(&()),
        });
        let case = Case { resellers: self, caller, operation, facts, request: request.as_ref() };
        if let Some(rule) = bar(credentials, case) {
            // Signing in would lift no Deny.
            let is_deny = matches!(rule, Rule::Statement(..) | Rule::Suspended);
            return Verdict { outcome: Err(if is_deny { Denial::Forbidden } else { denial }), rule };
        }
        let granted = match credentials {
            Credentials::Signed { .. } => Some((Standing::Guest, Rule::Signature)),
            _ => case.grant(),
        };
        // Clients ask these before anything else.
        let is_introduction =
            caller.is_some() && matches!(operation, Operation::ListBuckets | Operation::GetBucketLocation);
        match granted.or(is_introduction.then_some((Standing::Guest, Rule::Introduction))) {
            Some((standing, rule)) => Verdict { outcome: Ok(standing), rule },
            None => {
                let is_blocked = facts.block != PublicBlock::default()
                    && Case { facts: &Facts { block: PublicBlock::default(), ..*facts }, ..case }
                        .grant()
                        .is_some();
                Verdict {
                    outcome: Err(denial),
                    rule: if is_blocked { Rule::PublicBlock } else { Rule::NoGrant },
                }
            }
        }
    }
}

/// The place as policies name it, if any policy or scope is in play.
fn resource(operation: Operation, facts: &Facts<'_>) -> Option<String> {
    let is_bound = facts.delegation.is_some_and(|it| !it.scopes.is_empty() || !it.policies.is_empty());
    let is_of_object = operation.needs().level == Level::Object
        || operation.is_about_lock()
        || operation.is_replication()
        || matches!(operation, Operation::GetObjectAcl | Operation::PutObjectAcl);
    (is_bound || facts.grants.policy.is_some()).then(|| {
        match (facts.container.unwrap_or_default(), is_of_object) {
            (container, true) => [container, "/", facts.object.unwrap_or_default()].concat(),
            (container, false) => container.to_owned(),
        }
    })
}

fn bar<'a>(credentials: Credentials<'_>, case: Case<'a, '_>) -> Option<Rule<'a>> {
    let Case { caller, operation, facts, request, .. } = case;
    match credentials {
        Credentials::Rejected => return Some(Rule::Rejected),
        _ if facts.is_suspended && caller.is_none_or(|it| it.reseller != ResellerRole::Admin) => {
            return Some(Rule::Suspended);
        }
        Credentials::Signed { account, container } => {
            let is_covered =
                account == facts.account && (container.is_none() || container == facts.container);
            let is_usual = operation.needs().level == Level::Object
                || matches!(operation, Operation::ListObjects | Operation::HeadBucket);
            if !is_covered || !is_usual || facts.is_history {
                return Some(Rule::Scope);
            }
        }
        _ => {}
    }
    let request = request?;
    if let Some(delegation) = facts.delegation {
        let is_outside = !delegation.scopes.iter().all(|scope| scope.covers(operation, facts, request));
        if let Some(rule) = is_outside.then_some(Rule::Scope).or_else(|| delegation.bar(request)) {
            return Some(rule);
        }
    }
    let may_mend = || operation.is_about_policy() && case.is_owner(facts.account);
    bars::by_bucket_policy(caller, facts, request).filter(|_| !may_mend())
}
