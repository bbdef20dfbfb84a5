//! What lets a caller in.

use apus_iam::{Effect, Principal, Request};

use super::facts::{Facts, Grants, Rule, Source, Standing};
use super::names::{Nameless, Names};
use crate::operation::{Operation, S3Grant};
use crate::s3_acl::{Grantee, S3Acl};
use crate::{Access, Acls, Action, Grant, Identity, Level, Resellers};

type Granted<'a> = Option<(Standing, Rule<'a>)>;

/// One caller's question. Without a policy in play it has no `request`.
#[derive(Clone, Copy)]
pub(super) struct Case<'a, 'c> {
    pub resellers: &'c Resellers,
    pub caller: Option<&'c Identity>,
    pub operation: Operation,
    pub facts: &'c Facts<'a>,
    pub request: Option<&'c Request<'c>>,
}

impl<'a> Case<'a, '_> {
    pub fn grant(self) -> Granted<'a> {
        let (Some(caller), Some(recent)) = (self.caller, self.facts.recent_grants) else {
            return self.by(self.caller, &self.facts.grants, true);
        };
        let mut nameless = Identity { name: String::new(), ..caller.clone() };
        nameless.groups.retain(|group| *group != caller.name);
        self.by(Some(&nameless), &self.facts.grants, false).or_else(|| self.by(self.caller, recent, true))
    }

    pub fn is_owner(self, account: &str) -> bool {
        let access = Access { account, level: Level::Container, action: Action::Update };
        let acls = || {
            if account == self.facts.account {
                self.facts.recent_grants.unwrap_or(&self.facts.grants).acls
            } else {
                Acls::default()
            }
        };
        self.resellers.decide(self.caller, access, acls) == Ok(Grant::Owner)
    }

    /// `is_named` says whether a policy's mention of the caller's name means it.
    fn by(self, caller: Option<&Identity>, grants: &Grants<'a>, is_named: bool) -> Granted<'a> {
        let Self { operation, facts, .. } = self;
        let needs = operation.needs();
        let closed = grants.acls.read.filter(|_| facts.block.ignores_acls).map(without_strangers);
        let closed_write = grants.acls.write.filter(|_| facts.block.ignores_acls).map(without_strangers);
        let acls = || match facts.is_history {
            true => Acls { read: None, write: None, ..grants.acls },
            false => Acls {
                read: closed.as_deref().or(grants.acls.read),
                write: closed_write.as_deref().or(grants.acls.write),
                ..grants.acls
            },
        };
        let access = Access { account: facts.account, level: needs.level, action: needs.action };
        let by_swift = self.resellers.decide(caller, access, acls);
        if by_swift == Ok(Grant::Owner) {
            let is_restricted = facts.delegation.is_some_and(|delegation| delegation.is_restricted());
            return Some((if is_restricted { Standing::Delegate } else { Standing::Owner }, Rule::Ownership));
        }
        let s3_acl = match needs.s3_grant {
            S3Grant::OfBucket(wanted) if !facts.is_history => grants.bucket_acl.zip(Some(wanted)),
            S3Grant::OfObject(wanted) => grants.object_acl.zip(Some(wanted)),
            S3Grant::OfBucket(_) | S3Grant::None => None,
        };
        if let Some((mut acl, wanted)) = s3_acl.and_then(|(acl, wanted)| Some((S3Acl::decode(acl)?, wanted)))
        {
            acl.0.retain(|(_, grantee)| !facts.block.ignores_acls || matches!(grantee, Grantee::User(_)));
            if acl.allows(caller, wanted) {
                return Some((Standing::Grantee, Rule::S3Acl));
            }
        }
        let as_guest =
            (by_swift.is_ok() && !operation.is_about_access()).then_some((Standing::Guest, Rule::SwiftAcl));
        self.by_policy(grants, is_named).or(as_guest)
    }

    fn by_policy(self, grants: &Grants<'a>, is_named: bool) -> Granted<'a> {
        let (request, facts) = (self.request?, self.facts);
        let is_at_home = self.caller.is_some_and(|caller| Names::of(caller).home == Some(facts.account));
        let own = facts.delegation.and_then(|delegation| delegation.own(Effect::Allow, request));
        // An account is made and deleted by its reseller, and by none of its users.
        if is_at_home
            && !matches!(self.operation, Operation::CreateAccount | Operation::DeleteAccount)
            && let Some(rule) = own
        {
            return Some((Standing::Delegate, rule));
        }
        let policy = grants.policy?;
        if !is_at_home
            && (self.operation.is_about_policy() || (facts.block.restricts_policy && policy.is_public()))
        {
            return None;
        }
        let names = self.caller.map(Names::of);
        let is_caller = |principal: &Principal| {
            Names::fit(names, principal)
                && match principal {
                    Principal::Everyone => true,
                    Principal::User { .. } => is_named,
                    // What is granted to an account is its owners' to use, or to pass on by a user's policy.
                    Principal::Account(_) => {
                        own.is_some() || names.and_then(|it| it.home).is_some_and(|home| self.is_owner(home))
                    }
                }
        };
        if !is_named {
            policy.find(
                Effect::Allow,
                &Request { facts: &Nameless(request.facts), ..*request },
                is_caller,
            )?;
        }
        let standing = match self.caller {
            None => Standing::Guest,
            Some(_) if is_at_home => Standing::Delegate,
            Some(_) => Standing::Grantee,
        };
        Some((standing, Rule::Statement(Source::Bucket, policy.find(Effect::Allow, request, is_caller)?)))
    }
}

/// Whether an entry of one of Swift's ACLs lets in anyone, or anyone who has signed in.
pub fn admits_strangers(entry: &str) -> bool {
    let entry = percent_encoding::percent_decode_str(entry.trim()).decode_utf8_lossy();
    entry == "*:*" || (entry.starts_with(".r:") && !entry.starts_with(".r:-"))
}

fn without_strangers(acl: &str) -> String {
    Vec::from_iter(acl.split(',').filter(|entry| !admits_strangers(entry))).join(",")
}
