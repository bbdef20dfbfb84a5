//! Random requests, upkeep and faults, all drawn from one seed, judged by a reference model.
//!
//! `SEEDS=0..10000` chooses the seeds. `SEEDS=123` replays one, and prints all that happens in it. A quarter of them
//! encrypt, and with `ENCRYPT=1` all do that begin at the newest level.

mod arrivals;
mod chores;
mod client;
mod copies;
mod history;
mod homecoming;
mod ledger;
mod locked;
mod logged;
mod notified;
mod parts;
mod plan;
mod reads;
mod reference;
mod ruled;
mod salvaged;
mod seeds;
mod site;
mod trouble;
mod verdict;
mod writes;

use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;

use self::client::Client;
use self::ledger::{Ledger, Path};
use self::plan::Plan;
use self::site::Site;

/// Deleted and made again now and then.
const PLAIN: &str = "plain";
/// Its versioning is switched on and off.
const VERSIONED: &str = "versioned";
const PATHS: [Path; 5] = [(PLAIN, "a"), (PLAIN, "b"), (VERSIONED, "a"), (VERSIONED, "b"), (VERSIONED, "c")];

/// In simulated time.
const RUN_MAX: Duration = Duration::from_secs(1200);

/// Panics if the store breaks a promise, and otherwise returns every answer that it gave.
async fn simulate(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let plan = Plan::draw(&mut random);
    tracing::info!("{plan:?}");
    let (ledger, site) = (Ledger::new(plan.late_commit_max()), Site::new(plan, &mut random));
    let story = async {
        let judge = Client::new(&site, &ledger, random.fork());
        verdict::prepare(&judge).await;
        let clients: Vec<_> =
            (0..site.plan.clients).map(|_| Client::new(&site, &ledger, random.fork())).collect();
        tokio::select! {
            biased;
            _ = join_all(clients.iter().map(Client::work)) => {}
            () = chores::do_at_random(&site, random.fork()) => {}
            () = chores::upgrade(&site, random.fork()) => {}
            () = chores::encrypt(&site) => {}
            () = trouble::cause(&site, random.fork()) => {}
        }
        trouble::end(&site).await;
        verdict::pass(&judge, random.fork()).await;
    };
    tokio::select! {
        biased;
        () = site.keep_running() => {}
        () = story => {}
        () = tokio::time::sleep(RUN_MAX) => panic!("the run hangs"),
    }
    ledger.transcript()
}

#[test]
fn no_seed_breaks_a_promise() {
    seeds::run_all(seeds::chosen().unwrap_or(0..100).collect());
}

/// A quarter of the seeds code their volumes, and the first hundred have too few of those.
#[test]
fn coding_seeds_break_no_promise() {
    let codes = |&seed: &u64| Plan::draw(&mut Rng::with_seed(seed)).codes;
    seeds::run_all(seeds::chosen().unwrap_or(100..200).filter(codes).collect());
}

#[test]
fn a_seed_replays() {
    for seed in 0..6 {
        assert!(
            seeds::run(seed).unwrap() == seeds::run(seed).unwrap(),
            "seed {seed} ran differently the second time"
        );
    }
}
