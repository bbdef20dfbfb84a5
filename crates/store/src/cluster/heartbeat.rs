//! A node vouches for its working disks in the catalog. The others so tell a node that is gone from one
//! that only they can't reach.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Weak;
use std::time::Duration;

use apus_catalog::{Catalog, ROUTINE_KEYS_MAX, Transaction};
use apus_volume::DiskId;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::roster;
use crate::rows::{self, keys};
use crate::store::Context;
use crate::{Result, Timestamp};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Heartbeat {
    /// Readers only look for a change, so clocks needn't agree.
    at: Timestamp,
    count: u64,
    pub disks: Vec<DiskId>,
}

/// A second, or longer in a cluster so large that its members would crowd the catalog.
pub(super) fn interval(context: &Context) -> Duration {
    Duration::from_millis(2 * context.disks.count() as u64).max(Duration::from_secs(1))
}

/// The last heartbeat of each node, by its address.
pub(super) async fn read_all(catalog: &dyn Catalog) -> Result<BTreeMap<String, Heartbeat>> {
    let rows = roster::rows_under(catalog, &keys::heartbeat("")).await?;
    rows.iter().map(|(node, row)| Ok((String::from_utf8_lossy(node).into(), rows::decode(row)?))).collect()
}

pub(super) async fn keep_beating(context: Weak<Context>, node: String) {
    for count in 0.. {
        let Some(context) = context.upgrade() else { return };
        let pause = tokio::time::sleep(interval(&context));
        let heartbeat = Heartbeat { at: context.clock.now(), count, disks: working_disks(&context).await };
        let mut transaction = Transaction::default();
        transaction.put(keys::heartbeat(&node), rows::encode(&heartbeat));
        if let Err(error) = context.catalog.commit(transaction).await {
            tracing::debug!(%error, "a heartbeat was missed");
        }
        drop(context);
        pause.await;
    }
}

async fn working_disks(context: &Context) -> Vec<DiskId> {
    let members = context.disks.all();
    let answers =
        members.iter().filter(|member| member.is_local() && !member.is_failing()).map(|member| async {
            let answer = tokio::time::timeout(interval(context), member.disk.space()).await;
            matches!(answer, Ok(Ok(_))).then(|| member.disk.id())
        });
    join_all(answers).await.into_iter().flatten().collect()
}

/// Removes the heartbeats of addresses that no disk has any longer. A mistake costs one beat.
pub(super) async fn forget_departed(context: &Context) -> Result<()> {
    let members = context.disks.all();
    let nodes: BTreeSet<_> = members.iter().map(|member| &member.row.place.node).collect();
    let mut transaction = Transaction::default();
    for node in
        read_all(&*context.catalog).await?.keys().filter(|node| !nodes.contains(node)).take(ROUTINE_KEYS_MAX)
    {
        transaction.delete(keys::heartbeat(node));
    }
    if !transaction.writes.is_empty() {
        let _ = context.catalog.commit(transaction).await?;
    }
    Ok(())
}
