//! What a caller from Keystone may do, as Swift's keystoneauth decides it.
//!
//! The first row that applies decides. Rows about projects apply only under Keystone's prefixes.
//!
//! | The caller has | May | As |
//! |---|---|---|
//! | the reseller admin role | anything | owner |
//! | an operator role in the account's project, and any service role that it needs | all but delete the account | owner |
//! | a system reader role, or a project reader role in the account's project | read | guest |
//! | a `project:user` of the container's ACL, each by id, `*`, or in the default domain by name | as the ACL says | guest |
//! | a role of the container's ACL, in the account's project | as the ACL says | guest |
//! | a referrer of the read ACL | read objects, and with `.rlistings` the container | guest |

use std::sync::Arc;

use super::{KeystoneReseller, KeystoneSettings};
use crate::access::by_container_acl;
use crate::prefix::{checked_prefix, is_ordinary};
use crate::{Access, Acls, Action, Entity, Grant, Identity, Level, Principal, ResellerRole, SettingsError};

/// The domain of an account that somebody outside its project made.
const UNKNOWN_DOMAIN: &str = "_unknown";

#[derive(Debug)]
pub struct Rules {
    resellers: Vec<KeystoneReseller>,
    reseller_admin_role: String,
    system_reader_roles: Vec<String>,
    default_domain_id: String,
    allow_names_in_acls: bool,
}

