//! `apus import --iam`: MinIO's users and keys, through the admin API.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use apus_admin::Client;
use apus_admin::api::{AccessKeySummary, NewAccessKey, NewUser, NewUserPolicy, UserSummary};
use apus_auth::Key;
use apus_import::Tally;
use apus_import::minio::{AccessKey, Person};
use serde::de::IgnoredAny;

/// Marks the users that an import made. It changes no others.
const GROUP: &str = "from-minio";

pub struct Destination<'a> {
    pub admin: Client,
    pub account: &'a str,
    pub tally: &'a Tally,
    pub deletes: bool,
    pub is_dry: bool,
}

impl Destination<'_> {
    /// Gives a line for the summary.
    pub async fn import(&self, people: &[Person]) -> Result<String> {
        let listed = self.admin.get_with::<Vec<UserSummary>>(&["users"], ("account", "")).await;
        let users = listed.context("--iam needs a --to-user in the group .reseller_admin")?;
        let users = BTreeMap::from_iter(users.iter().map(|user| (&user.name, user)));
        let keys: Vec<AccessKeySummary> = self.admin.get(&["keys"]).await?;
        let holders = BTreeMap::from_iter(keys.iter().map(|key| (&*key.id, &*key.user)));

        let (mut names, mut carried) = (BTreeSet::new(), [0; 2]);
        for person in people {
            let name = format!("{}:{}", self.account, person.name);
            match self.carry(&name, person, users.get(&name).copied(), &holders).await {
                Ok(keys) => carried = [carried[0] + 1, carried[1] + keys],
                Err(error) => self.tally.fail(&format!("user {}", person.name), &format_args!("{error:#}")),
            }
            names.insert(name);
        }
        let start = format!("{}:", self.account);
        for user in users
            .values()
            .filter(|it| is_imported(it) && it.name.starts_with(&start) && !names.contains(&it.name))
        {
            self.remove(["users", &user.name], &format!("user {}", user.name)).await;
        }
        Ok(format!("Users: {} carried, with {} keys.\n", carried[0], carried[1]))
    }

    /// Gives the number of its keys that arrived. The user stays disabled unless all its policies have.
    async fn carry(
        &self,
        name: &str,
        person: &Person,
        present: Option<&UserSummary>,
        holders: &BTreeMap<&str, &str>,
    ) -> Result<usize> {
        ensure!(
            present.is_none_or(is_imported),
            "{name} exists, and no import made it; give --to-user another name"
        );
        if present.is_none() {
            self.post(&["users"], &NewUser { name: name.into(), groups: vec![GROUP.into()], key: None })
                .await?;
        }
        self.post(&["users", name, "disable"], &()).await?;
        for old in
            present.iter().flat_map(|user| &user.policies).filter(|it| !person.policies.contains_key(*it))
        {
            if !self.is_dry {
                self.admin.delete(&["users", name, "policies", old]).await?;
            }
        }
        for (title, text) in &person.policies {
            let (route, policy) =
                (["users", name, "policies", title], NewUserPolicy { policy: text.clone() });
            self.post(&route, &policy)
                .await
                .with_context(|| format!("it stays disabled, for its policy {title:?}"))?;
        }
        let mut carried = 0;
        for key in &person.keys {
            match self.carry_key(name, key, holders.get(&*key.id).copied()).await {
                Ok(()) => carried += 1,
                Err(error) => self.tally.fail(&format!("key {}", key.id), &format_args!("{error:#}")),
            }
        }
        for (id, _) in
            holders.iter().filter(|(id, user)| **user == name && person.keys.iter().all(|it| it.id != **id))
        {
            self.remove(["keys", id], &format!("key {id}")).await;
        }
        if !person.is_disabled {
            self.post(&["users", name, "enable"], &()).await?;
        }
        Ok(carried)
    }

    /// A secret can't be read back, so a key that is there is made again.
    async fn carry_key(&self, user: &str, key: &AccessKey, holder: Option<&str>) -> Result<()> {
        if let Some(holder) = holder {
            ensure!(holder == user, "{holder} has a key with this id; remove that first");
            if !self.is_dry {
                self.admin.delete(&["keys", &key.id]).await?;
            }
        }
        let new = NewAccessKey {
            user: user.into(),
            id: Some(key.id.clone()),
            secret: Some(Key::new(&*key.secret)),
            life_seconds: key
                .expires
                .map(|end| end.duration_since(SystemTime::now()).unwrap_or_default().as_secs()),
            policy: key.policy.clone(),
            ..NewAccessKey::default()
        };
        self.post(&["keys"], &new).await?;
        if key.is_disabled { self.post(&["keys", &key.id, "disable"], &()).await } else { Ok(()) }
    }

    async fn remove(&self, route: [&str; 2], what: &str) {
        if !self.deletes {
            self.tally.note(what, "only the destination has it; --delete removes it");
        } else if !self.is_dry
            && let Err(error) = self.admin.delete(&route).await
        {
            self.tally.fail(what, &error);
        }
    }

    async fn post(&self, route: &[&str], body: &impl serde::Serialize) -> Result<()> {
        if !self.is_dry {
            self.admin.post::<IgnoredAny>(route, body).await?;
        }
        Ok(())
    }
}

fn is_imported(user: &UserSummary) -> bool {
    user.groups.iter().any(|group| group == GROUP)
}
