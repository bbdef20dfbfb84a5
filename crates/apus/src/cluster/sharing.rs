//! Serving this process's disks to the rest of the cluster.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use apus_admin::StorageProbes;
use apus_node::Offer;
use apus_store::Store;
use apus_volume::Folder;
use apus_volume::fs::RealFs;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::address;
use crate::{Configuration, Settings};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(250);

/// A storage server, which stops when this is dropped.
pub(crate) struct Sharing {
    server: apus_node::Server,
    probes: StorageProbes,
    pub bound: SocketAddr,
    /// How the other nodes reach it, which is also the node's name.
    pub advertised: String,
    tasks: JoinSet<()>,
}

impl Sharing {
    /// Listens, with no disks yet. `way_out` names the setting that chose the address.
    pub async fn start(settings: &Configuration, listen: SocketAddr, way_out: &str) -> Result<Self> {
        let probes = StorageProbes::new(settings.metrics.clone())?;
        let accepted = settings.added.cluster.accepted_secret.as_ref().map(|secret| secret.reveal().trim());
        let credentials =
            super::credentials(settings)?.also_accepting(accepted.filter(|secret| !secret.is_empty()));
        let server = apus_node::Server::new(credentials, settings.store.disk_timeout);
        let answering = probes.clone();
        server.answer_http(Box::new(move |stream| Box::pin(answering.clone().serve(stream))));
        let listener = TcpListener::bind(listen).await;
        let listener = listener.map_err(|error| address::refused(listen, &error, way_out))?;
        let bound = listener.local_addr()?;
        let advertised = advertised(settings.advertise.as_deref(), bound)?;
        let tasks = JoinSet::from_iter([server.clone().listen(listener)]);
        Ok(Self { server, probes, bound, advertised, tasks })
    }

    /// Follows the store, whose disks can be replaced while it runs.
    pub fn share_disks_of(&mut self, store: &Store) {
        let (server, store) = (self.server.clone(), store.clone());
        server.set_disks(store.local_disks());
        self.probes.watch(&store);
        self.tasks.spawn(async move {
            loop {
                tokio::time::sleep(FOLLOW_INTERVAL).await;
                server.set_disks(store.local_disks());
            }
        });
    }

    /// Serves the data folders without a catalog, and tells whoever asks what they are.
    pub async fn offer_for_salvage(&self, settings: &Settings) -> Result<()> {
        for path in &settings.data {
            let unusable = || format!("the data folder {} can't be used", path.display());
            let id = super::new_disk_id()?;
            let unlabelled = Folder::open_unlabelled(Arc::new(RealFs), path.clone(), id);
            let (disk, label) = match unlabelled.await.with_context(unusable)? {
                Some(disk) => (disk, apus_volume::Label::unknown(id)),
                None => {
                    let folder =
                        Folder::claim(Arc::new(RealFs), path.clone()).await.with_context(unusable)?;
                    let label = folder.label().context("it is blank; leave it out").with_context(unusable)?;
                    (folder.into_disk(label).await.with_context(unusable)?, label)
                }
            };
            let (region, zone) = (settings.region.trim().to_owned(), settings.zone.trim().to_owned());
            self.server.add_disk(Arc::new(disk));
            self.server.offer(Offer { label, path: path.display().to_string(), region, zone });
        }
        Ok(())
    }
}

/// The port of an advertised `HOST:PORT`. A host alone has none.
pub(crate) fn port_of(advertised: &str) -> Option<u16> {
    let (host, port) = advertised.trim().rsplit_once(':')?;
    port.parse().ok().filter(|_| !host.contains(':') || host.ends_with(']'))
}

pub(super) fn host_name() -> std::io::Result<String> {
    Ok(std::fs::read_to_string("/proc/sys/kernel/hostname")?.trim().to_owned())
}

fn advertised(setting: Option<&str>, bound: SocketAddr) -> Result<String> {
    let name = match setting {
        Some(name) => name.trim().to_owned(),
        None if bound.ip().is_unspecified() => {
            host_name().context("cannot tell this machine's name; give --advertise")?
        }
        None => return Ok(bound.to_string()),
    };
    let (host, port) = match (port_of(&name), name.rsplit_once(':')) {
        (Some(port), Some((host, _))) => (host, port),
        _ => (name.as_str(), bound.port()),
    };
    let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    ensure!(
        port != 0 && address.as_ref().map_or(is_name, |address| !address.is_unspecified()),
        "cannot advertise {name:?}: give the HOST or HOST:PORT at which other nodes reach this one"
    );
    Ok(address.map_or_else(|_| format!("{host}:{port}"), |ip| SocketAddr::new(ip, port).to_string()))
}

#[cfg(test)]
mod tests {
    use super::advertised;

    #[test]
    fn an_advertised_host_gets_the_port_that_is_bound() {
        let bound = "0.0.0.0:6200".parse().unwrap();
        for (setting, expected) in [
            ("store-1.example", "store-1.example:6200"),
            (" store-1:7000 ", "store-1:7000"),
            ("10.0.0.1", "10.0.0.1:6200"),
            ("fd00::1", "[fd00::1]:6200"),
            ("[fd00::1]:7000", "[fd00::1]:7000"),
        ] {
            assert_eq!(advertised(Some(setting), bound).unwrap(), expected);
        }
        for setting in ["", "0.0.0.0:6200", "http://store-1:6200", "store-1:0", "store-1:70000", ":6200"] {
            assert!(advertised(Some(setting), bound).is_err(), "{setting}");
        }
    }
}
