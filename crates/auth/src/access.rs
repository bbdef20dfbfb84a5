//! What a caller asks for, and how it can be answered.

use crate::container_acl;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Account,
    Container,
    Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    /// Changing the metadata of something that exists.
    Update,
    /// Creating, replacing or deleting.
    Write,
}

/// What a caller wants to do.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub account: &'a str,
    pub level: Level,
    pub action: Action,
}

/// The stored ACLs that bear on a request, and its `Referer`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Acls<'a> {
    pub account: Option<&'a str>,
    pub read: Option<&'a str>,
    pub write: Option<&'a str>,
    pub referrer: Option<&'a str>,
    /// The Keystone domain of the account's project, if one was recorded.
    pub project_domain: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    /// May also see and set ACLs and keys.
    Owner,
    Guest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    /// Signing in might help.
    Anonymous,
    Forbidden,
}

/// `means_caller` says whether one entry of an ACL does.
pub(crate) fn by_container_acl(
    means_caller: impl Fn(&str) -> bool,
    access: Access<'_>,
    acls: Acls<'_>,
) -> bool {
    let is_named = |acl| container_acl::names(acl, &means_caller);
    match (access.level, access.action) {
        (Level::Account, _) | (Level::Container, Action::Update | Action::Write) => false,
        (level, Action::Read) => acls.read.is_some_and(|acl| {
            is_named(acl)
                || (level == Level::Object || container_acl::opens_listings(acl))
                    && container_acl::admits_referrer(acl, acls.referrer)
        }),
        (Level::Object, _) => acls.write.is_some_and(is_named),
    }
}
