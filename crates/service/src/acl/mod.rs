//! Where ACLs and owners are stored. Swift's ACLs hold in both APIs, and S3's in its own.

pub mod across;

use apus_auth::Acls;
use apus_auth::rights::S3Acl;
use apus_store::{Account, Container, Metadata, Timestamp};

use crate::guards;

pub const ACCOUNT: &str = "acl";
pub const READ: &str = "read-acl";
pub const WRITE: &str = "write-acl";
/// Names in Keystone's ACLs count only in the default domain, so an account remembers its project's.
pub const PROJECT_DOMAIN: &str = "project-domain";

/// An object has an owner only if that isn't its bucket's.
pub const S3_OWNER: &str = "s3-owner";
pub use apus_store::S3_ACL;

pub const OF_CONTAINER: [&str; 3] = [READ, WRITE, S3_ACL];
pub const SYNC_KEY: &str = "sync-key";
pub const SYNC_TO: &str = apus_store::feed::Subscriptions::SYNC_TO;
/// Ends the key that says when the grants under another key were last saved.
pub(crate) const SAVED: &str = "@saved";

/// A grant means the user who had its name when it was saved, and no later namesake.
pub fn note_saved(system: &mut Metadata, key: &str, now: Timestamp) {
    match system.get(key) {
        Some(_) => system.set([key, SAVED].concat(), now.ticks().to_string()),
        None => drop(system.remove(&[key, SAVED].concat())),
    }
}

pub(crate) fn saved(system: &Metadata, key: &str) -> Option<Timestamp> {
    system.text(&[key, SAVED].concat())?.parse().ok().map(Timestamp::from_ticks)
}

/// Who made the bucket, or its account if it was made in Swift's API.
pub fn bucket_owner(container: &Container) -> &str {
    container.properties.system.text(S3_OWNER).unwrap_or(&container.account)
}

pub fn object_owner<'a>(system: &'a Metadata, container: &'a Container) -> &'a str {
    system.text(S3_OWNER).filter(|_| guards::has_acls(container)).unwrap_or_else(|| bucket_owner(container))
}

pub fn s3_acl(system: &Metadata) -> Option<S3Acl> {
    S3Acl::decode(system.get(S3_ACL)?)
}

pub fn stored<'a>(account: Option<&'a Account>, container: Option<&'a Container>) -> Acls<'a> {
    let of_container = |key| container?.properties.system.text(key);
    Acls {
        account: account.and_then(|account| account.properties.system.text(ACCOUNT)),
        read: of_container(READ),
        write: of_container(WRITE),
        referrer: None,
        project_domain: account.and_then(|account| account.properties.system.text(PROJECT_DOMAIN)),
    }
}

/// Whether the ACL under this key lets in everyone, or everyone who has signed in.
pub(crate) fn admits_strangers(system: &Metadata, key: &str) -> bool {
    match key {
        S3_ACL => s3_acl(system).is_some_and(|acl| acl.admits_strangers()),
        _ => system.text(key).is_some_and(|acl| acl.split(',').any(apus_auth::rights::admits_strangers)),
    }
}

/// Whether strangers get in, by the bucket's policy or one of its ACLs.
pub fn is_public(container: &Container) -> bool {
    guards::has_public_policy(container)
        || OF_CONTAINER.iter().any(|key| admits_strangers(&container.properties.system, key))
}
