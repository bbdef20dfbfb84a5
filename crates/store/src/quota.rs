//! Holding commits to the quotas that a container is bound to.

use apus_catalog::{Ceiling, Transaction, Write};
use bytes::Bytes;

use crate::rows::keys;
use crate::{Container, Error, Quota, QuotaScope, Result, Store, Usage};

impl Store {
    /// What counts against a quota of this scope.
    #[doc(hidden)]
    pub async fn usage_under(&self, container: &Container, scope: QuotaScope) -> Result<Usage> {
        let tallies = self.catalog().counters(&self.counters_under(container, scope)).await?;
        Ok(tallies.into_iter().map(Usage::from).sum())
    }

    /// Makes `transaction` conflict if it would pass a quota. If it `is_informed`, because it rests on no guess,
    /// one that would pass a quota now is refused.
    pub(crate) async fn hold_to_quotas(
        &self,
        container: &Container,
        transaction: &mut Transaction,
        is_informed: bool,
    ) -> Result<()> {
        for quota in container.rules().into_iter().flat_map(|rules| &rules.quotas) {
            let most =
                |limit: Option<u64>| limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(i64::MAX);
            let counters = self.counters_under(container, quota.scope);
            let most = [most(quota.objects), most(quota.bytes), i64::MAX];
            // Parts may be there without the quota's consent, from before it or before they were counted.
            let objects_alone = turns_parts_into_an_object(transaction)
                .then(|| counters.iter().filter(|counter| !keys::counts_parts(counter)).cloned().collect());
            for counters in objects_alone.into_iter().chain([counters]) {
                let ceiling = Ceiling { counters, most };
                if is_informed
                    && !ceiling.admits(&transaction.writes, self.catalog().counters(&ceiling.counters).await?)
                {
                    return Err(Error::Invalid(if quota.scope == QuotaScope::Policy {
                        Quota::POLICY_EXCEEDED
                    } else {
                        Quota::EXCEEDED
                    }));
                }
                transaction.ceilings.push(ceiling);
            }
        }
        Ok(())
    }

    fn counters_under(&self, container: &Container, scope: QuotaScope) -> Vec<Bytes> {
        let of_policy = |policy| {
            [keys::account_usage(&container.account, policy), keys::account_parts(&container.account, policy)]
        };
        match scope {
            QuotaScope::Container => container.counters(),
            QuotaScope::Account => self.policies().iter().flat_map(|policy| of_policy(policy.id)).collect(),
            QuotaScope::Policy => of_policy(container.policy).into(),
        }
    }

    /// For each list of counters, whose last is of unfinished parts, their sum and the bytes of those parts.
    pub(crate) async fn usages(&self, lists: impl Iterator<Item = Vec<Bytes>>) -> Result<Vec<(Usage, u64)>> {
        let lists = Vec::from_iter(lists);
        let mut tallies = self.catalog().counters(&lists.concat()).await?.into_iter();
        let usages = lists.iter().map(|list| {
            let own = Vec::from_iter(tallies.by_ref().take(list.len()));
            let Some((&parts, objects)) = own.split_last() else { return Default::default() };
            let objects = Usage::from(std::array::from_fn(|field| objects.iter().map(|it| it[field]).sum()));
            ([objects, parts.into()].into_iter().sum(), Usage::from(parts).bytes)
        });
        Ok(usages.collect())
    }
}

fn turns_parts_into_an_object(transaction: &Transaction) -> bool {
    let lowers_parts = |write: &Write| matches!(write, Write::Add { counter, amounts } if keys::counts_parts(counter) && amounts[1] < 0);
    transaction.writes.iter().any(lowers_parts)
}
