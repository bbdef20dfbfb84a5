//! What Swift's rules let a caller do in an account.
//!
//! The first row that applies decides. Keystone's callers and accounts have a table of their own.
//!
//! | The caller is | May | As |
//! |---|---|---|
//! | entrusted with the account by middleware | anything | owner |
//! | anyone, in an account of no known reseller | nothing | |
//! | a reseller admin | anything | owner |
//! | the account's owner, in the group that its reseller requires | all but create or delete the account | owner |
//! | in the account ACL's `admin` | the same | owner |
//! | a reseller reader, or in the account ACL's `read-only` | read | guest |
//! | in the account ACL's `read-write` | read, and write containers and objects | guest |
//! | named in the container's read ACL | read the container and its objects | guest |
//! | from a referrer in the read ACL | read objects, and with `.rlistings` the container | guest |
//! | named in the container's write ACL | write objects | guest |

use crate::access::by_container_acl;
use crate::prefix::is_ordinary;
use crate::{Access, AccountAcl, Acls, Action, Denial, Grant, Identity, Level, ResellerRole, Resellers};

impl Resellers {
    /// Decides by the table above. `acls` is called only for a caller who doesn't own the account.
    pub fn decide<'a>(
        &self,
        caller: Option<&Identity>,
        access: Access<'_>,
        acls: impl FnOnce() -> Acls<'a>,
    ) -> Result<Grant, Denial> {
        if caller.is_some_and(|caller| caller.entrusted.as_deref() == Some(access.account)) {
            return Ok(Grant::Owner);
        }
        let denial = if caller.is_some() { Denial::Forbidden } else { Denial::Anonymous };
        let reseller = self.of(access.account);
        if let Some(rules) = &self.keystone
            && (reseller.is_none() || caller.is_some_and(|caller| caller.keystone.is_some()))
        {
            let prefix = reseller.map(|reseller| reseller.prefix.as_str());
            return rules.decide(caller, access, prefix, acls).ok_or(denial);
        }
        let reseller = reseller.ok_or(denial)?;
        let is_ordinary = is_ordinary(access.account, &reseller.prefix);
        let role = caller.filter(|_| is_ordinary).map_or(ResellerRole::None, |caller| caller.reseller);
        if role == ResellerRole::Admin {
            return Ok(Grant::Owner);
        }
        if (access.level, access.action) == (Level::Account, Action::Write) {
            return Err(denial);
        }
        if caller.is_some_and(|caller| {
            caller.accounts.iter().any(|account| account == access.account)
                && reseller.require_group.as_ref().is_none_or(|group| caller.is_in(group))
        }) {
            return Ok(Grant::Owner);
        }

        let acls = acls();
        let is_reader = role == ResellerRole::Reader && access.action == Action::Read;
        let is_named = |group: &str| caller.is_some_and(|caller| caller.is_in(group));
        caller
            .and_then(|caller| by_account_acl(caller, access, acls.account?))
            .or_else(|| (is_reader || by_container_acl(is_named, access, acls)).then_some(Grant::Guest))
            .ok_or(denial)
    }
}

fn by_account_acl(caller: &Identity, access: Access<'_>, acl: &str) -> Option<Grant> {
    let acl: AccountAcl = acl.parse().ok()?;
    let is_listed = |groups: &[String]| groups.iter().any(|group| caller.is_in(group));
    if is_listed(&acl.admin) {
        return Some(Grant::Owner);
    }
    let is_allowed = match (access.action, access.level) {
        (Action::Read, _) => is_listed(&acl.read_only) || is_listed(&acl.read_write),
        (_, Level::Account) => false,
        _ => is_listed(&acl.read_write),
    };
    is_allowed.then_some(Grant::Guest)
}

#[cfg(test)]
mod tests {
    use super::{Access, Acls, Action, Denial, Grant, Identity, Level, Resellers};
    use crate::{Key, Reseller, User};

