//! What a policy's conditions learn of a request.

use apus_auth::rights::Names;
use apus_iam::{Fact, Facts, Key};
use apus_store::{Object, TAG_PREFIX, VersionId};

use crate::requester::Requester;

/// The keys that depend on how an API spells a request. They are asked for only when a policy wants them.
pub type Asked<'a> = &'a (dyn Facts + Sync);

#[derive(Clone, Copy)]
pub(crate) struct Conditions<'a> {
    pub requester: &'a Requester,
    pub asked: Asked<'a>,
    /// Without a reseller's prefix.
    pub account: &'a str,
    pub object: Option<&'a Object>,
    pub version: Option<VersionId>,
}

/// A listing that a request implies, by its prefix.
pub struct ListingOf<'a>(pub &'a str);

/// How a request was sent and signed, which holds for the links' targets and the segments that it reaches too.
#[derive(Debug, Default)]
pub(crate) struct Manner(Vec<(Key, String)>);

/// A read of what a link or a manifest stands for. With a prefix it is a listing.
pub(crate) struct Following<'a>(pub &'a Manner, pub Option<&'a str>);

/// For asking whether some request of a kind could pass. The request itself is judged too.
pub struct JudgedLater;

impl Facts for JudgedLater {
    fn get(&self, _: &Key) -> Fact<'_> {
        Fact::JudgedElsewhere
    }
}

impl<'a> Conditions<'a> {
    pub fn of(requester: &'a Requester) -> Self {
        Self { requester, asked: &(), account: "", object: None, version: None }
    }
}

impl Facts for Conditions<'_> {
    fn get(&self, key: &Key) -> Fact<'_> {
        let requester = self.requester;
        let names = || requester.identity().filter(|_| requester.signed.is_none()).map(Names::of);
        let delegation = requester.delegation.as_deref().filter(|_| requester.signed.is_none());
        let session = delegation.and_then(|delegation| delegation.session.as_ref());
        match key {
            Key::CurrentTime => jiff::Timestamp::from_second(requester.arrival_seconds as i64)
                .ok()
                .map(|it| it.to_string())
                .into(),
            Key::EpochTime => Some(requester.arrival_seconds.to_string()).into(),
            Key::SourceIp => requester.client.map_or(Fact::Absent, Fact::Address),
            Key::SecureTransport => Some(if requester.is_secure { "true" } else { "false" }).into(),
            Key::Referer => requester.referrer.as_deref().into(),
            Key::PrincipalAccount => names().map(|names| names.account).into(),
            Key::PrincipalArn => names().map(Names::arn).into(),
            Key::PrincipalType if names().is_none() => Some("Anonymous").into(),
            Key::PrincipalType => Some(if session.is_some() { "AssumedRole" } else { "User" }).into(),
            Key::UserId => requester.user_id().filter(|_| requester.signed.is_none()).into(),
            Key::UserName => names().map(|names| names.user).into(),
            Key::TokenIssueTime => session.map(|session| session.issued_seconds.to_string()).into(),
            Key::Claim(name) if session.is_some_and(|session| session.lacks_values_of(name)) => Fact::Unknown,
            Key::Claim(name) => {
                match session.and_then(|session| session.claims.get(*name)).map(Vec::as_slice) {
                    Some([one]) => Fact::One(one.into()),
                    many => Fact::Many(many.into_iter().flatten().map(Into::into).collect()),
                }
            }
            Key::ResourceAccount => Some(self.account).into(),
            Key::VersionId => self.version.map(|id| id.to_string()).into(),
            Key::ExistingTag(tag) => {
                let system = self.object.map(|it| &it.attributes.system).filter(|system| !system.is_empty());
                system.and_then(|system| system.text(&format!("{TAG_PREFIX}{tag}"))).into()
            }
            _ => self.asked.get(key),
        }
    }
}

impl Facts for ListingOf<'_> {
    fn get(&self, key: &Key) -> Fact<'_> {
        Some(self.0).filter(|_| *key == Key::Prefix).into()
    }
}

impl Manner {
    pub fn of(asked: Asked<'_>) -> Self {
        let keys = [Key::UserAgent, Key::AuthType, Key::SignatureVersion, Key::SignatureAge].into_iter();
        let with_value = |key| match asked.get(&key) {
            Fact::One(value) => Some((key, value.into_owned())),
            _ => None,
        };
        Self(keys.filter_map(with_value).collect())
    }
}

impl Facts for Manner {
    fn get(&self, key: &Key) -> Fact<'_> {
        self.0.iter().find(|(known, _)| known == key).map(|(_, value)| &**value).into()
    }
}

impl Facts for Following<'_> {
    fn get(&self, key: &Key) -> Fact<'_> {
        if *key == Key::Prefix { self.1.into() } else { self.0.get(key) }
    }
}
