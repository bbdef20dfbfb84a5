//! Access keys: a user has several, each with an id, a secret, and perhaps a scope and an expiry.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use apus_auth::rights::random_id;
use apus_auth::{Key, User};
use apus_iam::Action;
use apus_store::users::{AccessKey, Entry};
use apus_store::{AccountName, ContainerName, ObjectName, Timestamp};
use serde_json::json;

use super::refusal::{Refusal, Result};
use super::rights::authorize;
use super::roster::{KeyRecord, Roster, scope_of};
use super::{Directory, TEXT_BYTES_MAX, given_or_random};
use crate::links;
use crate::requester::Requester;

/// They all go in the commit that removes their user.
const KEYS_MAX: usize = 200;
const SECRET_BYTES_MIN: usize = 8;
const LIFE_MAX: Duration = Duration::from_hours(100 * 366 * 24);
/// A key in constant use has that written this often by each process.
const NOTE_INTERVAL_SECONDS: u64 = 60;

#[derive(Clone, Default)]
pub struct NewKey {
    /// Both are random unless they are given.
    pub id: Option<String>,
    pub secret: Option<Key>,
    pub life: Option<Duration>,
    pub bucket: Option<String>,
    pub prefix: Option<String>,
    pub is_read_only: bool,
    pub policy: Option<String>,
}

/// Its secret is empty, but when it has just been made.
pub struct KeySummary {
    pub id: String,
    pub key: AccessKey,
    pub last_used: Option<Timestamp>,
}

impl Directory {
    pub async fn add_key(&self, caller: &Requester, name: &str, new: NewKey) -> Result<KeySummary> {
        let user = {
            let roster = self.current().await?;
            self.authorize_keys(&roster, caller, Action::CreateAccessKey, name)?;
            roster.user(name)?.user.clone()
        };
        if new.id.is_some() && !caller.is_reseller_admin() {
            return Err(Refusal::Denied(
                "all accounts share the ids of keys, so only a reseller admin chooses one".into(),
            ));
        }
        let id = new.id.clone().unwrap_or_else(|| random_id("APUS"));
        let key = self.key_for(&user, &id, new).await?;
        self.edit(|roster| {
            // The user may have gained a group since.
            if roster.user(name)?.user.groups != user.groups {
                self.authorize_keys(roster, caller, Action::CreateAccessKey, name)?;
            }
            if roster.keys.contains_key(&id) || roster.is_alias(&id) {
                return Err(Refusal::Exists(format!("the access key {id} exists; remove it first")));
            }
            if roster.keys_of(name).count() >= KEYS_MAX {
                return Err(Refusal::TooMany(format!(
                    "a user has at most {KEYS_MAX} keys; remove one first"
                )));
            }
            Ok(((vec![Entry::Key(id.clone(), Some(key.clone()))], false), ()))
        })
        .await?;
        let AccessKey { bucket, prefix, is_read_only, policy, expires, .. } = &key;
        caller.note_more("granted", || {
            let expires = expires.map(Timestamp::seconds);
            json!({"key": id, "bucket": bucket, "prefix": prefix, "read_only": is_read_only, "policy": policy, "expires": expires})
        });
        tracing::info!(user = ?name, key = ?id, by = ?caller.name(), "an access key is added");
        Ok(KeySummary { id, key, last_used: None })
    }

    /// Those of one user, or else all. They are in order of user and id.
    pub async fn keys(&self, caller: &Requester, user: Option<&str>) -> Result<Vec<KeySummary>> {
        authorize(&self.auth, caller, Action::ListAccessKeys, user.unwrap_or_default(), &[])?;
        let roster = self.current().await?;
        let mut records =
            Vec::from_iter(roster.keys.values().filter(|it| user.is_none_or(|user| it.key.user == user)));
        if let Some(user) = user.filter(|_| records.is_empty()) {
            roster.user(user)?;
        }
        records.sort_by_key(|record| (&record.key.user, &record.used.id));
        self.summaries(&records).await
    }

    pub async fn key(&self, caller: &Requester, id: &str) -> Result<KeySummary> {
        let roster = self.current().await?;
        let record = self.authorized_key(&roster, caller, Action::GetAccessKeyLastUsed, (id, None))?;
        Ok(self.summaries(&[record]).await?.remove(0))
    }

    /// If a `user` is given, the key must be that user's.
    pub async fn disable_key(
        &self,
        caller: &Requester,
        key: (&str, Option<&str>),
        is_disabled: bool,
    ) -> Result<()> {
        self.edit(|roster| {
            let old = self.authorized_key(roster, caller, Action::UpdateAccessKey, key)?.key.clone();
            Ok(((vec![Entry::Key(key.0.into(), Some(AccessKey { is_disabled, ..old }))], true), ()))
        })
        .await?;
        caller.note_more("granted", || json!({"key": key.0, "disabled": is_disabled}));
        tracing::info!(key = ?key.0, is_disabled, by = ?caller.name(), "an access key is switched");
        Ok(())
    }

    pub async fn remove_key(&self, caller: &Requester, key: (&str, Option<&str>)) -> Result<()> {
        self.edit(|roster| {
            self.authorized_key(roster, caller, Action::DeleteAccessKey, key)?;
            Ok(((vec![Entry::Key(key.0.into(), None)], true), ()))
        })
        .await?;
        self.forget_uses(vec![key.0.into()]).await;
        caller.note_more("granted", || json!({"key": key.0}));
        tracing::info!(key = ?key.0, by = ?caller.name(), "an access key is removed");
        Ok(())
    }

