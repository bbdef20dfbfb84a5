//! Saying what would decide a request, without making it.

use apus_auth::Denial;
use apus_auth::rights::Operation;
use apus_iam::{Action, Fact, Facts, Key};
use apus_store::{Error::Invalid, Versioning};

use crate::error::Result;
use crate::judge::Case;
use crate::path::Place;
use crate::requester::{Caller, Origin, Protocol, Requester};
use crate::service::Service;

pub struct Supposed<'a> {
    /// A user or an access key. Without one it is a stranger.
    pub who: Option<&'a str>,
    pub action: Action,
    pub place: Place<'a>,
    pub protocol: Protocol,
    pub facts: &'a [(Key, String)],
}

struct Given<'a>(&'a [(Key, String)]);

impl Service {
    /// Whether it would be allowed, and by which rule. Only a reseller admin or an owner of the place may ask, and an
    /// owner only about strangers and the account's own users.
    pub async fn explain(&self, asker: &Requester, supposed: Supposed<'_>) -> Result<(bool, String)> {
        let Supposed { who, action, place, protocol, facts } = supposed;
        let (found, given) = (self.find(place).await?, Given(facts));
        let now_seconds = given.text(&Key::CurrentTime).and_then(apus_iam::parse_time);
        let now_seconds = now_seconds.map_or(self.now().seconds(), |seconds| seconds.max(0) as u64);
        let member = who.map(|name| self.auth().member(name, now_seconds));
        let reading = Case::new(asker, Operation::GetBucketSetting(Action::GetBucketPolicy), place, &found);
        let is_own =
            member.as_ref().is_none_or(|it| it.as_ref().is_some_and(|it| it.shown.home == **place.account));
        if !(asker.is_reseller_admin() || (is_own && self.judge(reading).is_ok())) {
            return Err(Denial::Forbidden.into());
        }
        let caller = match member {
            Some(None) => return Ok((false, "no such user or key can sign in".into())),
            member => {
                member.flatten().map_or(Caller::Anonymous, |member| Caller::Known(member.shown.clone()))
            }
        };
        let origin = Origin {
            protocol,
            referrer: given.text(&Key::Referer),
            client: given
                .text(&Key::SourceIp)
                .map(|text| text.parse().map_err(|_| Invalid("aws:SourceIp is an address")))
                .transpose()?,
            is_secure: given
                .text(&Key::SecureTransport)
                .is_some_and(|text| text.eq_ignore_ascii_case("true")),
            arrival_seconds: now_seconds,
            request: None,
        };
        let mut requester = self.requester(Caller::Anonymous, origin);
        self.imagine(&mut requester, caller);
        let no_operation =
            Invalid("explain knows the actions of s3 and swift that a request can be refused for");
        let (operation, is_history) = Operation::of_action(action).ok_or(no_operation)?;
        let has_versions = found.container.as_ref().is_some_and(|it| it.versioning != Versioning::Off);
        let object = found.object.as_ref();
        let case = Case {
            object,
            is_history,
            asked: &given,
            needs_object: false,
            ..Case::new(&requester, operation, place, &found)
        };
        Ok(self.weigh(case, |verdict| {
            let lacks = if is_history && !has_versions { "; the bucket has no versions" } else { "" };
            (verdict.outcome.is_ok(), format!("{}{lacks}", verdict.rule))
        }))
    }
}

impl Given<'_> {
    fn text(&self, key: &Key) -> Option<&str> {
        self.0.iter().find(|(given, _)| given == key).map(|(_, value)| &**value)
    }
}

impl Facts for Given<'_> {
    fn get(&self, key: &Key) -> Fact<'_> {
        self.text(key).into()
    }
}
