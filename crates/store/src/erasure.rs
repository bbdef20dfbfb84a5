//! Erasure coding, which `blobs` does.

use apus_blobs::ErasureEditor;
use apus_blobs::erasure::CodingActivity;

use crate::{ErasureChange, ErasureRefusal, Policy, Result, Store};

impl Store {
    /// Changes how a policy is coded, as an operator's command. Surviving fewer losses takes `may_lower`.
    #[doc(hidden)]
    pub async fn set_policy_erasure(
        &self,
        name: &str,
        change: ErasureChange,
        may_lower: bool,
    ) -> Result<Result<Policy, ErasureRefusal>> {
        let set = ErasureEditor { context: self.context() }.set(name, change, may_lower).await?;
        let policies = apus_blobs::policy::registered(self.catalog()).await?;
        Ok(set.map(|rule| policies[usize::from(rule.policy.0)].clone()))
    }

    /// Records what a process's settings say of a policy's coding. Call it before upkeep starts.
    #[doc(hidden)]
    pub async fn follow_erasure_settings(&self, name: &str, change: ErasureChange) -> Result<()> {
        ErasureEditor { context: self.context() }.follow_settings(name, change).await
    }

    /// Takes one step of the job that codes and decodes volumes, and says whether it got anything done.
    #[doc(hidden)]
    pub async fn recode(&self) -> Result<bool> {
        self.0.blobs.upkeep.recode.step().await
    }

    #[doc(hidden)]
    pub fn coding_activity(&self) -> &CodingActivity {
        &self.context().coding
    }
}
