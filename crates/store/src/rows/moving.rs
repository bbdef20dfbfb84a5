//! What the catalog says of bytes that change their storage policy. All of it came with feature level 2.
//!
//! A container has a counter for each policy that it has had, and a write adds to that of the policy which its
//! commit checks. So the old policy's counter stands still once the policy has changed, and can be moved exactly.

use apus_blobs::rows::PutRow;
use apus_blobs::rows::keys::key;
use apus_catalog::{Range, Transaction};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::keys;
use crate::{AccountName, Attributes, Container, ContainerName, Metadata, ObjectName, PolicyId};

/// In an object's system metadata: the policy that it has in place of its container's.
pub(super) const OWN_POLICY: &str = "storage-policy";
/// In that of a container whose policy has changed: the one that it was made with.
const FIRST_POLICY: &str = "first-policy";
/// And the one before its present one, while that still has a counter.
const FORMER_POLICY: &str = "former-policy";

apus_blobs::first_version_rows! {
    at TWO;
    MoveRow: "the row of a move to another policy",
}

/// Says that some bytes of a container, or of one name in it, may lie in another policy than they should.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MoveRow {
    pub account: AccountName,
    pub container: ContainerName,
    pub name: Option<ObjectName>,
    /// The key of the last object or version that has been seen to.
    pub after: Bytes,
    /// Random, so that a check notices that the row was written again.
    pub nonce: [u8; 8],
}

impl MoveRow {
    pub fn of_containers() -> Range {
        Range::prefix(b"mc")
    }

    pub fn of_names() -> Range {
        Range::prefix(b"mo")
    }

    /// Starts the move from its beginning, whether or not one is under way.
    pub fn put(
        transaction: &mut Transaction,
        container: &Container,
        name: Option<&ObjectName>,
        nonce: [u8; 8],
    ) {
        let key = match name {
            None => key(&[b"mc", &container.id.0]),
            Some(name) => key(&[b"mo", &container.id.0, name.as_bytes()]),
        };
        let (account, container) = (container.account.clone(), container.name.clone());
        transaction
            .put_row(key, &Self { account, container, name: name.cloned(), after: Bytes::new(), nonce });
    }
}

fn policy_in(system: &Metadata, name: &str) -> Option<PolicyId> {
    system.text(name)?.parse().ok().map(PolicyId)
}

impl Attributes {
    /// The storage policy that the object has in place of its container's, which S3 calls its storage class.
    #[doc(hidden)]
    pub fn own_policy(&self) -> Option<PolicyId> {
        policy_in(&self.system, OWN_POLICY)
    }

    #[doc(hidden)]
    pub fn set_own_policy(&mut self, policy: Option<PolicyId>) {
        match policy {
            Some(PolicyId(id)) => self.system.set(OWN_POLICY, id.to_string()),
            None => drop(self.system.remove(OWN_POLICY)),
        }
    }
}

impl Container {
    /// Where the bytes of an object with these attributes belong.
    pub(crate) fn policy_for(&self, attributes: &Attributes) -> PolicyId {
        attributes.own_policy().unwrap_or(self.policy)
    }

    pub(crate) fn has_moved(&self) -> bool {
        self.properties.system.get(FIRST_POLICY).is_some()
    }

    /// Unfinished parts are counted under it, since their commits don't check the container.
    pub(crate) fn first_policy(&self) -> PolicyId {
        policy_in(&self.properties.system, FIRST_POLICY).unwrap_or(self.policy)
    }

    pub(crate) fn former_policy(&self) -> Option<PolicyId> {
        policy_in(&self.properties.system, FORMER_POLICY)
    }

    pub(crate) fn change_policy(&mut self, policy: PolicyId) {
        assert!(self.former_policy().is_none() && policy != self.policy);
        self.properties.system.set(FIRST_POLICY, self.first_policy().0.to_string());
        self.properties.system.set(FORMER_POLICY, self.policy.0.to_string());
        self.policy = policy;
    }

    pub(crate) fn forget_former_policy(&mut self) {
        self.properties.system.remove(FORMER_POLICY);
    }

    /// Counts the objects and bytes that the container has under one policy.
    pub(crate) fn usage_key(&self, policy: PolicyId) -> Bytes {
        let first = keys::container_usage(self.id);
        if policy == self.first_policy() { first } else { key(&[&first, &[policy.0]]) }
    }

    /// All that it holds is the sum of these. The last counts its unfinished parts.
    pub(crate) fn counters(&self) -> Vec<Bytes> {
        let policies = [self.policy].into_iter().chain(self.former_policy());
        policies.map(|policy| self.usage_key(policy)).chain([keys::container_parts(self.id)]).collect()
    }
}
