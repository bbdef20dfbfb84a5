//! A caller as policies name it.

use apus_iam::{Fact, Facts, Key, Principal};

use crate::Identity;

#[derive(Clone, Copy)]
pub struct Names<'a> {
    /// Without a reseller's prefix. Under Keystone it is the project's id.
    pub account: &'a str,
    /// Under Keystone it is the user's id.
    pub user: &'a str,
    /// The storage account that it belongs to.
    pub(super) home: Option<&'a str>,
}

impl<'a> Names<'a> {
    pub fn of(identity: &'a Identity) -> Self {
        let (account, user) = match &identity.keystone {
            Some(principal) => {
                (principal.project.as_ref().map_or("", |project| &project.id), &*principal.user.id)
            }
            None => identity.name.split_once(':').unwrap_or((&identity.name, "")),
        };
        // An EC2 key names any home that it likes.
        let is_own = identity.keystone.is_none()
            || (!account.is_empty() && identity.home.ends_with(&format!("_{account}")));
        Self { account, user, home: Some(&*identity.home).filter(|_| is_own) }
    }

    pub fn arn(self) -> String {
        format!("arn:aws:iam::{}:user/{}", self.account, self.user)
    }

    /// An account's principal fits each of its users.
    pub(super) fn fit(names: Option<Self>, principal: &Principal) -> bool {
        let is_its = |names: Self, account: &str| account == names.account || Some(account) == names.home;
        match principal {
            Principal::Everyone => true,
            Principal::Account(account) => names.is_some_and(|names| is_its(names, account)),
            Principal::User { account, name } => {
                names.is_some_and(|names| is_its(names, account) && name == names.user)
            }
        }
    }
}

/// A request without its caller's name, for a policy that knew a removed user by that name.
pub(super) struct Nameless<'a>(pub &'a dyn Facts);

impl Facts for Nameless<'_> {
    fn get(&self, key: &Key) -> Fact<'_> {
        if matches!(key, Key::PrincipalArn | Key::UserName) { Fact::Absent } else { self.0.get(key) }
    }
}
