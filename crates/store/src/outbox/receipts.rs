//! Which versions have gone to a replica's bucket. Receipts are rows of their own, so that noting one is no conflict
//! for a client, and many share a commit.

use std::collections::BTreeMap;

use apus_catalog::Direction;

use crate::model::{Receipt, Replication, SubscriptionId};
use crate::rows::{feed, keys};
use crate::{Container, Object, ObjectName, Result, Store, Timestamp, VersionId};

/// Nearly always the newest version is all that there is to send, and the one before it shows that.
const FIRST_PAGE: usize = 2;
const LATER_PAGES: usize = 250;
const UNSENT_MAX: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReplicationStatus {
    Completed,
    Pending,
    Failed,
    Replica,
}

/// What one name has to send.
#[derive(Default)]
pub struct Unsent {
    /// By their times, each with any receipt that it has.
    pub versions: BTreeMap<Timestamp, (Object, Option<Receipt>)>,
    /// Whether newer ones were left out.
    pub is_cut_short: bool,
    /// The name's newest version, if that has been sent.
    pub sent_newest: Option<Object>,
}

impl ReplicationStatus {
    /// As S3 spells it.
    pub fn name(self) -> &'static str {
        ["COMPLETED", "PENDING", "FAILED", "REPLICA"][self as usize]
    }
}

#[doc(hidden)]
impl Store {
    /// The receipt of each version for one subscription.
    pub async fn receipts(
        &self,
        id: SubscriptionId,
        versions: &[(&str, &Object)],
    ) -> Result<Vec<Option<Receipt>>> {
        let keys =
            Vec::from_iter(versions.iter().map(|(name, version)| feed::receipt(id, name, version.created)));
        let mut receipts = Vec::with_capacity(keys.len());
        for ((stored, key), (_, version)) in
            self.catalog().get(&keys).await?.into_iter().zip(&keys).zip(versions)
        {
            let receipt: Option<Receipt> = self.keyring().read_secret(key, stored.as_deref()).await?;
            // A removed version's id can pass to the next.
            receipts.push(receipt.filter(|receipt| receipt.is_of(version)));
        }
        Ok(receipts)
    }

    /// `None` if replication has nothing to do with the version.
    pub async fn replication_status(
        &self,
        container: &Container,
        name: &str,
        version: &Object,
    ) -> Result<Option<ReplicationStatus>> {
        if version.is_replica() {
            return Ok(Some(ReplicationStatus::Replica));
        }
        let (subscriptions, mut worst) = (container.subscriptions()?, None);
        let selecting = subscriptions.replications().filter(|(_, it)| it.rule_for(name, version).is_some());
        for id in Vec::from_iter(selecting.map(|(id, _)| id)) {
            let receipt = self.receipts(id, &[(name, version)]).await?.pop().flatten();
            worst = worst.max(Some(match receipt.filter(|receipt| receipt.is_current_for(version)) {
                Some(receipt) if receipt.is_failed => ReplicationStatus::Failed,
                Some(_) => ReplicationStatus::Completed,
                None => ReplicationStatus::Pending,
            }));
        }
        Ok(worst)
    }

    /// The oldest versions of a name that are unsent or have changed since. It looks at the `named` ones, and at those
    /// that are newer than the last with a receipt. If it `is_thorough` it looks at all, and takes failed ones too.
    pub async fn unsent_versions(
        &self,
        (container, id, replication): (&Container, SubscriptionId, &Replication),
        (name, current): (&ObjectName, Option<&Object>),
        (named, is_thorough): (&[Timestamp], bool),
    ) -> Result<Unsent> {
        let (mut unsent, mut is_first) = (Unsent::default(), true);
        let mut page = Vec::from_iter(current.filter(|current| !current.versioned).cloned());
        let (mut rest, mut count) = (Some(keys::versions_of(container.id, name)), FIRST_PAGE);
        let mut named = named.to_vec();
        while rest.is_some() || !named.is_empty() {
            if let Some(range) = rest.take() {
                let rows = self.catalog().scan(range.clone(), Direction::Forward, count).await?;
                rest = rows.get(count - 1).map(|(last, _)| range.after(last));
                for (key, stored) in rows {
                    page.push(Object::of_row(key, stored)?);
                }
                self.keyring().open(&mut page).await?;
            } else {
                for time in std::mem::take(&mut named) {
                    page.extend(self.version(container, name, VersionId::At(time)).await?);
                }
            }
            let receipts = self.receipts(id, &Vec::from_iter(page.iter().map(|it| (&**name, it)))).await?;
            for (version, receipt) in page.drain(..).zip(receipts) {
                named.retain(|&time| time != version.created);
                // Versions go oldest first, so all before this one have gone.
                rest = rest.filter(|_| is_thorough || receipt.is_none());
                let is_settled = |it: &Receipt| it.is_current_for(&version) && !(it.is_failed && is_thorough);
                let is_due = replication.rule_for(name, &version).is_some()
                    && !version.is_untouched_replica()
                    && !receipt.as_ref().is_some_and(is_settled);
                if std::mem::take(&mut is_first) {
                    unsent.sent_newest =
                        receipt.as_ref().filter(|it| it.copy.is_some()).map(|_| version.clone());
                }
                if is_due {
                    unsent.versions.insert(version.created, (version, receipt));
                }
                if unsent.versions.len() > UNSENT_MAX {
                    unsent.is_cut_short = unsent.versions.pop_last().is_some();
                }
            }
            count = LATER_PAGES;
        }
        Ok(unsent)
    }
}
