//! Everything that a caller can ask for, in either API, and what each takes.

use apus_iam::Action as Named;

use crate::s3_acl::Permission;
use crate::{Action, Level};

/// Where S3 has an action for it, an operation has that action's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    HeadAccount,
    /// Swift's listing of an account.
    ListContainers,
    /// S3's listing, which shows a caller only the buckets that it may list.
    ListBuckets,
    CreateAccount,
    UpdateAccount,
    DeleteAccount,

    HeadBucket,
    GetBucketLocation,
    ListObjects,
    ListVersions,
    ListUploads,
    /// In Swift this also changes a container that exists.
    CreateBucket,
    DeleteBucket,
    GetBucketVersioning,
    /// Reading a bucket's CORS rules, lifecycle, policy or the like, which S3 has this action for.
    GetBucketSetting(Named),
    /// Changing one of those or its versioning, or in Swift its metadata.
    PutBucketSetting(Named),
    GetBucketAcl,
    PutBucketAcl,

    GetObject,
    /// It takes the right to `GetObject`. Only a Deny counts for this.
    GetObjectAttributes,
    GetObjectTagging,
    GetObjectAcl,
    /// Also each step of a multipart upload.
    PutObject,
    /// Swift's POST.
    UpdateObject,
    PutObjectTagging,
    DeleteObjectTagging,
    PutObjectAcl,
    DeleteObject,
    RestoreVersion,
    ListParts,
    AbortUpload,
    GetObjectRetention,
    PutObjectRetention,
    GetObjectLegalHold,
    PutObjectLegalHold,
    /// Asked beside deleting a version, or changing its retention.
    BypassGovernance,
    /// Asked beside a write that keeps the id and time that a version has in another store.
    ReplicateObject,
    /// The same, for a delete marker.
    ReplicateDelete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    /// Reading the names inside an account or a container.
    List,
    /// Changing metadata.
    Update,
    /// Creating or replacing.
    Write,
    Delete,
}

/// What an operation needs, in the terms of each thing that judges it.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// These two are for Swift's rules.
    pub level: Level,
    pub action: Action,
    /// For read-only mode and rate limits.
    pub intent: Intent,
    pub s3_grant: S3Grant,
}

/// The S3 ACL that can grant an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum S3Grant {
    None,
    OfBucket(Permission),
    OfObject(Permission),
}

impl Intent {
    pub fn action(self) -> Action {
        match self {
            Self::Read | Self::List => Action::Read,
            Self::Update => Action::Update,
            Self::Write | Self::Delete => Action::Write,
        }
    }
}

impl Operation {
    pub fn needs(self) -> Needs {
        use Intent::{Delete, List, Read, Update, Write};
        use Level::{Account, Container, Object};
        use S3Grant::{OfBucket, OfObject};
        // Some reads show what only those who may change it can see.
        let (level, judged_as, intent, s3_grant) = match self {
            Self::HeadAccount => (Account, Read, Read, S3Grant::None),
            Self::ListContainers | Self::ListBuckets => (Account, Read, List, S3Grant::None),
            Self::CreateAccount => (Account, Write, Write, S3Grant::None),
            Self::UpdateAccount => (Account, Update, Update, S3Grant::None),
            Self::DeleteAccount => (Account, Delete, Delete, S3Grant::None),

            Self::HeadBucket | Self::GetBucketLocation | Self::GetBucketVersioning => {
                (Container, Read, Read, OfBucket(Permission::Read))
            }
            Self::ListObjects | Self::ListVersions | Self::ListUploads => {
                (Container, Read, List, OfBucket(Permission::Read))
            }
            Self::CreateBucket => (Container, Write, Write, S3Grant::None),
            Self::DeleteBucket => (Container, Delete, Delete, S3Grant::None),
            Self::GetBucketSetting(_) => (Container, Update, Read, S3Grant::None),
            Self::PutBucketSetting(_) => (Container, Update, Update, S3Grant::None),
            Self::GetBucketAcl => (Container, Update, Read, OfBucket(Permission::ReadAcp)),
            Self::PutBucketAcl => (Container, Update, Update, OfBucket(Permission::WriteAcp)),

            Self::GetObject | Self::GetObjectTagging => (Object, Read, Read, OfObject(Permission::Read)),
            Self::GetObjectAttributes => (Object, Read, Read, OfObject(Permission::Read)),
            Self::GetObjectAcl => (Container, Update, Read, OfObject(Permission::ReadAcp)),
            Self::PutObjectAcl => (Container, Update, Update, OfObject(Permission::WriteAcp)),
            Self::PutObject => (Object, Write, Write, OfBucket(Permission::Write)),
            Self::UpdateObject => (Object, Update, Update, S3Grant::None),
            Self::PutObjectTagging | Self::DeleteObjectTagging => {
                (Object, Write, Update, OfBucket(Permission::Write))
            }
            Self::DeleteObject | Self::AbortUpload => (Object, Delete, Delete, OfBucket(Permission::Write)),
            Self::RestoreVersion => (Object, Write, Write, S3Grant::None),
            Self::GetObjectRetention | Self::GetObjectLegalHold => {
                (Container, Update, Read, OfObject(Permission::ReadAcp))
            }
            Self::PutObjectRetention | Self::PutObjectLegalHold | Self::BypassGovernance => {
                (Container, Update, Update, S3Grant::None)
            }
            Self::ReplicateObject | Self::ReplicateDelete => (Container, Update, Update, S3Grant::None),
            Self::ListParts => (Object, Write, Read, OfBucket(Permission::Write)),
        };
        Needs { level, action: judged_as.action(), intent, s3_grant }
    }

