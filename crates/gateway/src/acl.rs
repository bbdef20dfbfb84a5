//! Where Swift's ACLs are stored. They hold in both APIs.

use apus_auth::Acls;
use apus_store::{Account, Container};

pub const ACCOUNT: &str = "acl";
pub const READ: &str = "read-acl";
pub const WRITE: &str = "write-acl";

pub fn stored<'a>(account: Option<&'a Account>, container: Option<&'a Container>) -> Acls<'a> {
    let of_container = |key| container?.properties.system.text(key);
    Acls {
        account: account.and_then(|account| account.properties.system.text(ACCOUNT)),
        read: of_container(READ),
        write: of_container(WRITE),
        referrer: None,
    }
}
