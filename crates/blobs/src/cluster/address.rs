//! A node's address is its name, so two nodes that shared one would each take the other's disks for lost.

use std::time::Duration;

use apus_catalog::{Outcome, Transaction};
use apus_volume::DiskId;

use super::{heartbeat, members};
use crate::rows::{self, Heartbeat, PutRow, keys};
use crate::{Environment, Error, Result};

/// A heartbeat that stands still for this many intervals is a stopped node's.
const BEATS_AWAITED: u32 = 3;
/// One change can be the last commit of a process that has died.
const CHANGES_OF_A_LIVING_NODE: u32 = 2;

/// Writes the first heartbeat at `node`, unless another node's goes on there. `own` are the disks in
/// this process's folders: a heartbeat that names one is an earlier run's, and isn't waited on.
pub(super) async fn claim(environment: &Environment, node: &str, own: Vec<DiskId>) -> Result<()> {
    let (catalog, key) = (&*environment.catalog, keys::heartbeat(node));
    let interval: Duration = heartbeat::interval_for(members::disk_rows(catalog).await?.len());
    let (mut seen, mut changes, mut quiet_beats) = (rows::get_raw(catalog, key.clone()).await?, 0, 0);
    while changes < CHANGES_OF_A_LIVING_NODE {
        let last: Option<Heartbeat> = seen.as_deref().map(rows::decode).transpose()?;
        let is_foreign = last.is_some_and(|last| !last.disks.iter().any(|disk| own.contains(disk)));
        if is_foreign && quiet_beats < BEATS_AWAITED {
            tokio::time::sleep(interval).await;
        } else {
            let mut transaction = Transaction::freeing_space();
            transaction.check(key.clone(), seen.clone());
            transaction.put_row(
                key.clone(),
                &Heartbeat { at: environment.clock.now(), count: 0, disks: own.clone() },
            );
            if catalog.commit(transaction).await? == Outcome::Committed {
                return Ok(());
            }
        }
        let latest = rows::get_raw(catalog, key.clone()).await?;
        (changes, quiet_beats) = if latest == seen { (changes, quiet_beats + 1) } else { (changes + 1, 0) };
        seen = latest;
    }
    Err(Error::Unusable(format!(
        "another node is running as {node}; give each node an address of its own with --advertise"
    )))
}
