//! The users that an export comes to. Apus has no groups with policies, so each user gets its groups' as its own.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::export::{Export, Mapping, ServiceAccount};
use super::policy::{NOTHING, user_policy};
use crate::remote::quote;
use crate::tally::Tally;

/// What MinIO's root user is called here. Its own name is only its key's id.
const ROOT: &str = "minio-root";

/// It holds secrets, so it has no `Debug`.
pub struct Person {
    pub name: String,
    pub is_disabled: bool,
    /// Their texts, by name.
    pub policies: BTreeMap<String, String>,
    pub keys: Vec<AccessKey>,
}

pub struct AccessKey {
    pub id: String,
    pub secret: String,
    pub is_disabled: bool,
    pub expires: Option<SystemTime>,
    pub policy: Option<String>,
}

impl AccessKey {
    fn plain(id: &str, secret: &str) -> Self {
        Self { id: id.into(), secret: secret.into(), is_disabled: false, expires: None, policy: None }
    }
}

impl Export {
    /// `own` is the key that reads the source. No export lists the root user, so a key that this lacks is root's.
    pub fn people(&self, own: (&str, &str), tally: &Tally) -> Vec<Person> {
        let mut translated = BTreeMap::new();
        let mut people = BTreeMap::new();
        for (name, user) in &self.users {
            let mut groups = Vec::from_iter(self.groups.iter());
            groups.retain(|(_, group)| group.members.iter().flatten().any(|member| member == name));
            let barring = groups.iter().find(|(_, group)| group.status != "enabled");
            if let Some((group, _)) = barring {
                let why = format!(
                    "it is disabled, since MinIO gives a member of the disabled group {group:?} no rights"
                );
                tally.note(&quote(&format!("user {name}")), why);
            }
            let mappings = groups.iter().filter_map(|(group, _)| self.group_mappings.get(*group));
            let mut policies = BTreeMap::new();
            for policy in names_in(mappings.chain(self.user_mappings.get(name))) {
                let text = translated.entry(policy).or_insert_with(|| {
                    user_policy(self.policies.get(policy)?, (tally, &quote(&format!("policy {policy}"))))
                });
                policies.extend(text.clone().map(|text| (policy.to_owned(), text)));
            }
            let (is_disabled, keys) = (
                user.status != "enabled" || barring.is_some(),
                vec![AccessKey::plain(name, &user.secret_key)],
            );
            people.insert(name.as_str(), Person { name: name.clone(), is_disabled, policies, keys });
        }
        if !self.users.contains_key(own.0)
            && !self.service_accounts.contains_key(own.0)
            && !self.users.contains_key(ROOT)
        {
            let all = json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]});
            let (policies, keys) =
                ([("root".into(), all.to_string())].into(), vec![AccessKey::plain(own.0, own.1)]);
            people.insert(own.0, Person { name: ROOT.into(), is_disabled: false, policies, keys });
        } else {
            tally.note("root", "its key is in no export, and is carried only if --from-user gives it");
        }

        for (id, account) in &self.service_accounts {
            let path = quote(&format!("key {id}"));
            match (people.get_mut(account.parent.as_str()), key_of(id, account, (tally, &path))) {
                (Some(person), key) => person.keys.extend(key),
                (None, Some(_)) => {
                    let why =
                        format!("its user {:?} is root or comes from LDAP or OpenID Connect", account.parent);
                    tally.fail(&path, &why);
                }
                (None, None) => {}
            }
        }
        let strangers = self.user_mappings.keys().filter(|name| !self.users.contains_key(*name));
        let strange_groups = self.group_mappings.keys().filter(|name| !self.groups.contains_key(*name));
        for name in strangers.chain(strange_groups).chain(self.outside_mappings.keys()) {
            tally.note(&quote(name), "it comes from LDAP or OpenID Connect, so its policies are not carried");
        }
        for unused in
            self.policies.keys().filter(|name| !translated.contains_key(name.as_str()) && !is_built_in(name))
        {
            tally.note(&quote(&format!("policy {unused}")), "no user has it, so it is not carried");
        }
        people.into_values().collect()
    }
}

fn is_built_in(policy: &str) -> bool {
    matches!(policy, "consoleAdmin" | "diagnostics" | "readonly" | "readwrite" | "writeonly")
}

fn names_in<'a>(mappings: impl Iterator<Item = &'a Mapping>) -> BTreeSet<&'a str> {
    mappings.flat_map(|mapping| mapping.policy.split(',')).map(str::trim).collect()
}

/// `None` if it has expired, or its expiry can't be read.
fn key_of(id: &str, account: &ServiceAccount, report: (&Tally, &str)) -> Option<AccessKey> {
    // MinIO writes "never" as the year 1 or 1970.
    let expires = match account.expiration.as_deref().filter(|text| !text.starts_with("0001")) {
        Some(text) => {
            let parsed = humantime::parse_rfc3339_weak(text);
            Some(
                parsed
                    .inspect_err(|_| report.0.fail(report.1, &format!("{text:?} is no date in UTC")))
                    .ok()?,
            )
        }
        None => None,
    };
    let expires = expires.filter(|time| *time != UNIX_EPOCH);
    if expires.is_some_and(|time| time <= SystemTime::now()) {
        report.0.note(report.1, "it has expired, so it is not carried");
        return None;
    }
    // Without statements it has its user's rights.
    let is_scoped =
        !account.session_policy["Statement"].is_null() && account.session_policy["Statement"] != json!([]);
    let policy =
        is_scoped.then(|| user_policy(&account.session_policy, report).unwrap_or_else(|| NOTHING.into()));
    let is_disabled = !matches!(&*account.status, "on" | "enabled");
    Some(AccessKey { is_disabled, expires, policy, ..AccessKey::plain(id, &account.secret_key) })
}
