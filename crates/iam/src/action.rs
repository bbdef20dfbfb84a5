//! What a statement can allow or deny.

use crate::invalid::{Invalid, Result};
use crate::pattern::Pattern;

/// The kind of resource that an action works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Account,
    Bucket,
    Object,
    User,
    Session,
}

macro_rules! actions {
    ($($service:literal $target:ident: $($action:ident)*;)*) => {
        /// Each has Amazon's name, but for those under `swift:`, which S3 has no words for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action {
            $($($action,)*)*
        }

        const ACTIONS: &[(Action, &str, Target)] =
            &[$($((Action::$action, concat!($service, ":", stringify!($action)), Target::$target),)*)*];
    };
}

actions! {
    "s3" Account: ListAllMyBuckets;
    "swift" Account: CreateAccount UpdateAccount DeleteAccount;
    "s3" Bucket: CreateBucket DeleteBucket GetBucketLocation ListBucket ListBucketVersions ListBucketMultipartUploads
        GetBucketAcl PutBucketAcl GetBucketCORS PutBucketCORS GetBucketTagging PutBucketTagging
        GetBucketVersioning PutBucketVersioning GetLifecycleConfiguration PutLifecycleConfiguration
        GetBucketWebsite PutBucketWebsite DeleteBucketWebsite
        GetBucketPolicy PutBucketPolicy DeleteBucketPolicy GetBucketPolicyStatus
        GetBucketPublicAccessBlock PutBucketPublicAccessBlock GetBucketOwnershipControls PutBucketOwnershipControls
        GetBucketObjectLockConfiguration PutBucketObjectLockConfiguration
        GetEncryptionConfiguration PutEncryptionConfiguration
        GetBucketNotification PutBucketNotification ListenBucketNotification
        GetReplicationConfiguration PutReplicationConfiguration
        GetAccelerateConfiguration GetBucketLogging GetBucketRequestPayment;
    "s3" Object: GetObject GetObjectVersion PutObject DeleteObject DeleteObjectVersion
        AbortMultipartUpload ListMultipartUploadParts
        GetObjectAcl GetObjectVersionAcl PutObjectAcl PutObjectVersionAcl
        GetObjectAttributes GetObjectVersionAttributes
        GetObjectTagging GetObjectVersionTagging PutObjectTagging PutObjectVersionTagging
        DeleteObjectTagging DeleteObjectVersionTagging
        GetObjectRetention PutObjectRetention GetObjectLegalHold PutObjectLegalHold BypassGovernanceRetention
        ReplicateObject ReplicateDelete;
    "iam" User: CreateUser GetUser UpdateUser DeleteUser ListUsers
        CreateAccessKey UpdateAccessKey DeleteAccessKey ListAccessKeys GetAccessKeyLastUsed
        PutUserPolicy GetUserPolicy DeleteUserPolicy ListUserPolicies TagUser UntagUser ListUserTags;
    "sts" Session: AssumeRole GetSessionToken;
}

/// Amazon's and MinIO's actions under `s3:` for what Apus lacks. Nobody can do these, so a policy may name them.
const UNUSED: &str = "CreateSession GetAnalyticsConfiguration GetIntelligentTieringConfiguration \
    GetInventoryConfiguration GetMetricsConfiguration GetObjectTorrent GetObjectVersionForReplication \
    GetObjectVersionTorrent InitiateReplication ListTagsForResource ObjectOwnerOverrideToBucketOwner \
    PutAccelerateConfiguration PutAnalyticsConfiguration PutBucketLogging PutBucketRequestPayment \
    PutIntelligentTieringConfiguration PutInventoryConfiguration PutMetricsConfiguration ReplicateTags RestoreObject \
    TagResource UntagResource GetAccountPublicAccessBlock ListAccessPoints \
    ForceDeleteBucket ListenNotification PutObjectFanOut ResetBucketReplicationState";
/// These do nothing, or tell callers nothing but who they are.
const HARMLESS: &str = "iam:ChangePassword iam:DeleteLoginProfile iam:GetAccountPasswordPolicy iam:GetAccountSummary \
    iam:GetLoginProfile iam:ListAttachedUserPolicies iam:ListGroupsForUser iam:ListMFADevices iam:ListSSHPublicKeys \
    iam:ListServiceSpecificCredentials iam:ListSigningCertificates iam:ListVirtualMFADevices sts:GetCallerIdentity";

impl Action {
    pub fn name(self) -> &'static str {
        ACTIONS[self as usize].1
    }

    /// In any letter case, with its service or without.
    pub fn named(name: &str) -> Result<Self> {
        let is_it = |known: &str| [known, bare(known)].iter().any(|known| known.eq_ignore_ascii_case(name));
        Self::all().find(|action| is_it(action.name())).ok_or_else(|| unknown(name))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        ACTIONS.iter().map(|entry| entry.0)
    }

    pub fn is_of_bucket(self) -> bool {
        self.target() == Target::Bucket
    }

    pub(crate) fn target(self) -> Target {
        ACTIONS[self as usize].2
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Actions(u128);

const _: () = assert!(ACTIONS.len() <= u128::BITS as usize);

impl Actions {
    /// A name that matches no action is refused: as a slip in a Deny, it would deny nothing.
    pub fn matching(names: &[String]) -> Result<Self> {
        let mut all = 0;
        for name in names {
            if name.len() > 100 || name.contains('$') {
                return Err(unknown(name));
            }
            let pattern = Pattern::read(&name.to_ascii_lowercase(), true)?;
            let fits = |known: &str| pattern.matches(&known.to_ascii_lowercase(), &());
            let found =
                Action::all().filter(|action| fits(action.name())).fold(0, |set, action| set | bit(action));
            if found == 0
                && !UNUSED.split(' ').any(|unused| fits(&format!("s3:{unused}")))
                && !HARMLESS.split(' ').any(fits)
            {
                return Err(unknown(name));
            }
            all |= found;
        }
        Ok(Self(all))
    }

    pub fn complement(self) -> Self {
        Self(!self.0)
    }

    pub fn contains(self, action: Action) -> bool {
        self.0 & bit(action) != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Action> {
        Action::all().filter(move |action| self.contains(*action))
    }
}

fn bit(action: Action) -> u128 {
    1 << action as u32
}

fn bare(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, bare)| bare)
}

fn unknown(name: &str) -> Invalid {
    Invalid::unknown("action", name, ACTIONS.iter().map(|entry| entry.1))
}
