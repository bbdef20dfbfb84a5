//! The gate that every read and write passes, whichever feature asks for it.

use apus_auth::{Access, Acls, Denial, Grant, ResellerRole};
use apus_gateway::resolve::Resolver;
use apus_gateway::{Caller, Intent};
use apus_store::{Container, Found};
use http::header::REFERER;

use super::acl;
use crate::call::Call;
use crate::header::Headers;
use crate::path::Place;
use crate::refusal::{Refusal, Result};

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

impl Call {
    /// Looks a place up, checks the call's rights and read-only mode, and waits for any rate limit.
    pub async fn admit(&self, place: Place<'_>, intent: Intent) -> Result<Admitted> {
        let found = self.store().lookup(place.account, place.container, place.object).await?;
        let grant = self.authorize(place, intent, &found)?;
        let restrictions = &self.swift.0.restrictions;
        restrictions
            .admit(self.store(), place.account, found.container.as_ref(), place.level(), intent)
            .await?;
        Ok(Admitted { found, grant })
    }

    /// Checks the call's rights alone, at a place that has been looked up.
    pub fn authorize(&self, place: Place<'_>, intent: Intent, found: &Found) -> Result<Grant> {
        Ok(self.decide(place, intent, found)?)
    }

    /// Follows links and manifests with the call's rights.
    pub fn resolver(&self) -> Resolver {
        let call = self.clone();
        let mut resolver = Resolver::new(self.store().clone(), move |place, intent, found| {
            call.decide(place, intent, found).map(drop)
        });
        resolver.opens_expired = self.opens_expired();
        resolver
    }

    /// Whether the call reaches objects that have expired and are not yet removed.
    pub fn opens_expired(&self) -> bool {
        self.settings().allow_open_expired && self.headers.is_true("x-open-expired")
    }

    fn decide(&self, place: Place<'_>, intent: Intent, found: &Found) -> Result<Grant, Denial> {
        match (&self.signed, &self.context.caller) {
            (Some(scope), _) if scope.covers(place) => Ok(Grant::Guest),
            (Some(_), _) | (None, Caller::Rejected) => Err(Denial::Anonymous),
            (None, _) => {
                let access = Access { account: place.account, level: place.level(), action: intent.action() };
                self.swift.0.auth.resellers().decide(self.context.identity(), access, || Acls {
                    referrer: self.headers.text(REFERER),
                    ..acl::stored(found)
                })
            }
        }
    }

    pub fn is_reseller_admin(&self) -> bool {
        self.signed.is_none()
            && self.context.identity().is_some_and(|caller| caller.reseller == ResellerRole::Admin)
    }
}
