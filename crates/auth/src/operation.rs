//! Everything that a caller can ask for, in either API, and what each takes.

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
    /// Reading a bucket's CORS rules, lifecycle or tags.
    GetBucketSetting,
    /// Changing those or its versioning, or in Swift its metadata.
    PutBucketSetting,
    GetBucketAcl,
    PutBucketAcl,

    GetObject,
    GetObjectTagging,
    GetObjectAcl,
    /// Also each step of a multipart upload.
    PutObject,
    /// Swift's POST.
    UpdateObject,
    PutObjectTagging,
    PutObjectAcl,
    DeleteObject,
    RestoreVersion,
    ListParts,
    AbortUpload,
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

            Self::HeadBucket | Self::GetBucketLocation => (Container, Read, Read, OfBucket(Permission::Read)),
            Self::ListObjects | Self::ListVersions | Self::ListUploads => {
                (Container, Read, List, OfBucket(Permission::Read))
            }
            Self::CreateBucket => (Container, Write, Write, S3Grant::None),
            Self::DeleteBucket => (Container, Delete, Delete, S3Grant::None),
            Self::GetBucketSetting => (Container, Update, Read, S3Grant::None),
            Self::PutBucketSetting => (Container, Update, Update, S3Grant::None),
            Self::GetBucketAcl => (Container, Update, Read, OfBucket(Permission::ReadAcp)),
            Self::PutBucketAcl => (Container, Update, Update, OfBucket(Permission::WriteAcp)),

            Self::GetObject | Self::GetObjectTagging => (Object, Read, Read, OfObject(Permission::Read)),
            Self::GetObjectAcl => (Container, Update, Read, OfObject(Permission::ReadAcp)),
            Self::PutObjectAcl => (Container, Update, Update, OfObject(Permission::WriteAcp)),
            Self::PutObject => (Object, Write, Write, OfBucket(Permission::Write)),
            Self::UpdateObject => (Object, Update, Update, S3Grant::None),
            Self::PutObjectTagging => (Object, Write, Update, OfBucket(Permission::Write)),
            Self::DeleteObject | Self::AbortUpload => (Object, Delete, Delete, OfBucket(Permission::Write)),
            Self::RestoreVersion => (Object, Write, Write, S3Grant::None),
            Self::ListParts => (Object, Write, Read, OfBucket(Permission::Write)),
        };
        Needs { level, action: judged_as.action(), intent, s3_grant }
    }

    pub fn is_about_acl(self) -> bool {
        matches!(self, Self::GetBucketAcl | Self::PutBucketAcl | Self::GetObjectAcl | Self::PutObjectAcl)
    }
}
