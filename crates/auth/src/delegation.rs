//! What bounds a caller beyond its identity: its user's policies, its key's scope, its session.
//!
//! Middleware passes on nothing but an [`Identity`]. A caller whose rights are bounded so travels as one that has no
//! rights, with a handle among its groups by which the service finds the rest. Whatever drops the handle drops all
//! the rights, and never just the bounds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use apus_iam::Policy;

use crate::Identity;

/// Starts a handle. No user's group can start with a dot.
const HANDLE: &str = ".via=";
/// Among a session's claims, if it keeps only some of its token's groups.
pub(crate) const TOO_MANY_GROUPS: &str = "groups, in part";

pub type NamedPolicy = (String, Arc<Policy>);

/// The most that a key or a session may do. Every part that is set applies.
#[derive(Debug, Default)]
pub struct Scope {
    /// An account and a container in it.
    pub bucket: Option<(String, String)>,
    pub prefix: String,
    pub is_read_only: bool,
    pub policy: Option<Policy>,
}

#[derive(Clone, Debug, Default)]
pub struct Delegation {
    /// The user, with all its rights.
    pub identity: Arc<Identity>,
    /// The user's own. They can both allow and deny.
    pub policies: Arc<[NamedPolicy]>,
    pub scopes: Vec<Arc<Scope>>,
    /// The access key in use, or the one that the session came from.
    pub key: Option<Arc<KeyUse>>,
    /// In Unix seconds.
    pub expires: Option<u64>,
    /// When an earlier user of the same name was removed, in the store's ticks. Older grants meant that one.
    pub namesake_removed: Option<u64>,
    pub session: Option<SessionFacts>,
}

#[derive(Debug, Default)]
pub struct KeyUse {
    pub id: String,
    /// When this process last saw it, in Unix seconds.
    pub last_seconds: AtomicU64,
}

#[derive(Clone, Debug)]
pub struct SessionFacts {
    pub access_key: String,
    pub name: String,
    pub issued_seconds: u64,
    /// Of the web identity token, if it came from one.
    pub claims: BTreeMap<String, Vec<String>>,
    /// Whether a user signed in for it, as opposed to deriving it from other credentials.
    pub is_sign_in: bool,
}

impl SessionFacts {
    pub fn lacks_values_of(&self, claim: &str) -> bool {
        claim == "groups" && self.claims.contains_key(TOO_MANY_GROUPS)
    }
}

impl Delegation {
    /// Whether it may do less than its identity alone could.
    pub fn is_restricted(&self) -> bool {
        !self.scopes.is_empty() || self.policies.iter().any(|(_, policy)| policy.denies_anything())
    }

    /// Whether it could outgrow or outlast its bounds by making credentials.
    pub fn is_confined(&self) -> bool {
        let is_sign_in = self.session.as_ref().is_some_and(|session| session.is_sign_in);
        !self.scopes.is_empty() || (self.expires.is_some() && !is_sign_in)
    }

    pub(crate) fn hides_rights(&self) -> bool {
        self.is_restricted() || self.namesake_removed.is_some()
    }

    /// What middleware and logs see. No grant can name a user with a slash after its name.
    pub(crate) fn shown(&self, handle: &str) -> Arc<Identity> {
        let Identity { name, home, .. } = &*self.identity;
        let mut shown = match self.hides_rights() {
            true => Identity { name: format!("{name}/"), home: home.clone(), ..Identity::default() },
            false => Identity::clone(&self.identity),
        };
        shown.groups.push(format!("{HANDLE}{handle}"));
        Arc::new(shown)
    }

    /// Most requests only read this.
    pub fn note_use(&self, now_seconds: u64) {
        if let Some(key) = self.key.as_ref().filter(|key| key.last_seconds.load(Relaxed) < now_seconds) {
            key.last_seconds.store(now_seconds, Relaxed);
        }
    }
}

pub(crate) fn handles(identity: &Identity) -> impl Iterator<Item = &str> {
    identity.groups.iter().filter_map(|group| group.strip_prefix(HANDLE))
}

/// A user together with a service. A service whose rights are bounded adds none.
pub fn joined(user: &Identity, service: &Identity) -> Identity {
    let mut service = service.clone();
    service.groups.retain(|group| !group.starts_with(HANDLE));
    user.with_service(&service)
}
