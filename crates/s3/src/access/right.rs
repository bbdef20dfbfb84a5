use apus_auth::{Action, Level};
use apus_gateway::Intent;

use super::acl::Permission;

/// What an operation needs, in the terms of each thing that judges it.
#[derive(Clone, Copy)]
pub struct Right {
    /// These two are for Swift's rules.
    pub level: Level,
    pub action: Action,
    /// For read-only mode and rate limits.
    pub intent: Intent,
    /// For S3's ACLs. `None` if they can't grant it.
    pub permission: Option<Permission>,
}

impl Right {
    pub const LIST: Self = Self::new(Level::Container, Action::Read, Intent::List, Some(Permission::Read));
    pub const HEAD: Self = Self { intent: Intent::Read, ..Self::LIST };
    pub const CREATE: Self = Self::new(Level::Container, Action::Write, Intent::Write, None);
    pub const REMOVE: Self = Self { intent: Intent::Delete, ..Self::CREATE };
    pub const CONFIGURE: Self = Self::new(Level::Container, Action::Update, Intent::Update, None);
    /// Reading a bucket's configuration.
    pub const INSPECT: Self = Self { intent: Intent::Read, ..Self::CONFIGURE };
    pub const READ_ACL: Self = Self { permission: Some(Permission::ReadAcp), ..Self::INSPECT };
    pub const WRITE_ACL: Self = Self { permission: Some(Permission::WriteAcp), ..Self::CONFIGURE };

    pub const READ: Self = Self::new(Level::Object, Action::Read, Intent::Read, Some(Permission::Read));
    pub const WRITE: Self = Self::new(Level::Object, Action::Write, Intent::Write, Some(Permission::Write));
    pub const DELETE: Self = Self { intent: Intent::Delete, ..Self::WRITE };
    pub const TAG: Self = Self { intent: Intent::Update, ..Self::WRITE };
    pub const LIST_PARTS: Self = Self { intent: Intent::Read, ..Self::WRITE };

    const fn new(level: Level, action: Action, intent: Intent, permission: Option<Permission>) -> Self {
        Self { level, action, intent, permission }
    }

    /// As in Swift, an account's guests never reach ACLs.
    pub fn is_about_acl(self) -> bool {
        matches!(self.permission, Some(Permission::ReadAcp | Permission::WriteAcp))
    }
}
