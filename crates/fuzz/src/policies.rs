//! Access policies, and the tokens of sessions.

use std::time::Duration;

use apus_auth::rights::Wanted;
use apus_iam::{Action, Effect, Fact, Facts, Key, Policy, Purpose, Request};

use crate::headers::{auth, sign_in};

/// Every key has this value.
struct Always<'a>(&'a str);

impl Facts for Always<'_> {
    fn get(&self, _: &Key) -> Fact<'_> {
        Some(self.0).into()
    }
}

/// After the policy may come a zero byte, and the text that a request gives it.
pub fn policies(input: &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let (text, given) = (parts.next().unwrap(), String::from_utf8_lossy(parts.next().unwrap_or(b"b/key")));
    for policy in
        [Purpose::Bucket("b"), Purpose::Caller].into_iter().filter_map(|it| Policy::parse(text, it).ok())
    {
        for action in [Action::GetObject, Action::ListBucket, Action::CreateUser] {
            let request = Request { action, resource: &given, facts: &Always(&given) };
            policy.find(Effect::Allow, &request, |_| true);
            assert!(policy.denies_anything() || policy.find(Effect::Deny, &request, |_| true).is_none());
        }
    }
}

pub fn sessions(input: &[u8]) {
    let (auth, wanted) = (auth(), Wanted { name: "job", life: Duration::from_hours(1), policy: None });
    let session = auth.open_session(&sign_in(&auth, Duration::ZERO).identity, wanted, 0).unwrap();
    let (genuine, bearer) = (session.token.as_bytes(), session.bearer.reveal().as_bytes());
    for mut token in [input, genuine, bearer].map(Vec::from) {
        crate::overwrite(&mut token, &input[..input.len().min(6)]);
        assert_eq!(auth.session(&token, 0).is_ok(), token == genuine);
        assert_eq!(auth.check(&token, 0).is_some(), token == bearer);
    }
}
