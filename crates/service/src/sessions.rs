//! Handing out temporary credentials.

use apus_auth::rights::{Names, NoSession, Temporary, Wanted, WebIdentity};
use apus_iam::{Action, Effect, Request};
use serde_json::json;

use crate::conditions::Conditions;
use crate::requester::{Caller, Requester};
use crate::service::Service;

impl Service {
    /// They have no more rights than their caller, so only a Deny refuses them.
    pub fn open_session(
        &self,
        requester: &Requester,
        (action, role): (Action, Option<&str>),
        wanted: Wanted<'_>,
    ) -> Result<Temporary, NoSession> {
        let (Caller::Known(shown), Some(identity)) = (&requester.shown, requester.identity()) else {
            return Err(NoSession::Foreign);
        };
        let Names { account, user, .. } = Names::of(identity);
        let facts = Conditions { account, ..Conditions::of(requester) };
        let resources =
            [Some(format!("{account}:user/{user}")), role.map(|it| format!("{account}:role/{it}"))];
        let is_denied = requester.delegation.as_ref().is_some_and(|delegation| {
            let denies = |resource: &String| {
                let request = Request { action, resource, facts: &facts };
                let mut scopes = delegation.scopes.iter().filter_map(|scope| scope.policy.as_ref());
                delegation.own(Effect::Deny, &request).is_some()
                    || scopes.any(|policy| policy.find(Effect::Deny, &request, |_| true).is_some())
            };
            (action == Action::GetSessionToken && delegation.session.is_some())
                || resources.iter().flatten().any(denies)
        });
        let session = match is_denied {
            true => Err(NoSession::Denied),
            false => self.auth().open_session(shown, wanted, requester.arrival_seconds),
        };
        note(requester, action.name(), &session, wanted);
        session
    }

    pub fn open_web_session(
        &self,
        requester: &Requester,
        who: WebIdentity,
        wanted: Wanted<'_>,
    ) -> Result<Temporary, NoSession> {
        let session = self.auth().open_web_session(who, wanted, requester.arrival_seconds);
        note(requester, "sts:AssumeRoleWithWebIdentity", &session, wanted);
        session
    }
}

fn note(requester: &Requester, action: &str, session: &Result<Temporary, NoSession>, wanted: Wanted<'_>) {
    requester.note(|| match session {
        Ok(Temporary { access_key, expires_seconds, shown, .. }) => json!({
            "action": action, "subject": shown.name.trim_end_matches('/'), "allowed": true,
            "granted": {"key": access_key, "expires": expires_seconds, "policy": wanted.policy},
        }),
        Err(cause) => json!({"action": action, "allowed": false, "rule": cause.to_string()}),
    });
}
