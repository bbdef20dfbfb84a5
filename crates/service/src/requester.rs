//! Who is asking.

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;

use apus_auth::rights::{Credentials, Delegation, Resolved};
use apus_auth::{Identity, ResellerRole};
use apus_store::AccountName;
use apus_store::feed::Actor;
use serde_json::{Value, json};

use crate::audit::{Line, Trail};
use crate::path::ContainerPath;

#[derive(Clone, Debug, Default)]
pub enum Caller {
    /// No credentials were offered, or they have not been looked at yet.
    #[default]
    Anonymous,
    /// The credentials are wrong or expired.
    Rejected,
    Known(Arc<Identity>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Swift,
    S3,
    Admin,
}

/// How far a signature reaches through manifests and links: as far as the key that made it.
#[derive(Clone, Debug)]
pub enum Scope {
    Account(AccountName),
    Container(ContainerPath),
}

/// How a request came.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub protocol: Protocol,
    pub referrer: Option<&'a str>,
    pub client: Option<IpAddr>,
    pub is_secure: bool,
    pub arrival_seconds: u64,
    /// Its id. Without one it is no real request, and the audit log hears nothing of it.
    pub request: Option<&'a (dyn Display + Sync)>,
}

/// A caller, with all else of its request that bears on its rights.
#[derive(Clone, Debug)]
pub struct Requester {
    /// As middleware saw it.
    pub shown: Caller,
    /// The user behind a caller who has a delegation.
    user: Option<Arc<Identity>>,
    pub(crate) delegation: Option<Arc<Delegation>>,
    pub protocol: Protocol,
    pub referrer: Option<Arc<str>>,
    pub(crate) client: Option<IpAddr>,
    pub(crate) is_secure: bool,
    pub(crate) arrival_seconds: u64,
    /// Set once a temporary URL or a form has proved its signature. It then counts in place of the caller.
    pub signed: Option<Scope>,
    /// Whether that signature is another site's container sync, whose writes keep their times.
    pub is_syncing: bool,
    /// Lets it reach objects that have expired and are not yet removed.
    pub opens_expired: bool,
    pub(crate) trail: Option<Arc<Trail>>,
}

impl Origin<'_> {
    /// What all of a request's lines in the audit log have in common.
    pub(crate) fn describe(&self, id: &dyn Display) -> Value {
        json!({
            "time": jiff::Timestamp::now().to_string(),
            "request": id.to_string(),
            "client": self.client.map(|address| address.to_canonical().to_string()),
            "api": (["swift", "s3", "admin"][self.protocol as usize]),
        })
    }
}

impl Requester {
    pub(crate) fn anonymous(origin: Origin<'_>, trail: Option<Arc<Trail>>) -> Self {
        let Origin { protocol, referrer, client, is_secure, arrival_seconds, .. } = origin;
        Self {
            shown: Caller::Anonymous,
            user: None,
            delegation: None,
            protocol,
            referrer: referrer.map(Arc::from),
            client,
            is_secure,
            arrival_seconds,
            signed: None,
            is_syncing: false,
            opens_expired: false,
            trail,
        }
    }

    pub(crate) fn set_caller(&mut self, shown: Caller, resolved: Option<Resolved>) {
        self.shown = shown;
        (self.user, self.delegation) = resolved.map(|it| (it.identity, it.delegation)).unzip();
    }

    /// Who signed in, even if a signature counts in its place. Its rights may be bounded.
    pub fn identity(&self) -> Option<&Identity> {
        if let Caller::Known(shown) = &self.shown { Some(self.user.as_ref().unwrap_or(shown)) } else { None }
    }

    /// For logs.
    pub fn name(&self) -> &str {
        self.identity().map_or("", |identity| &identity.name)
    }

    /// Unlike its name, it is not that of a removed namesake.
    pub fn user_id(&self) -> Option<String> {
        let removal = self.delegation.as_ref().and_then(|delegation| delegation.namesake_removed);
        self.identity()
            .map(|it| removal.map_or_else(|| it.name.clone(), |ticks| format!("{}#{ticks}", it.name)))
    }

