//! A node vouches for its working disks in the catalog. The others so tell a node that is gone from one
//! that only they can't reach.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{Catalog, ROUTINE_KEYS_MAX, Transaction};
use apus_volume::DiskId;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::members;
use crate::rows::{self, Heartbeat, PutRow, keys};
use crate::{Context, Result, Timestamp};

pub(super) fn interval(context: &Context) -> Duration {
    interval_for(context.disks.count())
}

/// A second, or longer in a cluster so large that its members would crowd the catalog.
pub(super) fn interval_for(disks: usize) -> Duration {
    Duration::from_millis(2 * disks as u64).max(Duration::from_secs(1))
}

/// The last heartbeat of each node, by its address.
pub(super) async fn read_all(catalog: &dyn Catalog) -> Result<BTreeMap<String, Heartbeat>> {
    let rows = members::rows_under(catalog, &keys::heartbeat("")).await?;
    rows.iter().map(|(node, row)| Ok((String::from_utf8_lossy(node).into(), rows::decode(row)?))).collect()
}

/// The disks that worked at their nodes' last heartbeats.
pub async fn vouched_disks(catalog: &dyn Catalog) -> Result<BTreeSet<DiskId>> {
    Ok(read_all(catalog).await?.into_values().flat_map(|heartbeat| heartbeat.disks).collect())
}

/// What each storage node's clock showed at its last heartbeat.
pub async fn node_times(catalog: &dyn Catalog) -> Result<BTreeMap<String, Timestamp>> {
    Ok(read_all(catalog).await?.into_iter().map(|(node, heartbeat)| (node, heartbeat.at)).collect())
}

/// Beats once before it returns, and then for as long as the store is open.
pub(super) async fn start(context: &Arc<Context>, node: String) {
    let (mut pause, weak) = (Box::pin(sleep(interval(context))), Arc::downgrade(context));
    beat(context, &node, 1).await;
    tokio::spawn(async move {
        for count in 2.. {
            pause.await;
            let Some(context) = weak.upgrade() else { return };
            pause = Box::pin(sleep(interval(&context)));
            beat(&context, &node, count).await;
        }
    });
}

async fn beat(context: &Context, node: &str, count: u64) {
    let heartbeat = Heartbeat { at: context.clock.now(), count, disks: working_disks(context).await };
    let mut transaction = Transaction::default();
    transaction.put_row(keys::heartbeat(node), &heartbeat);
    if let Err(error) = context.catalog.commit(transaction).await {
        tracing::debug!(%error, "a heartbeat was missed");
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
