//! What a decision rests on, and what it comes to.

use std::fmt;

use apus_iam::{Policy, Statement};

use crate::delegation::Delegation;
use crate::{Acls, Denial, Identity};

#[derive(Clone, Copy, Debug)]
pub enum Credentials<'a> {
    Anonymous,
    Rejected,
    Known(&'a Identity),
    /// A signature by the key of an account, or of one of its containers.
    Signed {
        account: &'a str,
        container: Option<&'a str>,
    },
}

/// What is known of a request, and of the place that it is about.
#[derive(Clone, Copy, Default)]
pub struct Facts<'a> {
    pub account: &'a str,
    pub container: Option<&'a str>,
    pub object: Option<&'a str>,
    pub grants: Grants<'a>,
    /// Whether the request reaches an old version, or removes any for good.
    pub is_history: bool,
    pub names_version: bool,
    pub is_suspended: bool,
    pub block: PublicBlock,
    pub delegation: Option<&'a Delegation>,
    /// For a caller with a removed namesake: those of the grants that were saved since.
    pub recent_grants: Option<&'a Grants<'a>>,
    pub conditions: Option<&'a dyn apus_iam::Facts>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Grants<'a> {
    pub acls: Acls<'a>,
    /// S3's ACLs as they are stored. They grant nothing in Swift's API, and are left out there.
    pub bucket_acl: Option<&'a [u8]>,
    pub object_acl: Option<&'a [u8]>,
    pub policy: Option<&'a Policy>,
}

/// A bucket's public access block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PublicBlock {
    pub refuses_acls: bool,
    pub ignores_acls: bool,
    pub refuses_policy: bool,
    pub restricts_policy: bool,
}

/// Why a caller may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// May also see and set ACLs and keys.
    Owner,
    /// Acts for the account, within a scope or by a policy. It owns nothing, and sees no key.
    Delegate,
    /// By an S3 ACL, or from another account by a policy. It owns the objects that it makes.
    Grantee,
    /// It owns nothing and sets no ACL, so all its rights end with the ACL that gave them.
    Guest,
}

#[derive(Clone, Copy, Debug)]
pub struct Verdict<'a> {
    pub outcome: Result<Standing, Denial>,
    pub rule: Rule<'a>,
}

/// What decided.
#[derive(Clone, Copy, Debug)]
pub enum Rule<'a> {
    Rejected,
    Suspended,
    Scope,
    Statement(Source<'a>, &'a Statement),
    PublicBlock,
    Signature,
    Ownership,
    S3Acl,
    SwiftAcl,
    Introduction,
    NoGrant,
}

#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Bucket,
    User(&'a str),
    Scope,
}

impl Rule<'_> {
    /// Whether it refuses whatever is granted.
    pub fn is_a_bar(self) -> bool {
        !matches!(self, Self::NoGrant | Self::PublicBlock)
    }
}

impl fmt::Display for Rule<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Statement(source, Statement { label, .. }) => {
                return match source {
                    Source::Bucket => write!(formatter, "statement {label} of the bucket's policy"),
                    Source::User(name) => write!(formatter, "statement {label} of the user's policy {name}"),
                    Source::Scope => write!(formatter, "statement {label} of the key's or session's policy"),
                };
            }
            Self::Rejected => "the credentials are not valid",
            Self::Suspended => "the account is suspended",
            Self::Scope => "it is outside the scope of the key, session or temporary URL",
            Self::PublicBlock => "the bucket blocks public access",
            Self::Signature => "a temporary URL or a signed form",
            Self::Ownership => "the caller is an owner of the account",
            Self::S3Acl => "an S3 ACL",
            Self::SwiftAcl => "a Swift ACL, or a reader's role",
            Self::Introduction => "anyone who is signed in may ask this",
            Self::NoGrant => "nothing grants it",
        })
    }
}