    /// A scope or a Deny takes away all that is an admin's alone.
    pub fn is_reseller_admin(&self) -> bool {
        matches!(self.credentials(), Credentials::Known(caller) if caller.reseller == ResellerRole::Admin)
            && self.delegation.as_ref().is_none_or(|delegation| !delegation.is_restricted())
    }

    /// Whether its writes may have times of their own.
    pub fn may_import(&self) -> bool {
        self.is_syncing || self.is_reseller_admin()
    }

    /// As events name it.
    pub(crate) fn actor(&self) -> Actor {
        let user = self.identity().filter(|_| self.signed.is_none()).map(|it| it.name.clone());
        let client = self.client.map(|address| address.to_canonical().to_string());
        Actor { user: user.unwrap_or_default(), client: client.unwrap_or_default() }
    }

    /// The caller as middleware may know it, which has no rights if they are bounded.
    pub fn shown_identity(&self) -> Option<&Identity> {
        if let Caller::Known(shown) = &self.shown { Some(shown) } else { None }
    }

    pub fn is_scoped(&self) -> bool {
        self.delegation.as_ref().is_some_and(|delegation| !delegation.scopes.is_empty())
    }

    /// For what is done on its behalf beyond any scope, where only a Deny counts.
    pub(crate) fn unscoped(&self) -> Self {
        let mut wider = Self { signed: None, ..self.clone() };
        if self.signed.is_some() {
            wider.set_caller(Caller::Anonymous, None);
        }
        wider.delegation =
            wider.delegation.map(|it| Arc::new(Delegation { scopes: Vec::new(), ..(*it).clone() }));
        wider
    }

    /// Gives the audit log the request's outcome.
    pub fn conclude(&self, status: u16) {
        self.trail.iter().for_each(|trail| trail.conclude(status));
    }

    /// Tells the audit log of credentials that were checked, under the name that they gave.
    pub fn note_sign_in(&self, name: Option<&str>, refusal: Option<&dyn Display>) {
        self.note(|| {
            let name = name.map(|name| format!("{name:.200}"));
            json!({"action": "apus:SignIn", "subject": name, "allowed": refusal.is_none(), "rule": refusal.map(|it| it.to_string())})
        });
    }

    /// Tells the audit log of a decision. Without that log, `decision` isn't called.
    pub fn note(&self, decision: impl FnOnce() -> Value) -> Option<Line> {
        let trail = self.trail.as_ref()?;
        let mut line = json!({"user": self.identity().filter(|_| self.signed.is_none()).map(|it| &it.name)});
        if let Some(delegation) = self.delegation.as_ref().filter(|_| self.signed.is_none()) {
            line["key"] = delegation.key.as_ref().map(|key| &*key.id).into();
            line["session"] =
                delegation.session.as_ref().map(|it| json!({"key": it.access_key, "name": it.name})).into();
        }
        if let (Some(line), Value::Object(decision)) = (line.as_object_mut(), decision()) {
            line.extend(decision);
        }
        Some(trail.add(line))
    }

    /// Adds to the last decision.
    pub(crate) fn note_more(&self, name: &str, value: impl FnOnce() -> Value) {
        if let Some(trail) = &self.trail {
            trail.add_to_last(name, value());
        }
    }

    pub(crate) fn credentials(&self) -> Credentials<'_> {
        match (&self.signed, &self.shown) {
            (Some(Scope::Account(account)), _) => Credentials::Signed { account, container: None },
            (Some(Scope::Container(path)), _) => {
                Credentials::Signed { account: &path.account, container: Some(&path.container) }
            }
            (None, Caller::Anonymous) => Credentials::Anonymous,
            (None, Caller::Rejected) => Credentials::Rejected,
            (None, Caller::Known(shown)) => Credentials::Known(self.user.as_ref().unwrap_or(shown)),
        }
    }
}
