//! Temporary credentials, which nobody stores.
//!
//! A session's token is, in URL-safe base64, a version byte, its terms in JSON, and a MAC of both (16 bytes) by the
//! key of its parent. Its secret and its token for Swift's API are other MACs of the same. Its rights are worked out
//! from the parent's whenever those may have changed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use apus_iam::{Policy, Purpose};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::auth::mac;
use crate::delegation::{Delegation, Scope, SessionFacts, handles};
use crate::member::Member;
use crate::oidc::WebIdentity;
use crate::{Auth, Identity, Key};

const VERSION: u8 = 2;
const TOKEN_BYTES_MAX: usize = 7000;
/// Starts a session's handle. A member's is its id, in digits.
const HANDLE: char = 's';

#[derive(Clone, Serialize, Deserialize)]
struct Terms {
    parent: Parent,
    access_key: String,
    name: String,
    issued: u64,
    expires: u64,
    policies: Vec<String>,
    is_sign_in: bool,
}

#[derive(Clone, Serialize, Deserialize)]
enum Parent {
    Member(String),
    Web(WebIdentity),
}

/// What the MAC of a session's terms is for.
#[derive(Clone, Copy)]
enum Use {
    Token,
    Secret,
    Bearer,
}

#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub name: &'a str,
    pub life: Duration,
    /// A policy that has been checked.
    pub policy: Option<&'a str>,
}

pub struct Temporary {
    pub access_key: String,
    pub secret: Key,
    pub token: String,
    /// For `X-Auth-Token`.
    pub bearer: Key,
    pub expires_seconds: u64,
    pub shown: Arc<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoSession {
    #[error("the session's token is not valid, or its user or key is gone")]
    Invalid,
    #[error("the session has expired")]
    Expired,
    #[error("only Apus's own users get temporary credentials here")]
    Foreign,
    #[error("a policy denies the caller temporary credentials, or it has only temporary ones itself")]
    Denied,
    #[error("the session's policies and claims don't fit in a token of {TOKEN_BYTES_MAX} bytes")]
    TooLarge,
}

/// A caller as the service judges it.
pub struct Resolved {
    pub identity: Arc<Identity>,
    pub delegation: Arc<Delegation>,
}

#[doc(hidden)]
impl Auth {
    /// What a caller's handle stands for. It is `None` for most, whose identity says it all.
    pub fn resolve(&self, shown: &Arc<Identity>, now_seconds: u64) -> Result<Option<Resolved>, NoSession> {
        let Some(member) = self.member_behind(shown, now_seconds)? else { return Ok(None) };
        let plain = || Arc::new(Delegation { identity: Arc::clone(&member.shown), ..Delegation::default() });
        let delegation = member.delegation.clone().unwrap_or_else(plain);
        // A service token or middleware may have changed it on the way.
        let identity = match () {
            () if Arc::ptr_eq(shown, &member.shown) => Arc::clone(&delegation.identity),
            () if !delegation.hides_rights() && shown.name == member.shown.name => Arc::clone(shown),
            () if shown.name != member.shown.name => return Err(NoSession::Invalid),
            () => Arc::new(Identity {
                entrusted: shown.entrusted.clone(),
                ..delegation.identity.with_service(shown)
            }),
        };
        Ok(Some(Resolved { identity, delegation }))
    }

    /// Credentials with no more rights than the caller has, and for no longer.
    pub fn open_session(
        &self,
        shown: &Identity,
        wanted: Wanted<'_>,
        now_seconds: u64,
    ) -> Result<Temporary, NoSession> {
        let member = match self.member_behind(shown, now_seconds)? {
            Some(member) => member,
            // Middleware or Keystone may vouch for a caller who only has the name of a user.
            None => self
                .member(&shown.name, now_seconds)
                .filter(|it| *it.shown == *shown)
                .ok_or(NoSession::Foreign)?,
        };
        let (parent, policies) = match handles(shown).find_map(|handle| handle.strip_prefix(HANDLE)) {
            Some(token) => {
                self.read_terms(token.as_bytes(), Use::Token).map(|(it, _)| (it.parent, it.policies))?
            }
            None => (Parent::Member(member.name.clone()), Vec::new()),
        };
        let end = member.delegation.as_ref().and_then(|delegation| delegation.expires);
        let mut terms = Terms::new(parent, wanted, now_seconds);
        terms.policies.extend(policies);
        terms.expires = terms.expires.min(end.unwrap_or(u64::MAX));
        self.issue(&terms)
    }

    pub fn open_web_session(
        &self,
        who: WebIdentity,
        wanted: Wanted<'_>,
        now_seconds: u64,
    ) -> Result<Temporary, NoSession> {
        self.issue(&Terms { is_sign_in: true, ..Terms::new(Parent::Web(who), wanted, now_seconds) })
    }

    /// The session whose token this is.
    pub fn session(&self, token: &[u8], now_seconds: u64) -> Result<Arc<Member>, NoSession> {
        self.cached_session(token, Use::Token, now_seconds)
    }

    /// With its expiry.
    pub(crate) fn check_bearer(&self, token: &[u8], now_seconds: u64) -> Option<(Arc<Identity>, u64)> {
        let session = self.cached_session(token, Use::Bearer, now_seconds).ok()?;
        Some((Arc::clone(&session.shown), session.delegation.as_ref()?.expires?))
    }

