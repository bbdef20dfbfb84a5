//! Where ACLs and owners are stored. Swift's ACLs hold in both APIs, and S3's in its own.

pub mod across;

use apus_auth::Acls;
use apus_auth::rights::S3Acl;
use apus_store::{Account, Container, Metadata};

pub const ACCOUNT: &str = "acl";
pub const READ: &str = "read-acl";
pub const WRITE: &str = "write-acl";
/// Names in Keystone's ACLs count only in the default domain, so an account remembers its project's.
pub const PROJECT_DOMAIN: &str = "project-domain";

/// An object has an owner only if that isn't its bucket's.
pub const S3_OWNER: &str = "s3-owner";
pub const S3_ACL: &str = "s3-acl";

/// Who made the bucket, or its account if it was made in Swift's API.
pub fn bucket_owner(container: &Container) -> &str {
    container.properties.system.text(S3_OWNER).unwrap_or(&container.account)
}

pub fn object_owner<'a>(system: &'a Metadata, container: &'a Container) -> &'a str {
    system.text(S3_OWNER).unwrap_or_else(|| bucket_owner(container))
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
