//! What only an operator's command may do to the policies.

use apus_catalog::Transaction;

use crate::conflicts::ATTEMPTS_MAX;
use crate::policy::{self, COPIES_BY_DEFAULT, COPIES_MAX, is_valid_name};
use crate::rows::{Policy, PutRow, keys};
use crate::{Context, Error, Result, contended};

pub struct PolicyEditor<'a> {
    pub context: &'a Context,
}

impl PolicyEditor<'_> {
    /// Without `copies` it keeps three, or on a lone node one for each disk up to three, and is coded automatically.
    pub async fn add(&self, name: &str, copies: Option<u8>) -> Result<Policy> {
        if !is_valid_name(name) {
            return Err(Error::Invalid("a storage policy's name may hold only letters, digits and dashes"));
        }
        let disks = if self.context.is_lone() { self.context.disks.count() } else { COPIES_BY_DEFAULT };
        let (is_coded, copies) =
            (copies.is_none(), copies.unwrap_or(disks.clamp(1, COPIES_BY_DEFAULT) as u8));
        self.edit_policies(is_coded, |policies| {
            if policies.iter().any(|policy| policy.is_named(name)) {
                return Err(Error::Invalid("a storage policy has that name; `apus policy set` changes it"));
            }
            self.require_disks_for(copies)?;
            let policy = Policy::new(policies.len(), name, copies);
            policies.push(policy.ok_or(Error::Invalid("at most 256 storage policies fit"))?);
            Ok(policies.len() - 1)
        })
        .await
    }

    /// Lowering them makes upkeep delete copies, and so takes `may_lower`.
    pub async fn set_copies(&self, name: &str, copies: u8, may_lower: bool) -> Result<Policy> {
        self.edit_policies(false, |policies| {
            let index = position(policies, name)?;
            let before = std::mem::replace(&mut policies[index].copies, copies);
            if copies > before || copies == 0 {
                self.require_disks_for(copies)?;
                if usize::from(policies[index].copies_min()) > self.context.disks.count() {
                    return Err(Error::Invalid(
                        "the disks are too few to take writes with so many copies; add some first",
                    ));
                }
            } else if copies < before && !may_lower {
                return Err(Error::Invalid(
                    "lowering a policy's copies deletes copies of all that it holds; to confirm, give --yes",
                ));
            }
            Ok(index)
        })
        .await
    }

    /// Its containers work as before, and no new one can have it.
    pub async fn retire(&self, name: &str) -> Result<Policy> {
        self.edit_policies(false, |policies| {
            let index = position(policies, name)?;
            if policies[index].default {
                return Err(Error::Invalid(
                    "that is the default policy; first give another `default = true` in the settings",
                ));
            }
            policies[index].retired = true;
            Ok(index)
        })
        .await
    }

    fn require_disks_for(&self, copies: u8) -> Result<()> {
        if !(1..=COPIES_MAX).contains(&copies) {
            return Err(Error::Invalid("a storage policy keeps from 1 to 16 copies"));
        }
        if self.context.is_lone() && usize::from(copies) > self.context.disks.count() {
            return Err(Error::Invalid("each copy takes a data folder of its own; add folders first"));
        }
        Ok(())
    }

    /// `edit` says which policy it changed. With `is_coded` that one is new, and gets automatic coding.
    async fn edit_policies(
        &self,
        is_coded: bool,
        edit: impl Fn(&mut Vec<Policy>) -> Result<usize>,
    ) -> Result<Policy> {
        for _ in 0..ATTEMPTS_MAX {
            let (mut policies, stored) = policy::read(self.context.catalog()).await?;
            if policies.is_empty() {
                return Err(Error::Invalid("the cluster has no storage policy yet; start a proxy first"));
            }
            let index = edit(&mut policies)?;
            let edited = policies[index].clone();
            // Lowering the copies is a way out of a full store.
            let mut transaction = Transaction::freeing_space();
            transaction.check(keys::policies(), stored);
            transaction.put_row(keys::policies(), &policies);
            transaction.put_row(keys::chosen_copies(edited.id), &self.context.notice());
            let coded = Vec::from_iter(is_coded.then_some(edited.id));
            policy::code_by_default(self.context.catalog(), &mut transaction, coded).await?;
            if self.context.commit(transaction).await? {
                self.context.policies.replace(policies);
                return Ok(edited);
            }
        }
        Err(contended())
    }
}

/// A name that was given up with a retired policy means the one that has it now.
pub(crate) fn position(policies: &[Policy], name: &str) -> Result<usize> {
    let named = (0..policies.len()).filter(|&index| policies[index].is_named(name));
    let unknown = Error::Invalid("no storage policy has that name; `apus policy list` shows them");
    named.min_by_key(|&index| policies[index].retired).ok_or(unknown)
}