/// Role names know no letter case.
fn is_same_role(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

pub(super) fn has_any(held: &[String], wanted: &[String]) -> bool {
    held.iter().any(|held| wanted.iter().any(|wanted| is_same_role(held, wanted)))
}

impl Rules {
    pub(crate) fn new(settings: &KeystoneSettings) -> Result<Self, SettingsError> {
        let mut resellers = settings.resellers.clone();
        if resellers.is_empty() {
            return Err(SettingsError::NoReseller);
        }
        for reseller in &mut resellers {
            reseller.prefix = checked_prefix(&reseller.prefix)?;
        }
        Ok(Self {
            resellers,
            reseller_admin_role: settings.reseller_admin_role.clone(),
            system_reader_roles: settings.system_reader_roles.clone(),
            default_domain_id: settings.default_domain_id.clone(),
            allow_names_in_acls: settings.allow_names_in_acls,
        })
    }

    pub(crate) fn prefixes(&self) -> impl Iterator<Item = &str> {
        self.resellers.iter().map(|reseller| reseller.prefix.as_str())
    }

    pub(super) fn identity(&self, principal: Principal) -> Identity {
        let reseller = if has_any(&principal.roles, std::slice::from_ref(&self.reseller_admin_role)) {
            ResellerRole::Admin
        } else if has_any(&principal.roles, &self.system_reader_roles) {
            ResellerRole::Reader
        } else {
            ResellerRole::None
        };
        // S3's ACLs go by this name, so outside the default domain it is made of ids, which are unique.
        let by_names = self.is_in_default_domain(&principal);
        let label = |entity: &Entity| if by_names { entity.name.clone() } else { entity.id.clone() };
        let project = principal.project.as_ref();
        Identity {
            name: format!("{}:{}", project.map(label).unwrap_or_default(), label(&principal.user)),
            home: project.map(|it| format!("{}{}", self.resellers[0].prefix, it.id)).unwrap_or_default(),
            reseller,
            keystone: Some(Box::new(principal)),
            ..Identity::default()
        }
    }

    /// The same caller, for whom S3's buckets are another project's.
    pub(super) fn at_project(&self, mut identity: Arc<Identity>, project: Option<&str>) -> Arc<Identity> {
        if let Some(project) = project {
            Arc::make_mut(&mut identity).home = format!("{}{project}", self.resellers[0].prefix);
        }
        identity
    }

    /// Decides by the table above. `other_prefix` is the account's, if it belongs to Apus's own users.
    pub(crate) fn decide<'a>(
        &self,
        caller: Option<&Identity>,
        access: Access<'_>,
        other_prefix: Option<&str>,
        acls: impl FnOnce() -> Acls<'a>,
    ) -> Option<Grant> {
        let reseller = self.reseller_of(access.account);
        let prefix = reseller.map(|reseller| reseller.prefix.as_str()).or(other_prefix)?;
        let role = caller.filter(|_| is_ordinary(access.account, prefix)).map(|caller| caller.reseller);
        if role == Some(ResellerRole::Admin) {
            return Some(Grant::Owner);
        }
        if (access.level, access.action) == (Level::Account, Action::Write) {
            return None;
        }
        let principal = reseller.and(caller).and_then(|caller| caller.keystone.as_deref());
        let member = principal.filter(|it| self.own_project(it, access.account).is_some()).zip(reseller);
        if member.is_some_and(|(member, reseller)| {
            has_any(&member.roles, &reseller.operator_roles)
                && (reseller.service_roles.is_empty()
                    || has_any(&member.service_roles, &reseller.service_roles))
        }) {
            return Some(Grant::Owner);
        }
        let is_reader = role == Some(ResellerRole::Reader)
            || member
                .is_some_and(|(member, reseller)| has_any(&member.roles, &reseller.project_reader_roles));
        if is_reader && access.action == Action::Read {
            return Some(Grant::Guest);
        }

        let acls = acls();
        let is_named = |entry: &str| {
            principal.is_some_and(|principal| {
                let by_names = self.allow_names_in_acls
                    && self.is_in_default_domain(principal)
                    && (member.is_some()
                        || acls.project_domain.is_none_or(|id| id == self.default_domain_id));
                names(entry, principal, by_names)
                    || (member.is_some() && principal.roles.iter().any(|role| is_same_role(role, entry)))
            })
        };
        by_container_acl(is_named, access, acls).then_some(Grant::Guest)
    }

    /// The project domain to store when `caller` writes to `account` or makes a container there, if any.
    /// `recorded` is `None` for an account that doesn't exist yet.
    pub fn domain_to_record<'a>(
        &self,
        caller: &'a Identity,
        account: &str,
        recorded: Option<Option<&str>>,
    ) -> Option<&'a str> {
        let own = self.own_project(caller.keystone.as_deref()?, account).map(Entity::domain_id);
        match recorded {
            None => own.or(Some(UNKNOWN_DOMAIN)),
            Some(None | Some(UNKNOWN_DOMAIN)) => own,
            Some(Some(_)) => None,
        }
    }

    fn reseller_of(&self, account: &str) -> Option<&KeystoneReseller> {
        let fitting = self.resellers.iter().filter(|reseller| account.starts_with(&reseller.prefix));
        fitting.max_by_key(|reseller| reseller.prefix.len())
    }

    fn own_project<'a>(&self, principal: &'a Principal, account: &str) -> Option<&'a Entity> {
        let id = &account[self.reseller_of(account)?.prefix.len()..];
        principal.project.as_ref().filter(|project| project.id == id)
    }

    fn is_in_default_domain(&self, principal: &Principal) -> bool {
        principal.project.iter().chain([&principal.user]).all(|it| it.domain_id() == self.default_domain_id)
    }
}

/// Whether an ACL's entry is a `project:user` that means this caller. Names may hold colons.
fn names(entry: &str, principal: &Principal, by_names: bool) -> bool {
    let means = |word: &str, entity: Option<&Entity>| {
        word == "*" || entity.is_some_and(|entity| word == entity.id || (by_names && word == entity.name))
    };
    entry.match_indices(':').any(|(colon, _)| {
        means(&entry[..colon], principal.project.as_ref())
            && means(&entry[colon + 1..], Some(&principal.user))
    })
}

#[cfg(test)]
mod tests {
    use super::{Entity, KeystoneReseller, KeystoneSettings, Principal, Rules};
    use crate::{Access, Acls, Action, Domain, Grant, Identity, Level};

    fn rules() -> Rules {
        let list = |role: &str| vec![role.to_owned()];
        let resellers = vec![
            KeystoneReseller { project_reader_roles: list("reader"), ..Default::default() },
            KeystoneReseller {
                prefix: "SERVICE".into(),
                service_roles: list("service"),
                ..Default::default()
            },
        ];
        Rules::new(&KeystoneSettings { resellers, system_reader_roles: list("audit"), ..Default::default() })
            .unwrap()
    }

