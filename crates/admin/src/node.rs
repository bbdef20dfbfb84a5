use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use apus_auth::{Auth, User};
use apus_feed::Endpoints;
use apus_gateway::Connections;
use apus_service::Restrictions;
use apus_store::Store;

use crate::{AccessLogSettings, AuditLogSettings, ConsoleSettings, MetricsSettings};

/// The running node that is administered.
pub struct Node {
    pub store: Store,
    pub auth: Arc<Auth>,
    /// The users of the settings, which the API can't change.
    pub configured_users: Vec<User>,
    /// An access key of the settings, and the one of those users whose key it signs in with.
    pub alias: Option<(String, String)>,
    /// In a cluster, a token that has an admin's rights for commands on this machine.
    pub cluster_token: Option<String>,
    /// With HTTPS, when the certificate expires, in Unix seconds.
    pub certificate_expiry: Option<Arc<AtomicU64>>,
    pub connections: Arc<Connections>,
    /// A host under one of these names a container, and every path there is an object's.
    pub storage_domains: Vec<String>,
    pub metrics: MetricsSettings,
    pub access_log: AccessLogSettings,
    pub audit_log: AuditLogSettings,
    pub console: ConsoleSettings,
}

/// What delivering changes takes. Replicas in this store are held to the same limits as clients' writes.
pub struct Deliveries {
    pub endpoints: Endpoints,
    pub restrictions: Arc<Restrictions>,
    pub upload_bytes_max: u64,
}