    /// What a policy calls it. One that reaches a version by its id has another name.
    pub fn action(self, is_of_version: bool) -> Named {
        let either = |current, version| if is_of_version { version } else { current };
        match self {
            Self::HeadAccount | Self::ListContainers | Self::ListBuckets => Named::ListAllMyBuckets,
            Self::CreateAccount => Named::CreateAccount,
            Self::UpdateAccount => Named::UpdateAccount,
            Self::DeleteAccount => Named::DeleteAccount,
            Self::HeadBucket | Self::ListObjects => Named::ListBucket,
            Self::GetBucketLocation => Named::GetBucketLocation,
            Self::GetBucketVersioning => Named::GetBucketVersioning,
            Self::ListVersions => Named::ListBucketVersions,
            Self::ListUploads => Named::ListBucketMultipartUploads,
            Self::CreateBucket => Named::CreateBucket,
            Self::DeleteBucket => Named::DeleteBucket,
            Self::GetBucketSetting(action) | Self::PutBucketSetting(action) => action,
            Self::GetBucketAcl => Named::GetBucketAcl,
            Self::PutBucketAcl => Named::PutBucketAcl,
            Self::GetObject => either(Named::GetObject, Named::GetObjectVersion),
            Self::GetObjectAttributes => {
                either(Named::GetObjectAttributes, Named::GetObjectVersionAttributes)
            }
            Self::GetObjectTagging => either(Named::GetObjectTagging, Named::GetObjectVersionTagging),
            Self::GetObjectAcl => either(Named::GetObjectAcl, Named::GetObjectVersionAcl),
            Self::PutObject | Self::UpdateObject | Self::RestoreVersion => Named::PutObject,
            Self::PutObjectTagging => either(Named::PutObjectTagging, Named::PutObjectVersionTagging),
            Self::DeleteObjectTagging => {
                either(Named::DeleteObjectTagging, Named::DeleteObjectVersionTagging)
            }
            Self::PutObjectAcl => either(Named::PutObjectAcl, Named::PutObjectVersionAcl),
            Self::DeleteObject => either(Named::DeleteObject, Named::DeleteObjectVersion),
            Self::ListParts => Named::ListMultipartUploadParts,
            Self::AbortUpload => Named::AbortMultipartUpload,
            Self::GetObjectRetention => Named::GetObjectRetention,
            Self::PutObjectRetention => Named::PutObjectRetention,
            Self::GetObjectLegalHold => Named::GetObjectLegalHold,
            Self::PutObjectLegalHold => Named::PutObjectLegalHold,
            Self::BypassGovernance => Named::BypassGovernanceRetention,
            Self::ReplicateObject => Named::ReplicateObject,
            Self::ReplicateDelete => Named::ReplicateDelete,
        }
    }

    /// The operation that has this action, and whether it is then about a version.
    pub fn of_action(action: Named) -> Option<(Self, bool)> {
        let named = [
            Self::ListBuckets,
            Self::CreateAccount,
            Self::UpdateAccount,
            Self::DeleteAccount,
            Self::GetBucketLocation,
            Self::ListObjects,
            Self::ListVersions,
            Self::ListUploads,
            Self::CreateBucket,
            Self::DeleteBucket,
            Self::GetBucketVersioning,
            Self::GetBucketAcl,
            Self::PutBucketAcl,
            Self::GetObject,
            Self::GetObjectTagging,
            Self::GetObjectAcl,
            Self::PutObject,
            Self::PutObjectTagging,
            Self::DeleteObjectTagging,
            Self::PutObjectAcl,
            Self::DeleteObject,
            Self::ListParts,
            Self::AbortUpload,
            Self::GetObjectRetention,
            Self::PutObjectRetention,
            Self::GetObjectLegalHold,
            Self::PutObjectLegalHold,
            Self::BypassGovernance,
            Self::ReplicateObject,
            Self::ReplicateDelete,
        ];
        let mut forms = named.into_iter().flat_map(|operation| [(operation, false), (operation, true)]);
        let is_read = action.name().starts_with("s3:Get");
        let setting = if is_read { Self::GetBucketSetting(action) } else { Self::PutBucketSetting(action) };
        forms
            .find(|(it, is_of_version)| it.action(*is_of_version) == action)
            .or(action.is_of_bucket().then_some((setting, false)))
    }

    /// Whether it shows or changes who may do what, which no guest may.
    pub fn is_about_access(self) -> bool {
        self.is_about_policy()
            || self.is_about_lock()
            || self.is_replication()
            || matches!(
                self,
                Self::GetBucketAcl | Self::PutBucketAcl | Self::GetObjectAcl | Self::PutObjectAcl
            )
            || matches!(
                self.action(false),
                Named::GetBucketPolicyStatus
                    | Named::GetBucketPublicAccessBlock
                    | Named::PutBucketPublicAccessBlock
                    | Named::GetBucketOwnershipControls
                    | Named::PutBucketOwnershipControls
                    | Named::PutBucketObjectLockConfiguration
            )
    }

    /// Of one version.
    pub fn is_about_lock(self) -> bool {
        use Operation::{
            BypassGovernance, GetObjectLegalHold, GetObjectRetention, PutObjectLegalHold, PutObjectRetention,
        };
        matches!(
            self,
            GetObjectRetention
                | PutObjectRetention
                | GetObjectLegalHold
                | PutObjectLegalHold
                | BypassGovernance
        )
    }

    pub fn is_replication(self) -> bool {
        matches!(self, Self::ReplicateObject | Self::ReplicateDelete)
    }

    pub fn is_about_policy(self) -> bool {
        matches!(
            self.action(false),
            Named::GetBucketPolicy | Named::PutBucketPolicy | Named::DeleteBucketPolicy
        )
    }
}
