use std::io;
use std::sync::Arc;
use std::time::Duration;

use apus_gateway::{Api, Middleware, Pipeline};
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::access_log::AccessLog;
use crate::roster::Roster;
use crate::shared::{Shared, random_secret};
use crate::traffic::{Observer, Traffic};
use crate::{Front, Node};

/// How often the users are checked for changes, and the charts get a point.
const BEAT: Duration = Duration::from_secs(1);

/// Clones share everything.
#[derive(Clone)]
pub struct Admin(pub(crate) Arc<Shared>);

impl Admin {
    /// Opens the access log, and adds the catalog's users to `node.auth`.
    pub async fn open(node: Node) -> io::Result<Self> {
        if node.metrics.token.as_ref().is_some_and(|token| token.reveal().trim().is_empty()) {
            return Err(io::Error::other(
                "metrics.token is empty; give it a long random string, or remove it",
            ));
        }
        let roster = Roster::default();
        roster.refresh(&node).await.map_err(io::Error::other)?;
        if node.metrics.enabled {
            node.store.activity().time_catalog();
        }
        let observer = Arc::new(Observer {
            traffic: node.metrics.enabled.then(Traffic::default),
            log: AccessLog::open(&node.access_log)?,
        });
        Ok(Self(Arc::new(Shared {
            node,
            roster,
            observer,
            status: Arc::default(),
            checks: Default::default(),
            local_token: random_secret()?,
        })))
    }

    /// Has an admin's rights in the admin API of this process, until it ends.
    pub fn local_token(&self) -> &str {
        &self.0.local_token
    }

    pub fn around<A: Api>(&self, inner: impl Into<Arc<Pipeline<A>>>) -> Pipeline<Front<A>> {
        Pipeline::new(Front { admin: Arc::clone(&self.0), inner: inner.into() }, Middleware::default())
    }

    /// Follows the catalog's users and samples the traffic. It never ends.
    pub async fn watch(self) {
        let Shared { node, roster, observer, .. } = &*self.0;
        let follow = async {
            let mut is_failing = false;
            loop {
                sleep(BEAT).await;
                let outcome = roster.refresh(node).await;
                if let (Err(error), false) = (&outcome, is_failing) {
                    tracing::warn!(%error, "cannot read the users; those last read stay in force");
                }
                is_failing = outcome.is_err();
            }
        };
        let sample = async {
            let Some(traffic) = &observer.traffic else { return };
            let mut beats = interval(BEAT);
            beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                beats.tick().await;
                traffic.sample(node.store.now().since_epoch());
            }
        };
        tokio::join!(follow, sample);
    }

    /// Lets go of an access log that was renamed or removed, without waiting for the next line.
    pub fn reopen_log(&self) {
        if let Some(log) = &self.0.observer.log {
            log.reopen();
        }
    }

    /// Writes out the rest of the access log.
    pub async fn close(&self) {
        if let Some(log) = &self.0.observer.log {
            log.close().await;
        }
    }
}
