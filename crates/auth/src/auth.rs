//! The table of everyone who can sign in.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use apus_meter::ReadMostly;
use parking_lot::RwLock;
use quick_cache::sync::Cache;

use crate::delegation::Delegation;
use crate::member::Member;
use crate::oidc::Providers;
use crate::throttle::Throttle;
use crate::{Identity, Key, Keystone, Proof, Resellers, Settings, SettingsError, Throttled, User};

const SESSIONS_CACHED: usize = 4096;

pub(crate) type MemberId = u64;

/// The users, and the secret that signs their tokens.
pub struct Auth {
    /// Makes the members' ids, which are no secret.
    id_key: [u8; 32],
    pub(crate) secret: RwLock<[u8; 32]>,
    pub(crate) token_prefix: String,
    pub(crate) token_life: Duration,
    resellers: Resellers,
    keystone: Option<Keystone>,
    pub(crate) providers: OnceLock<Providers>,
    pub(crate) members: ReadMostly<HashMap<MemberId, Arc<Member>>>,
    /// Rises after each change to the members.
    pub(crate) generation: AtomicU64,
    /// By their tokens, with the generation in which each was worked out.
    pub(crate) sessions: Cache<blake3::Hash, (u64, Arc<Member>)>,
    suspended: RwLock<HashSet<String>>,
    has_suspended: AtomicBool,
    /// The hashes of the tokens whose holders have signed out.
    pub(crate) ended: RwLock<HashSet<blake3::Hash>>,
    pub(crate) throttle: Throttle,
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
            id_key: derived(secret),
            secret: RwLock::new(derived(secret)),
            token_prefix: format!("{}tk", resellers.first_prefix()),
            token_life: settings.token_life,
            resellers,
            keystone,
            providers: OnceLock::new(),
            members: ReadMostly::default(),
            generation: AtomicU64::new(0),
            sessions: Cache::new(SESSIONS_CACHED),
            suspended: RwLock::default(),
            has_suspended: AtomicBool::new(false),
            ended: RwLock::default(),
            throttle: Throttle::new(settings.failed_sign_ins_per_minute),
        };
        auth.replace_users(users)?;
        Ok(auth)
    }

    /// Swaps in a new table of users, or on an error keeps the old one. Tokens of users whose name and key
    /// are unchanged stay valid, and take on their new groups.
    pub fn replace_users(&self, users: &[User]) -> Result<(), SettingsError> {
        let mut names = HashSet::new();
        let members = users.iter().map(|user| {
            let delegation =
                Delegation { identity: Arc::new(self.identity_of(user)?), ..Delegation::default() };
            match names.insert(&user.name) {
                true => Ok(self.enrol((&user.name, user.key.clone()), 0, delegation)),
                false => Err(SettingsError::DuplicateUser(user.name.clone())),
            }
        });
        self.change_members(None, members.collect::<Result<_, _>>()?);
        Ok(())
    }

    /// Tokens and sessions end as their members are enrolled again.
    #[doc(hidden)]
    pub fn set_signing_secret(&self, secret: [u8; 32]) {
        *self.secret.write() = derived(secret);
    }

    /// Makes a member for [`Auth::change_members`]. Its tokens don't pass to one of another `incarnation`.
    #[doc(hidden)]
    pub fn enrol(&self, (name, secret): (&str, Key), incarnation: u64, delegation: Delegation) -> Member {
        let mut signing_key = self.signing_key(name, secret.reveal().as_bytes());
        if incarnation != 0 {
            signing_key = blake3::keyed_hash(&signing_key, &incarnation.to_be_bytes()).into();
        }
        let is_plain =
            delegation.key.is_none() && delegation.policies.is_empty() && !delegation.hides_rights();
        let (shown, delegation) = match is_plain {
            true => (delegation.identity, None),
            false => (delegation.shown(&self.member_id(name).to_string()), Some(Arc::new(delegation))),
        };
        Member { shown, secret, name: name.to_owned(), delegation, signing_key, signers: Default::default() }
    }

    /// Removes the members named in `gone`, or without that all of them, and adds others, in one step.
    #[doc(hidden)]
    pub fn change_members(&self, gone: Option<&[String]>, added: Vec<Member>) {
        let gone = gone.map(|names| Vec::from_iter(names.iter().map(|name| self.member_id(name))));
        let added = HashMap::from_iter(added.into_iter().map(|it| (self.member_id(&it.name), Arc::new(it))));
        let mut members = self.members.write();
        match gone {
            Some(gone) => {
                gone.iter().for_each(|id| drop(members.remove(id)));
                members.extend(added);
            }
            None => *members = added,
        }
        self.generation.fetch_add(1, Release);
    }

    #[doc(hidden)]
    pub fn set_suspended(&self, accounts: HashSet<String>) {
        let mut suspended = self.suspended.write();
        self.has_suspended.store(!accounts.is_empty(), Release);
        *suspended = accounts;
        self.generation.fetch_add(1, Release);
    }

    #[doc(hidden)]
    pub fn is_suspended(&self, account: &str) -> bool {
        self.has_suspended.load(Acquire) && self.suspended.read().contains(account)
    }

    /// Only the first call counts.
    #[doc(hidden)]
    pub fn trust(&self, providers: Providers) {
        self.providers.get_or_init(|| providers);
    }

    #[doc(hidden)]
    pub fn providers(&self) -> Option<&Providers> {
        self.providers.get()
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

    /// A user's key and identity, for schemes in which the client signs each request with its key.
    pub fn credentials(&self, name: &str) -> Option<(Key, Arc<Identity>)> {
        let member = self.member(name, UNIX_EPOCH.elapsed().unwrap_or_default().as_secs())?;
        Some((member.secret.clone(), Arc::clone(&member.shown)))
    }

    /// The user or the access key of this name, unless it has expired.
    #[doc(hidden)]
    pub fn member(&self, name: &str, now_seconds: u64) -> Option<Arc<Member>> {
        self.members.read().get(&self.member_id(name)).filter(|it| it.is_in_force(now_seconds)).cloned()
    }

    pub(crate) fn knows(&self, name: &str) -> bool {
        self.members.read().contains_key(&self.member_id(name))
    }

    pub(crate) fn member_id(&self, name: &str) -> MemberId {
        (mac(&self.id_key, ["id\0", name].concat().as_bytes()) >> 64) as MemberId
    }

    pub(crate) fn signing_key(&self, name: &str, key: &[u8]) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new_keyed(&self.secret.read());
        hasher
            .update(b"key\0")
            .update(&(name.len() as u64).to_be_bytes())
            .update(name.as_bytes())
            .update(key);
        hasher.finalize().into()
    }
}

fn derived(secret: [u8; 32]) -> [u8; 32] {
    blake3::derive_key("Apus tokens, version 1", &secret)
}

pub(crate) fn mac(key: &[u8; 32], message: &[u8]) -> u128 {
    let hash = blake3::keyed_hash(key, message);
    u128::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
}
