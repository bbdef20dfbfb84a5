//! Where Swift's ACLs are stored. They hold in both APIs.

use apus_auth::Acls;
use apus_store::{Account, Container};

pub const ACCOUNT: &str = "acl";
pub const READ: &str = "read-acl";
pub const WRITE: &str = "write-acl";
/// Names in Keystone's ACLs count only in the default domain, so an account remembers its project's.
pub const PROJECT_DOMAIN: &str = "project-domain";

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
