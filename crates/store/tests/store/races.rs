//! Two proxies race through the store's own API, on each real catalog.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use apus_catalog::{Catalog, Embedded, Postgres};
use apus_store::{
    Archive, Condition, Container, ContainerName, Environment, Error, Job, Membership, NewObject, NodeRole,
    Place, Result, Rules, Settings, Staged, Store,
};
use apus_volume::fs::RealFs;
use apus_volume::{Disk, DiskId};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::task::yield_now;

use crate::fixture::{account, name, pattern, small_settings};

const ROUNDS: u64 = 30;

/// A storage node whose upkeep has no patience at all, and two proxies.
struct Site {
    node: Store,
    proxies: [Store; 2],
}

async fn on_each_catalog(race: impl AsyncFn(Site)) {
    let folder = tempfile::tempdir().unwrap();
    let embedded: Arc<dyn Catalog> = Arc::new(Embedded::open(&folder.path().join("catalog")).unwrap());
    race(Site::new(async || embedded.clone(), folder.path().join("first")).await).await;

    let server = apus_test_postgres::Server::start();
    let connect =
        async || Arc::new(Box::pin(Postgres::connect(&server.url())).await.unwrap()) as Arc<dyn Catalog>;
    race(Site::new(connect, folder.path().join("second")).await).await;
}

impl Site {
    async fn new(catalog: impl AsyncFn() -> Arc<dyn Catalog>, folder: std::path::PathBuf) -> Self {
        let disks = Arc::new(Mutex::new(BTreeMap::<DiskId, Arc<dyn Disk>>::new()));
        let join = async |role, settings, folders| {
            let (disks, place) = (disks.clone(), Place { node: "node".into(), ..Place::default() });
            let reach = Arc::new(move |id, _: &str| disks.lock()[&id].clone());
            let membership = Membership { role, place, reach, fs: Arc::new(RealFs), folders };
            let environment = Environment::real(catalog().await).unwrap();
            Box::pin(Store::join(environment, settings, membership)).await.unwrap()
        };
        let settings = Settings { disk_timeout: Duration::from_mins(2), ..small_settings() };
        let impatient =
            Settings { grace: Duration::from_micros(10), linger: Duration::ZERO, ..settings.clone() };
        // The first proxy sets the policy, which the node then knows from its start.
        drop(join(NodeRole::Proxy, settings.clone(), Vec::new()).await);
        let node = join(NodeRole::Storage, impatient, ["a", "b"].map(|it| folder.join(it)).into()).await;
        disks.lock().extend(node.local_disks().into_iter().map(|disk| (disk.id(), disk)));
        let proxy = async || join(NodeRole::Proxy, settings.clone(), Vec::new()).await;
        Self { node, proxies: [proxy().await, proxy().await] }
    }

    async fn container(&self, name: &str) -> Container {
        let name = ContainerName::new(name).unwrap();
        let written = self.proxies[0].put_container(&account(), &name, None, |_, _| Ok::<_, Error>(())).await;
        written.unwrap().container
    }

    /// Frees whatever the catalog calls garbage.
    async fn collect(&self) {
        self.node.close_open_volumes().await.unwrap();
        for job in [Job::Sweep, Job::Sweep, Job::Compact, Job::Delete, Job::Delete] {
            self.node.upkeep(job).await.unwrap();
        }
    }

    async fn read(&self, container: &Container, object: &str) -> Option<Bytes> {
        let store = &self.proxies[1];
        let found = store.lookup(&account(), Some(&container.name), Some(&name(object))).await.unwrap();
        Some(store.read(&found.object?, 0..u64::MAX).await.unwrap().into_bytes().await.unwrap())
    }
}

async fn publish(store: &Store, container: &Container, object: &str, staged: Staged) -> Result<()> {
    store
        .publish(container, &name(object), staged, NewObject::default(), Condition::default())
        .await
        .map(drop)
}

/// Starts both, giving the first a lead that is adjusted after each round so that they stay neck and neck.
struct Handicap(i32);

impl Handicap {
    async fn race<A: Future, B: Future>(&self, first: A, second: B) -> (A::Output, B::Output) {
        let wait = async |steps: i32| match steps {
            ..=0 => yield_now().await,
            _ => tokio::time::sleep(Duration::from_millis(1 << (steps - 1).min(12))).await,
        };
        tokio::join!(
            async {
                wait(-self.0).await;
                first.await
            },
            async {
                wait(self.0).await;
                second.await
            }
        )
    }

