//! A storage node: disks for the cluster's proxies, and no API for clients.

use std::io::{self, Write};
use std::pin::pin;

use anyhow::Result;
use apus_store::NodeRole;

use super::{added_folders, backing, folders};
use crate::address;
use crate::cluster::{Cluster, Sharing};
use crate::{Configuration, process};

/// Runs as `apus storage` does, until SIGTERM or SIGINT. `for_salvage` leaves the catalog alone.
pub(crate) fn serve_disks(settings: Configuration, for_salvage: bool) -> Result<()> {
    process::block_on(async {
        let mut stop = pin!(process::stop_signal()?);
        let listen = address::resolve(&settings.listen).await?;
        let open = async {
            if !for_salvage {
                let cluster = Cluster::wait_for(&settings, NodeRole::Storage).await?;
                let (store, sharing) =
                    backing::open_shared(&settings, &cluster, NodeRole::Storage, listen, "--listen").await?;
                store.obey_read_only(settings.read_only_accounts());
                store.start_upkeep();
                return anyhow::Ok((Some(store), sharing));
            }
            folders::check_data(&settings)?;
            let sharing = Sharing::start(&settings, listen, "--listen").await?;
            sharing.offer_for_salvage(&settings).await?;
            Ok((None, sharing))
        };
        let (store, sharing) = tokio::select! {
            opened = open => opened?,
            () = &mut stop => return Ok(()),
        };
        let Sharing { bound, advertised, .. } = &sharing;
        // Nobody may be reading, which is no reason not to serve.
        let _ = writeln!(
            io::stdout(),
            "Apus is listening on apus://{bound}\nOther nodes reach it at {advertised}"
        );
        match &store {
            Some(store) => tokio::select! {
                () = stop => {}
                () = added_folders::watch(store.clone(), settings.data.clone()) => {}
            },
            None => stop.await,
        }
        // Proxies take a closed connection as their cue to use other nodes.
        drop(sharing);
        if let Some(store) = store {
            store.close().await;
        }
        Ok(())
    })
}