    fn resellers() -> Resellers {
        let reseller = |prefix: &str, group: Option<&str>| Reseller {
            prefix: prefix.into(),
            require_group: group.map(Into::into),
        };
        Resellers::new(vec![reseller("AUTH", None), reseller("SERVICE", Some("service"))]).unwrap()
    }

    fn user(name: &str, groups: &[&str]) -> Identity {
        let groups = groups.iter().map(|group| group.to_string()).collect();
        User { name: name.into(), key: Key::new("key"), groups }.identity(&resellers()).unwrap()
    }

    /// Read, update and write, for the account, a container and an object: `O`wner, `g`uest or `-`.
    fn rights(caller: Option<&Identity>, account: &str, acls: Acls<'_>) -> String {
        let row = |level| {
            String::from_iter([Action::Read, Action::Update, Action::Write].map(|action| {
                match resellers().decide(caller, Access { account, level, action }, || acls) {
                    Ok(Grant::Owner) => 'O',
                    Ok(Grant::Guest) => 'g',
                    Err(denial) => {
                        assert_eq!(denial == Denial::Anonymous, caller.is_none());
                        '-'
                    }
                }
            }))
        };
        [Level::Account, Level::Container, Level::Object].map(row).join(" ")
    }

    #[test]
    fn groups_decide_who_owns_an_account() {
        let owner = user("shop:ann", &[".admin"]);
        let service = user("images:daemon", &["service"]);
        let reseller = user("ops:root", &[".reseller_admin"]);
        for (caller, account, expected) in [
            (&owner, "AUTH_shop", "OO- OOO OOO"),
            (&owner, "AUTH_shop2", "--- --- ---"),
            (&owner, "SERVICE_shop", "--- --- ---"),
            (&service, "SERVICE_shop", "--- --- ---"),
            (&owner.with_service(&service), "SERVICE_shop", "OO- OOO OOO"),
            (&user("shop:bob", &[]), "AUTH_shop", "--- --- ---"),
            (&user("AUTH_shop:eve", &[]), "AUTH_shop", "--- --- ---"),
            (&user("ops:bob", &["AUTH_shop"]), "AUTH_shop", "OO- OOO OOO"),
            (&user("ops:audit", &[".reseller_reader"]), "AUTH_shop", "g-- g-- g--"),
            (&reseller, "SERVICE_shop", "OOO OOO OOO"),
            (&reseller, "AUTH_", "--- --- ---"),
            (&reseller, "AUTH_.hidden", "--- --- ---"),
            (&reseller, "OTHER_shop", "--- --- ---"),
        ] {
            assert_eq!(rights(Some(caller), account, Acls::default()), expected, "{} {account}", caller.name);
        }
    }

    #[test]
    fn acls_grant_exactly_their_level() {
        let bob = user("shop:bob", &["night shift"]);
        let account = |acl| Acls { account: Some(acl), ..Acls::default() };
        let read = |acl| Acls { read: Some(acl), ..Acls::default() };
        let write = |acl| Acls { write: Some(acl), ..Acls::default() };
        for (caller, acls, expected) in [
            (Some(&bob), account(r#"{"admin":["shop:bob"]}"#), "OO- OOO OOO"),
            (Some(&bob), account(r#"{"read-write":["shop"]}"#), "g-- ggg ggg"),
            (Some(&bob), account(r#"{"read-only":["shop:bob"]}"#), "g-- g-- g--"),
            (Some(&bob), account(r#"{"admin":["shop:ann"]}"#), "--- --- ---"),
            (Some(&bob), read("x,night%20shift"), "--- g-- g--"),
            (Some(&bob), write("shop:bob"), "--- --- -gg"),
            (Some(&bob), write("shop:bobby"), "--- --- ---"),
            (None, read(".r:*"), "--- --- g--"),
            (None, read(".r:*,.rlistings"), "--- g-- g--"),
            (None, read(".rlistings"), "--- --- ---"),
            (None, write(".r:*,*"), "--- --- ---"),
        ] {
            assert_eq!(rights(caller, "AUTH_other", acls), expected, "{acls:?}");
        }
    }
}
