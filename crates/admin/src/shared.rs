//! What every request to one node's admin routes can reach.

use std::io;
use std::sync::Arc;

use crate::Node;
use crate::roster::Roster;
use crate::status::RecentStatus;
use crate::traffic::Observer;

pub(crate) struct Shared {
    pub node: Node,
    pub roster: Roster,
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
