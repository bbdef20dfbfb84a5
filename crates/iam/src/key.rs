//! What a condition or a variable can ask about a request.

use std::borrow::Cow;
use std::net::IpAddr;

use crate::invalid::{Invalid, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    CurrentTime,
    EpochTime,
    SourceIp,
    SecureTransport,
    Referer,
    UserAgent,
    AuthType,
    SignatureVersion,
    SignatureAge,

    PrincipalAccount,
    PrincipalArn,
    PrincipalType,
    UserId,
    UserName,
    TokenIssueTime,
    /// A claim of the web identity token that the session came from.
    Claim(&'static str),
    ResourceAccount,

    Prefix,
    Delimiter,
    MaxKeys,
    VersionId,
    LocationConstraint,
    ExistingTag(String),
    RequestTag(String),
    RequestTagKeys,
    LockMode,
    LegalHold,
    RetainUntil,
    RemainingRetentionDays,
    /// Whether a write makes an object, unlike a part of one.
    CreatesObject,
    /// A header of S3's, by its name.
    Header(&'static str),
}

#[derive(Clone, Debug, Default)]
pub enum Fact<'a> {
    #[default]
    Absent,
    One(Cow<'a, str>),
    Many(Vec<Cow<'a, str>>),
    Address(IpAddr),
    /// Another step of the same multipart upload is judged by this key. Here it lets an Allow hold, and no Deny.
    JudgedElsewhere,
    /// It has values that Apus couldn't keep. It lets a Deny hold, and no Allow.
    Unknown,
}

pub trait Facts {
    fn get(&self, key: &Key) -> Fact<'_>;
}

/// No facts at all.
impl Facts for () {
    fn get(&self, _: &Key) -> Fact<'_> {
        Fact::Absent
    }
}

macro_rules! header {
    ($name:literal) => {
        (concat!("s3:", $name), Key::Header($name))
    };
}

macro_rules! claim {
    ($name:literal) => {
        (concat!("jwt:", $name), Key::Claim($name))
    };
}

static KEYS: &[(&str, Key)] = &[
    ("aws:CurrentTime", Key::CurrentTime),
    ("aws:EpochTime", Key::EpochTime),
    ("aws:PrincipalAccount", Key::PrincipalAccount),
    ("aws:PrincipalArn", Key::PrincipalArn),
    ("aws:PrincipalType", Key::PrincipalType),
    ("aws:Referer", Key::Referer),
    ("aws:ResourceAccount", Key::ResourceAccount),
    ("aws:SecureTransport", Key::SecureTransport),
    ("aws:SourceIp", Key::SourceIp),
    ("aws:TokenIssueTime", Key::TokenIssueTime),
    ("aws:UserAgent", Key::UserAgent),
    ("aws:userid", Key::UserId),
    ("aws:username", Key::UserName),
    claim!("aud"),
    claim!("email"),
    claim!("groups"),
    claim!("iss"),
    claim!("preferred_username"),
    claim!("sub"),
    ("s3:authType", Key::AuthType),
    ("s3:delimiter", Key::Delimiter),
    ("s3:LocationConstraint", Key::LocationConstraint),
    ("s3:max-keys", Key::MaxKeys),
    ("s3:object-lock-legal-hold", Key::LegalHold),
    ("s3:object-lock-mode", Key::LockMode),
    ("s3:object-lock-remaining-retention-days", Key::RemainingRetentionDays),
    ("s3:object-lock-retain-until-date", Key::RetainUntil),
    ("s3:ObjectCreationOperation", Key::CreatesObject),
    ("s3:prefix", Key::Prefix),
    ("s3:RequestObjectTagKeys", Key::RequestTagKeys),
    ("s3:ResourceAccount", Key::ResourceAccount),
    ("s3:signatureAge", Key::SignatureAge),
    ("s3:signatureversion", Key::SignatureVersion),
    ("s3:versionid", Key::VersionId),
    header!("if-match"),
    header!("if-none-match"),
    header!("x-amz-acl"),
    header!("x-amz-content-sha256"),
    header!("x-amz-copy-source"),
    header!("x-amz-grant-full-control"),
    header!("x-amz-grant-read"),
    header!("x-amz-grant-read-acp"),
    header!("x-amz-grant-write"),
    header!("x-amz-grant-write-acp"),
    header!("x-amz-metadata-directive"),
    header!("x-amz-object-ownership"),
    header!("x-amz-server-side-encryption"),
    header!("x-amz-server-side-encryption-aws-kms-key-id"),
    header!("x-amz-server-side-encryption-customer-algorithm"),
    header!("x-amz-storage-class"),
    header!("x-amz-website-redirect-location"),
];

impl Key {
    /// In any letter case, but for the name of a tag.
    pub fn named(name: &str) -> Result<Self> {
        let unknown = || Invalid::unknown("condition key", name, KEYS.iter().map(|(known, _)| *known));
        match name.split_once('/') {
            Some((kind, tag)) if kind.eq_ignore_ascii_case("s3:ExistingObjectTag") => {
                Ok(Self::ExistingTag(tag.into()))
            }
            Some((kind, tag)) if kind.eq_ignore_ascii_case("s3:RequestObjectTag") => {
                Ok(Self::RequestTag(tag.into()))
            }
            _ => Ok(KEYS
                .iter()
                .find(|(known, _)| known.eq_ignore_ascii_case(name))
                .ok_or_else(unknown)?
                .1
                .clone()),
        }
    }

    /// Whether its value says who the caller is.
    pub(crate) fn names_caller(&self) -> bool {
        matches!(self, Self::PrincipalAccount | Self::PrincipalArn | Self::UserId | Self::UserName)
    }

    /// Only what a client can't make long, so that it can't make a pattern costly.
    pub(crate) fn is_variable(&self) -> bool {
        self.names_caller() || matches!(self, Self::PrincipalType | Self::ResourceAccount | Self::Claim(_))
    }
}

impl<'a, T: Into<Cow<'a, str>>> From<Option<T>> for Fact<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, |value| Self::One(value.into()))
    }
}
