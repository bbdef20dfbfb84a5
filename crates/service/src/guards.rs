//! What a bucket's owner has laid down: its policy, its public access block, and who owns its objects.

use std::sync::{Arc, LazyLock};

use apus_auth::rights::PublicBlock;
use apus_iam::{Policy, Purpose};
use apus_store::{BINDING_PREFIX, Container, Metadata};
use bytes::Bytes;
use quick_cache::sync::Cache;

/// A digest of its bucket's name and its text, and then the text.
pub(crate) const POLICY: &str = "must:policy";
pub(crate) const PUBLIC_BLOCK: &str = "must:public-block";
pub(crate) const OWNERSHIP: &str = "must:ownership";
const _: () = assert!(matches!(BINDING_PREFIX.as_bytes(), b"must:"));

const DIGEST_BYTES: usize = 16;
const POLICIES_CACHED: usize = 1024;

static POLICIES: LazyLock<Cache<[u8; DIGEST_BYTES], Arc<Policy>>> =
    LazyLock::new(|| Cache::new(POLICIES_CACHED));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    ObjectWriter,
    /// The bucket's owner owns what is written with `bucket-owner-full-control`.
    BucketOwnerPreferred,
    /// The bucket's owner owns all, and ACLs are switched off.
    BucketOwnerEnforced,
}

impl Ownership {
    const ALL: [Self; 3] = [Self::ObjectWriter, Self::BucketOwnerPreferred, Self::BucketOwnerEnforced];

    pub fn name(self) -> &'static str {
        ["ObjectWriter", "BucketOwnerPreferred", "BucketOwnerEnforced"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == name)
    }

    pub fn of(system: &Metadata) -> Option<Self> {
        system.text(OWNERSHIP).map(|name| Self::named(name).unwrap_or(Self::BucketOwnerEnforced))
    }

    pub fn store(wanted: Option<Self>, system: &mut Metadata) {
        replace(system, OWNERSHIP, wanted.map(Self::name));
    }
}

pub fn has_acls(container: &Container) -> bool {
    Ownership::of(&container.properties.system) != Some(Ownership::BucketOwnerEnforced)
}

pub(crate) fn has_policy(container: &Container) -> bool {
    container.properties.system.get(POLICY).is_some()
}

pub fn public_block(system: &Metadata) -> Option<PublicBlock> {
    let stored = system.get(PUBLIC_BLOCK)?;
    let [refuses_acls, ignores_acls, refuses_policy, restricts_policy] =
        [0, 1, 2, 3].map(|at| stored.get(at) != Some(&b'0'));
    Some(PublicBlock { refuses_acls, ignores_acls, refuses_policy, restricts_policy })
}

pub fn store_public_block(wanted: Option<PublicBlock>, system: &mut Metadata) {
    let switches =
        |it: PublicBlock| [it.refuses_acls, it.ignores_acls, it.refuses_policy, it.restricts_policy];
    replace(system, PUBLIC_BLOCK, wanted.map(|it| switches(it).map(|is_on| b'0' + u8::from(is_on)).to_vec()));
}

/// As it was written.
pub fn policy_text(system: &Metadata) -> Option<Bytes> {
    system.get(POLICY).map(|stored| stored.slice(DIGEST_BYTES.min(stored.len())..))
}

pub(crate) fn store_policy(bucket: &str, text: Option<&[u8]>, system: &mut Metadata) {
    let digest = |text| blake3::Hasher::new().update(bucket.as_bytes()).update(b"\0").update(text).finalize();
    replace(system, POLICY, text.map(|text| [&digest(text).as_bytes()[..DIGEST_BYTES], text].concat()));
}

/// One that can't be read denies everything, until an owner replaces it.
pub(crate) fn policy(container: &Container) -> Option<Arc<Policy>> {
    let stored = container.properties.system.get(POLICY)?;
    let (digest, text) = stored.split_first_chunk().unwrap_or((&[0; DIGEST_BYTES], &[]));
    Some(POLICIES.get(digest).unwrap_or_else(|| {
        let policy = Arc::new(Policy::parse(text, Purpose::Bucket(&container.name)).unwrap_or_else(|cause| {
            tracing::error!(account = ?&*container.account, bucket = ?&*container.name, %cause, "a policy can't be read");
            Policy::denying_all("Unreadable")
        }));
        POLICIES.insert(*digest, Arc::clone(&policy));
        policy
    }))
}

pub(crate) fn has_public_policy(container: &Container) -> bool {
    policy(container).is_some_and(|policy| policy.is_public())
}

fn replace(system: &mut Metadata, key: &str, value: Option<impl Into<Bytes>>) {
    match value {
        Some(value) => system.set(key, value),
        None => drop(system.remove(key)),
    }
}
