//! Reading and changing the storage policies, which `blobs` keeps.

use apus_blobs::PolicyEditor;

use crate::{Policy, PolicyId, Result, Store};

impl Store {
    /// Every policy that a container may have, retired ones too.
    pub fn policies(&self) -> &[Policy] {
        self.context().policies.all()
    }

    pub fn policy(&self, id: PolicyId) -> Option<&Policy> {
        self.context().policy(id).ok()
    }

    /// The policy that a new container can get by this name or alias, in any letter case.
    pub fn policy_named(&self, name: &str) -> Option<&Policy> {
        self.policies().iter().find(|policy| !policy.retired && policy.is_named(name))
    }

    /// Without `copies` it keeps three, or on a lone node one for each disk up to three.
    #[doc(hidden)]
    pub async fn add_policy(&self, name: &str, copies: Option<u8>) -> Result<Policy> {
        PolicyEditor { context: self.context() }.add(name, copies).await
    }

    /// Lowering them makes upkeep delete copies, and so takes `may_lower`.
    #[doc(hidden)]
    pub async fn set_policy_copies(&self, name: &str, copies: u8, may_lower: bool) -> Result<Policy> {
        PolicyEditor { context: self.context() }.set_copies(name, copies, may_lower).await
    }

    /// Its containers work as before, and no new one can have it.
    #[doc(hidden)]
    pub async fn retire_policy(&self, name: &str) -> Result<Policy> {
        PolicyEditor { context: self.context() }.retire(name).await
    }
}
