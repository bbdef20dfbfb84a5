//! What every request to one node's admin routes can reach.

use std::io;
use std::sync::Arc;

use apus_service::{Office, Service};

use crate::Node;
use crate::access_log::AccessLog;
use crate::status::RecentStatus;
use crate::traffic::Observer;

pub(crate) struct Shared {
    pub node: Node,
    pub office: Arc<Office>,
    /// For deciding who may, as the APIs do.
    pub service: Service,
    pub feed: apus_feed::Feed,
    pub audit_log: Option<Arc<AccessLog>>,
    pub observer: Arc<Observer>,
    pub status: Arc<RecentStatus>,
    pub checks: crate::checks::Checks,
    pub local_token: String,
}

pub(crate) fn random_secret() -> io::Result<String> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}
