use std::sync::Arc;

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
