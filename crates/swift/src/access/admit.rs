//! The gate that every read and write passes, whichever feature asks for it.

use apus_auth::{Access, Acls, Action, Denial, Grant, ResellerRole};
use apus_gateway::Caller;
use apus_store::{Container, Found};
use http::StatusCode;
use http::header::REFERER;

use super::acl;
use crate::call::Call;
use crate::header::Headers;
use crate::path::Place;
use crate::rate_limit;
use crate::refusal::{Refusal, Result};
use crate::settings::ReadOnly;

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

/// What exists at a place that the call may act on.
pub struct Admitted {
    pub found: Found,
    pub grant: Grant,
}

impl Admitted {
    pub fn into_container(self) -> Result<Container> {
        self.found.container.ok_or_else(Refusal::not_found)
    }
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

impl Call {
    /// Looks a place up, checks the call's rights and read-only mode, and waits for any rate limit.
    pub async fn admit(&self, place: Place<'_>, intent: Intent) -> Result<Admitted> {
        let found = self.store().lookup(place.account, place.container, place.object).await?;
        let grant = self.authorize(place, intent, &found)?;
        if is_frozen(&self.settings().read_only, place.account, intent) {
            return Err(Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "Writes are disabled for this account.",
            ));
        }
        if rate_limit::may_apply(&self.settings().rate_limits, intent) {
            Box::pin(rate_limit::wait(self, place, intent, found.container.as_ref())).await?;
        }
        Ok(Admitted { found, grant })
    }

    /// Checks the call's rights alone, at a place that has been looked up.
    pub fn authorize(&self, place: Place<'_>, intent: Intent, found: &Found) -> Result<Grant> {
        let decision = match (&self.signed, &self.context.caller) {
            (Some(scope), _) if scope.covers(place) => Ok(Grant::Guest),
            (Some(_), _) | (None, Caller::Rejected) => Err(Denial::Anonymous),
            (None, _) => {
                let access = Access { account: place.account, level: place.level(), action: intent.action() };
                self.swift.0.auth.resellers().decide(self.context.identity(), access, || Acls {
                    referrer: self.headers.text(REFERER),
                    ..acl::stored(found)
                })
            }
        };
        decision.map_err(|denial| match denial {
            Denial::Anonymous => StatusCode::UNAUTHORIZED.into(),
            Denial::Forbidden => StatusCode::FORBIDDEN.into(),
        })
    }

    pub fn is_reseller_admin(&self) -> bool {
        self.signed.is_none()
            && self.context.identity().is_some_and(|caller| caller.reseller == ResellerRole::Admin)
    }
}

fn is_frozen(mode: &ReadOnly, account: &str, intent: Intent) -> bool {
    let is_listed = |accounts: &[String]| accounts.iter().any(|listed| listed == account);
    let is_exempt = intent.action() == Action::Read || (intent == Intent::Delete && mode.allow_deletes);
    !is_exempt && (is_listed(&mode.accounts) || (mode.enabled && !is_listed(&mode.writable_accounts)))
}
