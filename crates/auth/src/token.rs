//! Signed tokens, which any proxy that has the cluster's secret checks alone.
//!
//! A token is the first reseller prefix, `tk`, and in URL-safe base64: a version byte, the member's id
//! (8 bytes), the expiry in Unix seconds (8 bytes, big-endian), and a MAC of those three (16 bytes). The
//! MAC's key is derived from the secret, the member's name and its key, so changing any ends the token.
//!
//! An *endable* token, of version 3, has 8 random bytes more before its MAC. No other is like it, so it can be ended
//! alone. Only these longer tokens are looked up among those that have ended.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use subtle::ConstantTimeEq;

use crate::auth::{MemberId, mac};
use crate::member::Member;
use crate::{Auth, Identity, Throttled};

const VERSION: u8 = 1;
const ENDABLE_VERSION: u8 = 3;
const CLAIM_BYTES: usize = 17;
const ENDABLE_CLAIM_BYTES: usize = CLAIM_BYTES + 8;
const MAC_BYTES: usize = 16;

/// What a user gets for signing in.
pub struct Session {
    pub token: String,
    pub life: Duration,
    pub identity: Arc<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignInError {
    #[error("the user or the key is wrong")]
    Wrong,
    #[error(transparent)]
    Throttled(#[from] Throttled),
}

impl Auth {
    /// Issues a token to a client that has the key, and has not been guessing at it.
    pub fn sign_in_from(
        &self,
        client: IpAddr,
        name: &str,
        key: &[u8],
        now: Duration,
    ) -> Result<Session, SignInError> {
        let allowed = self.allow_attempt(client, name, now);
        let may_try =
            allowed.is_ok() || self.member(name, now.as_secs()).is_some_and(|it| it.is_beyond_guessing());
        if let Some(session) = self.sign_in(name, key, now.as_secs()).filter(|_| may_try) {
            return Ok(session);
        }
        allowed?;
        self.throttle.note_wrong_key(client, (name, key), self.knows(name), now);
        Err(SignInError::Wrong)
    }

    /// Issues a token if `key` is the key of the member `name`.
    fn sign_in(&self, name: &str, key: &[u8], now_seconds: u64) -> Option<Session> {
        let (id, offered) = (self.member_id(name), blake3::hash(key));
        let member = self.member(name, now_seconds)?;
        if !bool::from(blake3::hash(member.secret.reveal().as_bytes()).as_bytes().ct_eq(offered.as_bytes())) {
            return None;
        }
        let key_left = member.delegation.as_ref().and_then(|it| it.expires).map(|end| end - now_seconds);
        let life = self.token_life.min(key_left.map_or(Duration::MAX, Duration::from_secs));
        let expiry = now_seconds.saturating_add(life.as_secs());
        let claim = [&[VERSION][..], &id.to_be_bytes(), &expiry.to_be_bytes()].concat();
        Some(Session { token: self.sign(&member, claim), life, identity: Arc::clone(&member.shown) })
    }

    fn sign(&self, member: &Member, mut claim: Vec<u8>) -> String {
        claim.extend(mac(&member.signing_key, &claim).to_be_bytes());
        format!("{}{}", self.token_prefix, URL_SAFE_NO_PAD.encode(claim))
    }

    /// Whether a token claims to come from here, as opposed to another identity service.
    pub fn recognises(&self, token: &[u8]) -> bool {
        token.starts_with(self.resellers().first_prefix().as_bytes())
    }

    /// Whose token this is, unless it is forged, expired or revoked.
    pub fn check(&self, token: &[u8], now_seconds: u64) -> Option<Arc<Identity>> {
        let encoded = token.strip_prefix(self.token_prefix.as_bytes())?;
        let mut bytes = [0; CLAIM_BYTES + MAC_BYTES];
        let Ok(length) = URL_SAFE_NO_PAD.decode_slice(encoded, &mut bytes) else {
            return self.check_endable(token, now_seconds).map(|(identity, _)| identity);
        };
        self.verify(VERSION, bytes[..length].split_at_checked(CLAIM_BYTES)?, now_seconds, |member, _| {
            Arc::clone(&member.shown)
        })
    }

    /// Gives what `take` makes of a valid token's member and expiry.
    #[inline]
    fn verify<T>(
        &self,
        version: u8,
        (claim, offered): (&[u8], &[u8]),
        now_seconds: u64,
        take: impl FnOnce(&Member, u64) -> T,
    ) -> Option<T> {
        let (id, rest) = claim.strip_prefix(&[version])?.split_first_chunk()?;
        let expiry = u64::from_be_bytes(*rest.first_chunk()?);
        if expiry <= now_seconds {
            return None;
        }
        let offered = u128::from_be_bytes(offered.try_into().ok()?);
        let members = self.members.read();
        let member = members.get(&MemberId::from_be_bytes(*id))?;
        bool::from(mac(&member.signing_key, claim).ct_eq(&offered)).then(|| take(member, expiry))
    }
}

#[doc(hidden)]
impl Auth {
    /// An endable token in place of a valid, ordinary one. The first release doesn't know these.
    pub fn make_endable(&self, token: &str, nonce: u64, now_seconds: u64) -> Option<String> {
        let bytes = URL_SAFE_NO_PAD.decode(token.strip_prefix(&self.token_prefix)?).ok()?;
        let (claim, offered) = bytes.split_at_checked(CLAIM_BYTES)?;
        self.verify(VERSION, (claim, offered), now_seconds, |member, _| {
            self.sign(member, [&[ENDABLE_VERSION][..], &claim[1..], &nonce.to_be_bytes()].concat())
        })
    }

    /// The caller and the expiry of an endable token or a session's, unless it is not valid or has ended.
    pub fn check_endable(&self, token: &[u8], now_seconds: u64) -> Option<(Arc<Identity>, u64)> {
        let encoded = token.strip_prefix(self.token_prefix.as_bytes()).filter(|_| !self.has_ended(token))?;
        let mut bytes = [0; ENDABLE_CLAIM_BYTES + MAC_BYTES];
        let Ok(length) = URL_SAFE_NO_PAD.decode_slice(encoded, &mut bytes) else {
            return self.check_bearer(encoded, now_seconds);
        };
        let parts = bytes[..length].split_at_checked(ENDABLE_CLAIM_BYTES)?;
        self.verify(ENDABLE_VERSION, parts, now_seconds, |member, expiry| (Arc::clone(&member.shown), expiry))
    }

    pub fn has_ended(&self, token: &[u8]) -> bool {
        let ended = self.ended.read();
        !ended.is_empty() && ended.contains(&blake3::hash(token))
    }

    /// Replaces the hashes of the tokens that were ended before their time.
    pub fn set_ended(&self, hashes: HashSet<blake3::Hash>) {
        *self.ended.write() = hashes;
    }
}

#[cfg(test)]
mod tests {
    use crate::{Auth, Settings, SettingsError, User};

    const NOW: u64 = 1_700_000_000;

    fn users(specs: &[&str]) -> Vec<User> {
        specs.iter().map(|spec| spec.parse().unwrap()).collect()
    }

    fn auth(secret: u8) -> Auth {
        Auth::new(&Settings::default(), [secret; 32], &users(&["shop:ann:a:b", "shop:bob:b"])).unwrap()
    }

    fn token(auth: &Auth, name: &str, key: &str) -> Vec<u8> {
        auth.sign_in(name, key.as_bytes(), NOW).unwrap().token.into_bytes()
    }

    #[test]
    fn a_token_works_wherever_the_secret_is_known_until_it_expires() {
        let token = token(&auth(1), "shop:ann", "a:b");
        assert_eq!(auth(1).check(&token, NOW + 86_399).unwrap().accounts, ["AUTH_shop"]);
        assert_eq!(auth(1).check(&token, NOW + 86_400), None);
        assert_eq!(auth(2).check(&token, NOW), None);
    }

    #[test]
    fn a_wrong_name_or_key_gets_no_token() {
        for (name, key) in [("shop:ann", "b"), ("shop:ann", ""), ("shop:eve", "b"), ("shop", "b")] {
            assert!(auth(1).sign_in(name, key.as_bytes(), NOW).is_none(), "{name} {key}");
        }
    }

    #[test]
    fn any_change_to_a_token_ends_it() {
        let auth = auth(1);
        let token = token(&auth, "shop:bob", "b");
        for index in 0..token.len() {
            let mut changed = token.clone();
            changed[index] = if token[index] == b'B' { b'C' } else { b'B' };
            assert_eq!(auth.check(&changed, NOW), None);
            assert_eq!(auth.check(&token[..index], NOW), None);
        }
        assert_eq!(auth.check(&[&token[..], b"AAAA"].concat(), NOW), None);
    }

    #[test]
    fn rotating_a_key_or_removing_a_user_ends_only_that_users_tokens() {
        let auth = auth(1);
        let (ann, bob) = (token(&auth, "shop:ann", "a:b"), token(&auth, "shop:bob", "b"));
        auth.replace_users(&users(&["shop:ann:new", "shop:bob:b"])).unwrap();
        assert_eq!(auth.check(&ann, NOW), None);
        assert!(auth.check(&bob, NOW).is_some());
        auth.replace_users(&[]).unwrap();
        assert_eq!(auth.check(&bob, NOW), None);
    }

    #[test]
    fn a_bad_table_of_users_is_refused_and_the_old_one_kept() {
        let auth = auth(1);
        let mut misspelt = users(&["a:b:c"]);
        misspelt[0].groups = vec![".admn".into()];
        for (table, error) in [
            (users(&["a:b:c", "a:b:d"]), SettingsError::DuplicateUser("a:b".into())),
            (users(&["a:b:"]), SettingsError::Key("a:b".into())),
            (users(&[":b:c"]), SettingsError::UserName(":b".into())),
            (users(&["a,z:b:c"]), SettingsError::UserName("a,z:b".into())),
            (misspelt, SettingsError::Group { user: "a:b".into(), group: ".admn".into() }),
        ] {
            assert_eq!(auth.replace_users(&table), Err(error));
        }
        assert!(auth.credentials("shop:bob").is_some());
    }
}
