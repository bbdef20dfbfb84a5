use std::io;
use std::sync::Arc;
use std::time::Duration;

use apus_feed::Feed;
use apus_gateway::{Api, Middleware, Pipeline};
use apus_service::directory::Directory;
use apus_service::{AuditSink, Office, Service};
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::access_log::AccessLog;

use crate::shared::{Shared, random_secret};
use crate::traffic::{Observer, Traffic};
use crate::{Deliveries, Front, LogFormat, Node};

/// How often the users are checked for changes, and the charts get a point.
const BEAT: Duration = Duration::from_secs(1);
/// How often keys' uses and accounts' traffic go to the catalog.
const BOOKKEEPING: Duration = Duration::from_secs(10);
const LAST_BOOKKEEPING_PATIENCE: Duration = Duration::from_secs(3);

/// Clones share everything.
#[derive(Clone)]
pub struct Admin(pub(crate) Arc<Shared>);

impl Admin {
    /// Opens the access log, and adds the catalog's users to `node.auth`.
    pub async fn open(node: Node, deliveries: Deliveries) -> io::Result<Self> {
        node.metrics.check()?;
        let mut directory = Directory::new(node.store.clone(), node.auth.clone(), &node.configured_users);
        if let Some((name, user)) = &node.alias {
            directory = directory.with_alias(name, user);
        }
        directory.refresh().await.map_err(io::Error::other)?;
        let audit_log =
            AccessLog::open("audit_log", node.audit_log.path.as_deref(), LogFormat::Json)?.map(Arc::new);
        let audit =
            audit_log.clone().map(|log| Arc::new(move |lines: &[u8]| log.append_lines(lines)) as AuditSink);
        let Deliveries { endpoints, restrictions, upload_bytes_max } = deliveries;
        let targets = endpoints.targets.clone();
        let office = Arc::new(Office { directory, billing: Default::default(), audit, targets });
        let delivering = Service::new(node.store.clone(), node.auth.clone(), restrictions, upload_bytes_max);
        delivering.attach(Arc::clone(&office));
        let feed = Feed::new(node.store.clone(), delivering, endpoints);
        let service = Service::new(node.store.clone(), node.auth.clone(), Arc::default(), 0);
        service.attach(Arc::clone(&office));
        if node.metrics.enabled {
            node.store.activity().time_catalog();
        }
        let observer = Arc::new(Observer {
            traffic: node.metrics.enabled.then(Traffic::default),
            log: AccessLog::open("access_log", node.access_log.path.as_deref(), node.access_log.format)?,
        });
        Ok(Self(Arc::new(Shared {
            node,
            office,
            service,
            feed,
            audit_log,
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

    /// For the APIs to share.
    pub fn office(&self) -> Arc<Office> {
        Arc::clone(&self.0.office)
    }

    pub fn feed(&self) -> Feed {
        self.0.feed.clone()
    }

    pub fn around<A: Api>(&self, inner: impl Into<Arc<Pipeline<A>>>) -> Pipeline<Front<A>> {
        Pipeline::new(Front { admin: Arc::clone(&self.0), inner: inner.into() }, Middleware::default())
    }

    /// Follows the catalog's users and samples the traffic. It never ends.
    pub async fn watch(self) {
        let Shared { node, office, observer, .. } = &*self.0;
        let follow = async {
            let mut is_failing = false;
            loop {
                sleep(BEAT).await;
                let outcome = office.directory.refresh().await;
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
        let keep_books = async {
            loop {
                sleep(BOOKKEEPING).await;
                self.keep_books().await;
            }
        };
        tokio::join!(follow, sample, keep_books);
    }

    /// What fails is tried again, and the catalog's trouble shows in status.
    async fn keep_books(&self) {
        let Shared { node, office, .. } = &*self.0;
        let _ = tokio::join!(office.directory.note_uses(), office.billing.flush(&node.store));
    }

    fn logs(&self) -> impl Iterator<Item = &AccessLog> {
        self.0.observer.log.iter().chain(self.0.audit_log.as_deref())
    }

    /// Lets go of logs that were renamed or removed, without waiting for the next line.
    pub fn reopen_log(&self) {
        self.logs().for_each(AccessLog::reopen);
    }

    /// Writes out the rest of the logs and the counts.
    pub async fn close(&self) {
        let _ = tokio::time::timeout(LAST_BOOKKEEPING_PATIENCE, self.keep_books()).await;
        for log in self.logs() {
            log.close().await;
        }
    }
}