    fn note(&mut self, first_won: bool) {
        self.0 += if first_won { -1 } else { 1 };
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_put_and_its_containers_delete_never_both_win() {
    on_each_catalog(async |site| {
        let (mut handicap, mut puts_won) = (Handicap(0), 0);
        for round in 0..ROUNDS {
            let (container, [writer, deleter]) = (site.container(&format!("c{round}")).await, &site.proxies);
            let staged = writer.stage_bytes(&container, pattern(round, 100)).await.unwrap();
            let put = publish(writer, &container, "o", staged);
            let put_won = match handicap.race(put, deleter.delete_container(&container)).await {
                (Ok(()), Err(Error::ContainerNotEmpty)) => true,
                (Err(Error::NoSuchContainer), Ok(())) => false,
                outcomes => panic!("{outcomes:?}"),
            };
            // A container that is made again has the same keys, so a stray row would show.
            let container = site.container(&format!("c{round}")).await;
            assert_eq!(site.read(&container, "o").await, put_won.then(|| pattern(round, 100)));
            handicap.note(put_won);
            puts_won += u64::from(put_won);
        }
        assert!((1..ROUNDS).contains(&puts_won), "there was no race: {puts_won} PUTs won");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_with_an_archive_leaves_a_volume_that_another_process_has_closed() {
    on_each_catalog(async |site| {
        let (store, mut container) = (&site.proxies[0], site.container("c").await);
        let archive = Archive { location: Some(site.container("old").await), keeps_history: false };
        container.bind(Rules { archive: Some(archive), ..Rules::default() });
        for number in 0..3 {
            let staged = store.stage_bytes(&container, pattern(number, 100)).await.unwrap();
            publish(store, &container, "object", staged).await.unwrap();
            site.node.close_open_volumes().await.unwrap();
        }
        assert_eq!(site.read(&container, "object").await, Some(pattern(2, 100)));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_commit_lands_in_a_volume_that_upkeep_has_closed() {
    on_each_catalog(async |site| {
        let (container, is_done) = (site.container("c").await, AtomicBool::new(false));
        let write = async |proxy: usize| {
            let (store, mut written) = (&site.proxies[proxy], Vec::new());
            for number in (0..ROUNDS).map(|round| round * 2 + proxy as u64) {
                let staged = store.stage_bytes(&container, pattern(number, 100)).await.unwrap();
                match publish(store, &container, &number.to_string(), staged).await {
                    Ok(()) => written.push(number),
                    // Each volume that it tried was closed under it.
                    Err(Error::Unavailable(_)) => {}
                    Err(error) => panic!("{error}"),
                }
            }
            written
        };
        let writers = async {
            let (first, second) = tokio::join!(write(0), write(1));
            is_done.store(true, Ordering::Relaxed);
            [first, second].concat()
        };
        let upkeep = async {
            while !is_done.load(Ordering::Relaxed) {
                site.collect().await;
            }
        };
        let (written, ()) = tokio::join!(writers, upkeep);
        site.collect().await;
        assert!(!written.is_empty());
        for number in written {
            assert_eq!(site.read(&container, &number.to_string()).await, Some(pattern(number, 100)));
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upload_is_either_published_or_swept() {
    on_each_catalog(async |site| {
        let (container, mut handicap, mut published) = (site.container("c").await, Handicap(0), Vec::new());
        for round in 0..ROUNDS {
            let store = &site.proxies[round as usize % 2];
            let staged = store.stage_bytes(&container, pattern(round, 10_000)).await.unwrap();
            let object = round.to_string();
            let (put, swept) = handicap
                .race(publish(store, &container, &object, staged), site.node.upkeep(Job::Sweep))
                .await;
            swept.unwrap();
            assert!(matches!(put, Ok(()) | Err(Error::Unavailable(_))), "{put:?}");
            handicap.note(put.is_ok());
            published.push(put.is_ok());
        }
        site.collect().await;
        for (round, is_published) in (0..).zip(&published) {
            let expected = is_published.then(|| pattern(round, 10_000));
            assert_eq!(site.read(&container, &round.to_string()).await, expected);
        }
        assert!(published.contains(&true) && published.contains(&false), "there was no race");
    })
    .await;
}