    /// Writes down which keys this process has seen in use.
    pub async fn note_uses(&self) -> apus_store::Result<()> {
        let now = self.store.now().seconds();
        let due = |record: &mut KeyRecord| {
            let used = record.used.last_seconds.load(Relaxed);
            (used > record.noted_seconds && now >= record.noted_seconds + NOTE_INTERVAL_SECONDS).then(|| {
                record.noted_seconds = used;
                (record.used.id.clone(), Some(Timestamp::from_seconds(used)))
            })
        };
        let uses = Vec::from_iter(self.roster.lock().await.keys.values_mut().filter_map(due).take(KEYS_MAX));
        if uses.is_empty() { Ok(()) } else { self.store.note_key_uses(&uses).await }
    }

    /// A note that stays behind is older than any later key of that id, and so isn't shown.
    pub(super) async fn forget_uses(&self, ids: Vec<String>) {
        if !ids.is_empty() {
            let _ = self.store.note_key_uses(&Vec::from_iter(ids.into_iter().map(|id| (id, None)))).await;
        }
    }

    async fn summaries(&self, records: &[&KeyRecord]) -> Result<Vec<KeySummary>> {
        let mut summaries = Vec::new();
        for page in records.chunks(KEYS_MAX) {
            let noted =
                self.store.key_uses(&Vec::from_iter(page.iter().map(|record| &*record.used.id))).await?;
            summaries.extend(page.iter().zip(noted).map(|(KeyRecord { key, used, .. }, noted)| {
                let last = noted.max(Some(Timestamp::from_seconds(used.last_seconds.load(Relaxed))));
                let last_used = last.filter(|last| last.seconds() >= key.created.seconds());
                KeySummary {
                    id: used.id.clone(),
                    key: AccessKey { secret: String::new(), ..key.clone() },
                    last_used,
                }
            }));
        }
        Ok(summaries)
    }

    fn authorize_keys(&self, roster: &Roster, caller: &Requester, action: Action, user: &str) -> Result<()> {
        authorize(
            &self.auth,
            caller,
            action,
            user,
            &Vec::from_iter(roster.users.get(user).map(|it| &it.user)),
        )
    }

    /// A key that the caller may not touch looks like one that doesn't exist, if its user is in another account.
    fn authorized_key<'a>(
        &self,
        roster: &'a Roster,
        caller: &Requester,
        action: Action,
        (id, user): (&str, Option<&str>),
    ) -> Result<&'a KeyRecord> {
        let record = roster.key(id)?;
        let account = |name: &str| name.split_once(':').map(|(account, _)| account.to_owned());
        let is_foreign = account(&record.key.user) != account(caller.name());
        match self.authorize_keys(roster, caller, action, &record.key.user) {
            Ok(()) if user.is_none_or(|user| user == record.key.user) => Ok(record),
            Err(denied) if !is_foreign => Err(denied),
            _ => Err(Refusal::Missing(format!("there is no access key {id:?}; `apus key list` shows them"))),
        }
    }

    async fn key_for(&self, user: &User, id: &str, new: NewKey) -> Result<AccessKey> {
        let invalid = |text: &str| Err(Refusal::Invalid(text.into()));
        if !(3..=128).contains(&id.len())
            || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.@+-".contains(&byte))
        {
            return invalid("a key's id has 3 to 128 letters, digits and any of _.@+-");
        }
        let user = User { key: given_or_random(new.secret)?, ..user.clone() };
        if !(SECRET_BYTES_MIN..=TEXT_BYTES_MAX).contains(&user.key.reveal().len()) {
            return invalid(&format!("a key's secret has {SECRET_BYTES_MIN} to {TEXT_BYTES_MAX} bytes"));
        }
        let home = self.auth.identity_of(&user).map_err(|cause| Refusal::Invalid(cause.to_string()))?.home;
        if new.life.is_some_and(|life| life.as_secs() == 0 || life > LIFE_MAX) {
            return invalid("a key lasts from a second to a hundred years");
        }
        let bucket = match (&new.bucket, &new.prefix) {
            (None, None) => None,
            (None, Some(_)) => return invalid("a prefix needs a bucket"),
            (Some(bucket), _) if bucket.contains('/') => {
                return invalid("a bucket's name has no slash; give the prefix apart");
            }
            (Some(bucket), prefix) => {
                prefix.as_deref().map(ObjectName::new).transpose()?;
                Some(self.bucket_for(&AccountName::new(&home)?, &ContainerName::new(bucket)?).await?)
            }
        };
        let created = self.store.now();
        let key = AccessKey {
            user: user.name,
            secret: user.key.reveal().into(),
            created,
            expires: new
                .life
                .map(|life| Timestamp::from_seconds(created.seconds_rounded_up() + life.as_secs())),
            is_disabled: false,
            bucket,
            prefix: new.prefix.unwrap_or_default(),
            is_read_only: new.is_read_only,
            policy: new.policy,
        };
        scope_of(&key).map(|_| key)
    }

    /// What the name means in the account now: a bucket of its own, which needn't exist yet, or a link.
    async fn bucket_for(&self, home: &AccountName, name: &ContainerName) -> Result<(String, String)> {
        let found = self.store.lookup(home, Some(name), None).await?;
        Ok(match links::find(&found, name).filter(|_| found.container.is_none()) {
            Some(link) => (link.account.to_string(), link.container.to_string()),
            None => (home.to_string(), name.to_string()),
        })
    }
}