    /// `ann`, whose id is `u1`, in `shop`, whose id is `p1`.
    fn ann(domain: &str, role: &str, service_role: &str) -> Identity {
        let domain = Some(Domain { id: domain.into(), name: domain.into() });
        let entity =
            |id: &str, name: &str| Entity { id: id.into(), name: name.into(), domain: domain.clone() };
        rules().identity(Principal {
            user: entity("u1", "ann"),
            project: Some(entity("p1", "shop")),
            roles: vec![role.into()],
            service_roles: vec![service_role.into()],
        })
    }

    /// Read, update and write, for the account, a container and an object: `O`wner, `g`uest or `-`.
    fn rights(caller: &Identity, account: &str, acls: Acls<'_>) -> String {
        let local = account.starts_with("LOCAL_").then_some("LOCAL_");
        let row = |level| {
            String::from_iter([Action::Read, Action::Update, Action::Write].map(
                |action| match rules().decide(Some(caller), Access { account, level, action }, local, || acls)
                {
                    Some(Grant::Owner) => 'O',
                    Some(Grant::Guest) => 'g',
                    None => '-',
                },
            ))
        };
        [Level::Account, Level::Container, Level::Object].map(row).join(" ")
    }

    #[test]
    fn roles_decide_who_owns_and_who_reads() {
        for (role, service_role, account, expected) in [
            ("SwiftOperator", "", "AUTH_p1", "OO- OOO OOO"),
            ("admin", "", "AUTH_p2", "--- --- ---"),
            ("admin", "", "AUTH_shop", "--- --- ---"),
            ("admin", "", "LOCAL_p1", "--- --- ---"),
            ("admin", "", "SERVICE_p1", "--- --- ---"),
            ("admin", "service", "SERVICE_p1", "OO- OOO OOO"),
            ("service", "admin", "SERVICE_p1", "--- --- ---"),
            ("member", "ResellerAdmin", "AUTH_p1", "--- --- ---"),
            ("reader", "", "AUTH_p1", "g-- g-- g--"),
            ("reader", "", "AUTH_p2", "--- --- ---"),
            ("audit", "", "AUTH_p2", "g-- g-- g--"),
            ("reselleradmin", "", "LOCAL_x", "OOO OOO OOO"),
            ("ResellerAdmin", "", "OTHER_x", "--- --- ---"),
        ] {
            let caller = ann("default", role, service_role);
            assert_eq!(
                rights(&caller, account, Acls::default()),
                expected,
                "{role} {service_role} {account}"
            );
        }
    }

    #[test]
    fn names_in_acls_count_only_within_the_default_domain() {
        for (domain, account, project_domain, acl, is_let_in) in [
            ("default", "AUTH_p2", None, "shop:ann", true),
            ("default", "AUTH_p2", Some("default"), "x,p1:ann", true),
            ("default", "AUTH_p2", Some("north"), "shop:ann", false),
            ("default", "AUTH_p2", Some("_unknown"), "shop:*", false),
            ("default", "AUTH_p1", Some("_unknown"), "shop:ann", true),
            ("north", "AUTH_p2", None, "shop:ann", false),
            ("north", "AUTH_p2", Some("south"), "p1:u1", true),
            ("north", "AUTH_p2", None, "*:*", true),
            ("north", "AUTH_p2", None, "*:u2", false),
            ("default", "AUTH_p2", None, "shop", false),
            ("default", "AUTH_p1", None, "Member", true),
            ("default", "AUTH_p2", None, "member", false),
            ("default", "LOCAL_x", None, "shop:ann,*:*", false),
        ] {
            let acls = Acls { read: Some(acl), write: Some(acl), project_domain, ..Acls::default() };
            let expected = if is_let_in { "--- g-- ggg" } else { "--- --- ---" };
            assert_eq!(
                rights(&ann(domain, "member", ""), account, acls),
                expected,
                "{domain} {account} {acl}"
            );
        }
    }
}
