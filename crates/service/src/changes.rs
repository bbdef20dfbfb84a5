//! Judging a change of a container by what it changes. One request of Swift's can do what several of S3's do.

use apus_auth::Denial;
use apus_auth::rights::Operation;
use apus_iam::{Action, Fact, Facts, Key};
use apus_store::{Archive, ContainerLock, Found, LockRefusal, Metadata, Properties, Versioning};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::guards::{self, Ownership};
use crate::permit::{Permit, Ruled};
use crate::requester::Protocol;
use crate::service::Service;
use crate::{acl, archive};

/// An ACL as S3's headers would ask for it.
struct AsCanned(&'static str);

impl Service {
    /// Runs `change`, and refuses what the permit or the container's guards don't allow of it.
    pub(crate) fn check_change<E: From<Error>>(
        &self,
        permit: &Permit,
        (properties, versioning): (&mut Properties, &mut Versioning),
        change: impl FnOnce(&mut Properties, &mut Versioning) -> Result<(), E>,
    ) -> Result<(), E> {
        let (old, old_versioning) = (properties.clone(), *versioning);
        change(properties, versioning)?;
        check_acls(&old.system, &properties.system, &permit.account)?;
        if properties.system.get(ContainerLock::KEY).is_some() && archive::is_set_up(properties) {
            return Err(Error::Store(LockRefusal::NeedsVersioning.into()).into());
        }
        if permit.ruled.as_ref().is_some_and(|ruled| ruled.requester.protocol == Protocol::Swift) {
            if old_versioning != *versioning {
                self.also(
                    permit.ruled.as_deref(),
                    Operation::PutBucketSetting(Action::PutBucketVersioning),
                    &(),
                )?;
            }
            self.check_in_swift(permit, &old, properties)?;
        }
        note_grants(permit, &old, properties);
        Ok(())
    }

    /// An archive is written with no right to it, but not past a Deny.
    pub(crate) fn check_archive(&self, ruled: &Ruled, archive: &Archive, operation: Operation) -> Result<()> {
        let (Some(location), Some(name)) = (&archive.location, &ruled.name) else { return Ok(()) };
        // A name that is too long for the archive is refused by the commit, if it comes to a copy.
        let Ok(name) = Archive::name_of_copy(name, self.now()) else { return Ok(()) };
        let there = Ruled {
            requester: ruled.requester.unscoped(),
            account: location.account.clone(),
            container: Some(location.name.clone()),
            name: Some(name),
            version: None,
            found: Found {
                account: ruled.found.account.clone(),
                container: Some(location.clone()),
                object: None,
            },
            is_by_statement: false,
        };
        self.unless_barred(Some(&there), operation, &())
    }

    fn check_in_swift(&self, permit: &Permit, old: &Properties, new: &Properties) -> Result<()> {
        let setting = |action| self.also(permit.ruled.as_deref(), Operation::PutBucketSetting(action), &());
        for key in changed(&old.system, &new.system) {
            let key = key.strip_suffix(acl::SAVED).unwrap_or(key);
            match key {
                _ if acl::OF_CONTAINER.contains(&key) => {
                    let is_public = acl::admits_strangers(&new.system, key);
                    self.also(
                        permit.ruled.as_deref(),
                        Operation::PutBucketAcl,
                        &AsCanned(if is_public { "public-read" } else { "private" }),
                    )?;
                }
                // An archive reaches into another container, and a key outlasts its maker's rights.
                archive::STACK | archive::HISTORY | acl::SYNC_KEY | acl::SYNC_TO if permit.is_bounded() => {
                    return Err(Denial::Forbidden.into());
                }
                archive::STACK | archive::HISTORY => setting(Action::PutBucketVersioning)?,
                _ => setting(Action::PutBucketTagging)?,
            }
        }
        changed(&old.user, &new.user).try_for_each(|key| {
            setting(match key {
                _ if key.starts_with("access-control-") => Action::PutBucketCORS,
                _ if key.starts_with("web-") => Action::PutBucketWebsite,
                _ => Action::PutBucketTagging,
            })
        })
    }
}

/// Holds a container's ACLs to its public access block and its ownership.
pub(crate) fn check_acls(old: &Metadata, new: &Metadata, account: &str) -> Result<()> {
    let is_blocked = guards::public_block(new).is_some_and(|block| block.refuses_acls);
    let opens = |key: &&str| old.get(key) != new.get(key) && acl::admits_strangers(new, key);
    if is_blocked && acl::OF_CONTAINER.iter().any(opens) {
        return Err(Error::PublicBlocked);
    }
    let owner = new.text(acl::S3_OWNER).unwrap_or(account);
    let is_shared = || {
        new.get(acl::READ).or(new.get(acl::WRITE)).is_some()
            || acl::s3_acl(new).is_some_and(|acl| acl.reaches_beyond(owner))
    };
    match [old, new].map(|system| Ownership::of(system) == Some(Ownership::BucketOwnerEnforced)) {
        [true, true] if is_shared() => Err(Error::AclsDisabled),
        [false, true] if is_shared() => Err(Error::AclsInUse),
        _ => Ok(()),
    }
}

/// Tells the audit log what is now granted.
pub(crate) fn note_grants(permit: &Permit, old: &Properties, new: &Properties) {
    let Some(line) = &permit.line else { return };
    let text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));
    let grants = changed(&old.system, &new.system).filter_map(|key| match key {
        guards::POLICY => {
            Some(("policy", guards::policy_text(&new.system).map_or(Value::Null, |it| text(&it))))
        }
        acl::ACCOUNT
        | acl::READ
        | acl::WRITE
        | acl::S3_ACL
        | acl::SYNC_TO
        | guards::PUBLIC_BLOCK
        | guards::OWNERSHIP
        | ContainerLock::KEY => Some((
            key.trim_start_matches(apus_store::BINDING_PREFIX),
            new.system.get(key).map_or(Value::Null, |it| text(it)),
        )),
        _ => None,
    });
    let keys = changed(&old.user, &new.user).filter(|key| key.starts_with("temp-url-key"));
    let granted = serde_json::Map::from_iter(
        grants
            .chain(keys.map(|key| (key, new.user.get(key).map(|_| "a new key").into())))
            .map(|(key, it)| (key.into(), it)),
    );
    line.add("granted", if granted.is_empty() { Value::Null } else { granted.into() });
}

fn changed<'a>(old: &'a Metadata, new: &'a Metadata) -> impl Iterator<Item = &'a str> {
    let removed = old.iter().filter(|(key, _)| new.get(key).is_none());
    new.iter().filter(|(key, value)| old.get(key) != Some(value)).chain(removed).map(|(key, _)| key)
}

impl Facts for AsCanned {
    fn get(&self, key: &Key) -> Fact<'_> {
        Some(self.0).filter(|_| *key == Key::Header("x-amz-acl")).into()
    }
}