    fn member_behind(&self, shown: &Identity, now_seconds: u64) -> Result<Option<Arc<Member>>, NoSession> {
        let mut handles = handles(shown);
        let Some(handle) = handles.next() else { return Ok(None) };
        let member = match (handle.strip_prefix(HANDLE), handles.next()) {
            (_, Some(_)) => None,
            (Some(token), _) => Some(self.session(token.as_bytes(), now_seconds)?),
            (None, _) => handle.parse().ok().and_then(|id| self.members.read().get(&id).cloned()),
        };
        member.filter(|member| member.is_in_force(now_seconds)).map(Some).ok_or(NoSession::Invalid)
    }

    fn issue(&self, terms: &Terms) -> Result<Temporary, NoSession> {
        let sealed = [vec![VERSION], serde_json::to_vec(terms).map_err(|_| NoSession::Invalid)?].concat();
        let key = self.key_of(&terms.parent)?;
        let token = token_for(&key, &sealed, Use::Token);
        if token.len() > TOKEN_BYTES_MAX {
            return Err(NoSession::TooLarge);
        }
        let session = self.session(token.as_bytes(), terms.issued)?;
        Ok(Temporary {
            access_key: terms.access_key.clone(),
            secret: session.secret.clone(),
            token,
            bearer: Key::new(format!("{}{}", self.token_prefix, token_for(&key, &sealed, Use::Bearer))),
            expires_seconds: terms.expires,
            shown: Arc::clone(&session.shown),
        })
    }

    fn cached_session(&self, token: &[u8], purpose: Use, now_seconds: u64) -> Result<Arc<Member>, NoSession> {
        let generation = self.generation.load(Acquire);
        let digest = blake3::Hasher::new().update(&[purpose as u8]).update(token).finalize();
        let session = match self.sessions.get(&digest) {
            Some((known_in, session)) if known_in == generation => session,
            _ => {
                let session = Arc::new(self.work_out(token, purpose)?);
                self.sessions.insert(digest, (generation, Arc::clone(&session)));
                session
            }
        };
        if session.is_in_force(now_seconds) { Ok(session) } else { Err(NoSession::Expired) }
    }

    fn work_out(&self, token: &[u8], purpose: Use) -> Result<Member, NoSession> {
        let (terms, sealed) = self.read_terms(token, purpose)?;
        let (key, mut claims) = (self.key_of(&terms.parent)?, BTreeMap::new());
        let mut delegation = match terms.parent {
            Parent::Member(name) => {
                let parent = self.member(&name, 0).ok_or(NoSession::Invalid)?;
                let plain = || Delegation { identity: Arc::clone(&parent.shown), ..Delegation::default() };
                parent.delegation.as_deref().cloned().unwrap_or_else(plain)
            }
            Parent::Web(who) => {
                let delegation = self.providers.get().and_then(|providers| providers.rights_of(&who));
                claims = who.claims;
                delegation.filter(|it| !self.is_suspended(&it.identity.home)).ok_or(NoSession::Invalid)?
            }
        };
        for text in &terms.policies {
            let policy = Policy::parse(text.as_bytes(), Purpose::Caller).map_err(|_| NoSession::Invalid)?;
            delegation.scopes.push(Arc::new(Scope { policy: Some(policy), ..Scope::default() }));
        }
        let Terms { access_key, name, issued, is_sign_in, .. } = terms;
        delegation.expires = Some(terms.expires);
        delegation.session = Some(SessionFacts {
            access_key: access_key.clone(),
            name,
            issued_seconds: issued,
            claims,
            is_sign_in,
        });
        Ok(Member {
            shown: delegation.shown(&format!("{HANDLE}{}", token_for(&key, &sealed, Use::Token))),
            secret: Key::new(hex::encode(seal(&key, &sealed, Use::Secret))),
            name: access_key,
            delegation: Some(Arc::new(delegation)),
            signing_key: key,
            signers: Default::default(),
        })
    }

    /// With the bytes that the MAC covers.
    fn read_terms(&self, token: &[u8], purpose: Use) -> Result<(Terms, Vec<u8>), NoSession> {
        let read = || {
            let bytes = URL_SAFE_NO_PAD.decode(Some(token).filter(|it| it.len() <= TOKEN_BYTES_MAX)?).ok()?;
            let (sealed, offered) = bytes.split_last_chunk::<16>()?;
            let terms: Terms = serde_json::from_slice(sealed.strip_prefix(&[VERSION])?).ok()?;
            let expected = seal(&self.key_of(&terms.parent).ok()?, sealed, purpose);
            bool::from(expected.ct_eq(offered)).then(|| (terms, sealed.to_vec()))
        };
        read().ok_or(NoSession::Invalid)
    }

    fn key_of(&self, parent: &Parent) -> Result<[u8; 32], NoSession> {
        match parent {
            Parent::Member(name) => Ok(self.member(name, 0).ok_or(NoSession::Invalid)?.signing_key),
            Parent::Web(_) => Ok(blake3::keyed_hash(&self.secret.read(), b"web\0").into()),
        }
    }
}

impl Terms {
    fn new(parent: Parent, wanted: Wanted<'_>, now_seconds: u64) -> Self {
        Self {
            parent,
            access_key: crate::key::random_id("ASIA"),
            name: wanted.name.to_owned(),
            issued: now_seconds,
            expires: now_seconds.saturating_add(wanted.life.as_secs()),
            policies: Vec::from_iter(wanted.policy.map(String::from)),
            is_sign_in: false,
        }
    }
}

fn seal(key: &[u8; 32], sealed: &[u8], purpose: Use) -> [u8; 16] {
    mac(key, &[sealed, &[purpose as u8]].concat()).to_be_bytes()
}

fn token_for(key: &[u8; 32], sealed: &[u8], purpose: Use) -> String {
    URL_SAFE_NO_PAD.encode([sealed, &seal(key, sealed, purpose)].concat())
}
