//! Signed tokens, which any proxy that has the cluster's secret checks alone.
//!
//! A token is the first reseller prefix, `tk`, and in URL-safe base64: a version byte, the user's id
//! (8 bytes), the expiry in Unix seconds (8 bytes, big-endian), and a MAC of those three (16 bytes). The
//! MAC's key is derived from the secret, the user's name and the user's key, so changing any ends the token.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::RwLock;
use subtle::ConstantTimeEq;

use crate::throttle::Throttle;
use crate::{Identity, Key, Keystone, Proof, Resellers, Settings, SettingsError, Throttled, User};

const VERSION: u8 = 1;
const CLAIM_BYTES: usize = 17;
const MAC_BYTES: usize = 16;

type UserId = u64;

/// The users, and the secret that signs their tokens.
pub struct Auth {
    secret: [u8; 32],
    token_prefix: String,
    token_life: Duration,
    resellers: Resellers,
    keystone: Option<Keystone>,
    members: RwLock<HashMap<UserId, Member>>,
    throttle: Throttle,
}

struct Member {
    identity: Arc<Identity>,
    key: Key,
    signing_key: [u8; 32],
}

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
    /// `secret` must be random, the same on every proxy, and kept across restarts.
    pub fn new(settings: &Settings, secret: [u8; 32], users: &[User]) -> Result<Self, SettingsError> {
        if settings.token_life.as_secs() == 0 {
            return Err(SettingsError::TokenLife);
        }
        let keystone = Keystone::new(&settings.keystone)?;
        let resellers = Resellers::new(settings.resellers.clone())?.beside(keystone.as_ref());
        let auth = Self {
            secret: blake3::derive_key("Apus tokens, version 1", &secret),
            token_prefix: format!("{}tk", resellers.first_prefix()),
            token_life: settings.token_life,
            resellers,
            keystone,
            members: RwLock::default(),
            throttle: Throttle::new(settings.failed_sign_ins_per_minute),
        };
        auth.replace_users(users)?;
        Ok(auth)
    }

    /// Swaps in a new table of users, or on an error keeps the old one. Tokens of users whose name and key
    /// are unchanged stay valid, and take on their new groups.
    pub fn replace_users(&self, users: &[User]) -> Result<(), SettingsError> {
        let mut members = HashMap::with_capacity(users.len());
        for user in users {
            let member = Member {
                identity: Arc::new(user.identity(&self.resellers)?),
                key: user.key.clone(),
                signing_key: self.signing_key(&user.name, user.key.reveal().as_bytes()),
            };
            if members.insert(self.user_id(&user.name), member).is_some() {
                return Err(SettingsError::DuplicateUser(user.name.clone()));
            }
        }
        *self.members.write() = members;
        Ok(())
    }

    pub fn resellers(&self) -> &Resellers {
        &self.resellers
    }

    pub fn keystone(&self) -> Option<&Keystone> {
        self.keystone.as_ref()
    }

    /// What a user would be, or why it can't be one.
    pub fn identity_of(&self, user: &User) -> Result<Identity, SettingsError> {
        user.identity(&self.resellers)
    }

    /// Issues a token to a client that has the key, and has not been guessing at it.
    pub fn sign_in_from(
        &self,
        client: IpAddr,
        name: &str,
        key: &[u8],
        now: Duration,
    ) -> Result<Session, SignInError> {
        self.allow_attempt(client, name, now)?;
        self.sign_in(name, key, now.as_secs()).ok_or_else(|| {
            self.note_failure(client, name, Proof::Key, now);
            SignInError::Wrong
        })
    }

    /// Ask before checking a client's proof: refusing only the wrong ones would slow no guesser.
    pub fn allow_attempt(&self, client: IpAddr, name: &str, now: Duration) -> Result<(), Throttled> {
        self.throttle.check(client, name, || self.knows(name), now)
    }

    pub fn note_failure(&self, client: IpAddr, name: &str, proof: Proof, now: Duration) {
        self.throttle.note_failure(client, name, self.knows(name), proof, now);
    }

    pub fn failed_sign_ins(&self) -> u64 {
        self.throttle.failures()
    }

    fn knows(&self, name: &str) -> bool {
        self.members.read().contains_key(&self.user_id(name))
    }

    /// Issues a token if `key` is the key of the user `name`.
    fn sign_in(&self, name: &str, key: &[u8], now_seconds: u64) -> Option<Session> {
        let id = self.user_id(name);
        let offered = self.signing_key(name, key);
        let members = self.members.read();
        let member = members.get(&id).filter(|member| member.signing_key.ct_eq(&offered).into())?;

        let expiry = now_seconds.saturating_add(self.token_life.as_secs());
        let mut bytes = [&[VERSION][..], &id.to_be_bytes(), &expiry.to_be_bytes()].concat();
        bytes.extend(mac(&member.signing_key, &bytes).to_be_bytes());
        let token = format!("{}{}", self.token_prefix, URL_SAFE_NO_PAD.encode(bytes));
        Some(Session { token, life: self.token_life, identity: Arc::clone(&member.identity) })
    }

    /// Whether a token claims to come from here, as opposed to another identity service.
    pub fn recognises(&self, token: &[u8]) -> bool {
        token.starts_with(self.resellers.first_prefix().as_bytes())
    }

    /// Whose token this is, unless it is forged, expired or revoked.
    pub fn check(&self, token: &[u8], now_seconds: u64) -> Option<Arc<Identity>> {
        let mut bytes = [0; CLAIM_BYTES + MAC_BYTES];
        let length = URL_SAFE_NO_PAD
            .decode_slice(token.strip_prefix(self.token_prefix.as_bytes())?, &mut bytes)
            .ok()?;
        let (claim, offered) = bytes[..length].split_at_checked(CLAIM_BYTES)?;
        let (id, expiry) = claim.strip_prefix(&[VERSION])?.split_first_chunk()?;
        if u64::from_be_bytes(expiry.try_into().ok()?) <= now_seconds {
            return None;
        }
        let offered = u128::from_be_bytes(offered.try_into().ok()?);
        let members = self.members.read();
        let member = members.get(&UserId::from_be_bytes(*id))?;
        bool::from(mac(&member.signing_key, claim).ct_eq(&offered)).then(|| Arc::clone(&member.identity))
    }

    /// A user's key and identity, for schemes in which the client signs each request with its key.
    pub fn credentials(&self, name: &str) -> Option<(Key, Arc<Identity>)> {
        let members = self.members.read();
        let member = members.get(&self.user_id(name))?;
        Some((member.key.clone(), Arc::clone(&member.identity)))
    }

    fn user_id(&self, name: &str) -> UserId {
        (mac(&self.secret, ["id\0", name].concat().as_bytes()) >> 64) as UserId
    }

    fn signing_key(&self, name: &str, key: &[u8]) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new_keyed(&self.secret);
        hasher
            .update(b"key\0")
            .update(&(name.len() as u64).to_be_bytes())
            .update(name.as_bytes())
            .update(key);
        hasher.finalize().into()
    }
}

fn mac(key: &[u8; 32], message: &[u8]) -> u128 {
    let hash = blake3::keyed_hash(key, message);
    u128::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
}

#[cfg(test)]
mod tests {
    use super::{Auth, Settings, SettingsError, User};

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
