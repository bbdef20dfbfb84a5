//! Changing how a policy is coded. Settings never lower how many losses it survives, nor undo a command.

use std::time::Duration;

use apus_catalog::{Level, Transaction};
use apus_volume::DiskId;

use crate::conflicts::ATTEMPTS_MAX;
use crate::erasure::Domains;
use crate::policy_editor::position;
use crate::rows::{self, Author, DiskRow, Erasure, ErasureRule, Pages, Policy, PutRow, Scheme, keys};
use crate::{Context, Error, Result, contended, policy};

/// What is left out stays as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct ErasureChange {
    pub erasure: Option<Erasure>,
    pub after: Option<Duration>,
}

/// Why a change was not made, and the way out.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ErasureRefusal(pub String);

pub struct ErasureEditor<'a> {
    pub context: &'a Context,
}

/// A change as it is judged.
struct Proposal<'a> {
    before: ErasureRule,
    after: ErasureRule,
    copies: u8,
    domains: &'a Domains,
}

impl ErasureEditor<'_> {
    /// For an operator's command. A change after which the policy survives fewer losses takes `may_lower`.
    pub async fn set(
        &self,
        name: &str,
        change: ErasureChange,
        may_lower: bool,
    ) -> Result<Result<ErasureRule, ErasureRefusal>> {
        self.edit(name, change, Author::Command, |proposal| {
            let objection = proposal.objection().filter(|_| change.erasure.is_some());
            let lowering = proposal.lowering().filter(|_| !may_lower);
            objection.or(lowering.map(|lowering| format!("{lowering}; to confirm, give --yes")))
        })
        .await
    }

    /// For a process that starts. A cluster's disks may have yet to join, so only a lone node's are counted.
    pub async fn follow_settings(&self, name: &str, change: ErasureChange) -> Result<()> {
        let unusable =
            |cause| Error::Unusable(format!("the storage policy {name:?} can't be coded: {cause}"));
        if self.context.catalog.level() < Level::TWO {
            return match change.erasure {
                None | Some(Erasure::Off) => Ok(()),
                Some(_) => {
                    Err(unusable("start without `erasure`, and run `apus upgrade finish` first".into()))
                }
            };
        }
        let mut is_fatal = false;
        let outcome = self.edit(name, change, Author::Settings, |proposal| match proposal.before.author {
            Author::Command => Some("a command has set it".into()),
            _ if self.context.is_lone() && proposal.objection().is_some() => {
                is_fatal = true;
                proposal.objection()
            }
            Author::Settings => proposal.lowering(),
            Author::Nobody => None,
        });
        match outcome.await? {
            Ok(_) => {}
            Err(ErasureRefusal(cause)) if is_fatal => return Err(unusable(cause)),
            Err(cause) => tracing::warn!(
                "the storage policy {name} keeps its erasure coding, though the settings say otherwise, since \
                 {cause}; to change it, use `apus policy set {name}`"
            ),
        }
        Ok(())
    }

    /// How many lost disks the policy's volumes survive, once they have the form that it asks for.
    pub async fn losses_survived(&self, policy: &Policy) -> Result<u8> {
        let (rules, _) = policy::erasure_rules(self.context.catalog()).await?;
        let asked = rules.get(policy.id).map(|rule| rule.erasure);
        let scheme = self.staying_disks().await?.scheme_for(asked, policy.copies, None);
        Ok(scheme.map_or(policy.copies, Scheme::copies_worth).saturating_sub(1))
    }

    /// `judge` says why not. It isn't asked about a change that changes nothing.
    async fn edit(
        &self,
        name: &str,
        change: ErasureChange,
        author: Author,
        mut judge: impl FnMut(&Proposal) -> Option<String>,
    ) -> Result<Result<ErasureRule, ErasureRefusal>> {
        let (catalog, domains) = (self.context.catalog(), self.staying_disks().await?);
        for _ in 0..ATTEMPTS_MAX {
            let policies = policy::registered(catalog).await?;
            let (id, copies) = position(&policies, name).map(|at| (policies[at].id, policies[at].copies))?;
            let (mut rules, stored) = policy::erasure_rules(catalog).await?;
            let before = rules.get(id).unwrap_or(ErasureRule::new(id, Erasure::Off));
            let after = ErasureRule {
                policy: id,
                erasure: change.erasure.unwrap_or(before.erasure),
                after: change.after.unwrap_or(before.after),
                author,
            };
            if (before.erasure, before.after) != (after.erasure, after.after) {
                if let Some(cause) = judge(&Proposal { before, after, copies, domains: &domains }) {
                    return Ok(Err(ErasureRefusal(cause)));
                }
            } else if [author, Author::Command].contains(&before.author) {
                return Ok(Ok(before));
            }
            rules.set(after);
            // Coding is a way out of a full store.
            let mut transaction = Transaction::freeing_space();
            transaction.check(keys::erasure_rules(), stored);
            transaction.put_row(keys::erasure_rules(), &rules);
            if self.context.commit(transaction).await? {
                return Ok(Ok(after));
            }
        }
        Err(contended())
    }

    async fn staying_disks(&self) -> Result<Domains> {
        let (departing, mut places) = (rows::departures(self.context.catalog()).await?, Vec::new());
        for (key, stored) in Pages::new(self.context.catalog(), keys::disks()).all().await? {
            if !departing.contains_key(&DiskId(keys::last_id(&key)?)) {
                places.push(rows::decode::<DiskRow>(&stored)?.place);
            }
        }
        Ok(Domains::of(&places))
    }
}

impl Proposal<'_> {
    fn objection(&self) -> Option<String> {
        let Erasure::Fixed(scheme) = self.after.erasure else { return None };
        self.domains.objection(scheme, self.copies)
    }

    fn lowering(&self) -> Option<String> {
        let survived = |rule: ErasureRule| {
            let scheme = match rule.erasure {
                Erasure::Fixed(scheme) => Some(scheme),
                other => self.domains.scheme_for(Some(other), self.copies, None),
            };
            scheme.map_or(0, Scheme::copies_worth).max(self.copies).saturating_sub(1)
        };
        let (before, after) = (survived(self.before), survived(self.after));
        (after < before).then(|| format!("the policy would survive {after} lost disks instead of {before}"))
    }
}
