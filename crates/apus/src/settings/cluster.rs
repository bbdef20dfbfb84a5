//! What the processes of a cluster agree on, and where `apus serve` meets the others.

use apus_auth::Key;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClusterSettings {
    /// Authenticates every request between nodes.
    pub secret: Option<Key>,
    /// Encrypts what passes between nodes.
    pub tls: bool,
    /// Where `apus serve` offers its disks to the other nodes, as `HOST:PORT`.
    pub listen: Option<String>,
}
