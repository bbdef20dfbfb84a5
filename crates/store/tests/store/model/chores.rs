//! Upkeep, in single steps that race with each other and with clients, and may be dropped midway.

use std::future::pending;
use std::time::Duration;

use apus_store::{ContainerName, ErasureChange, Error, Job, Level, Store};
use fastrand::Rng;
use futures_util::future::join;
use tokio::time::{sleep, timeout};

use super::plan::{Chore, GRACE, Upkeep};
use super::site::Site;
use crate::fixture::account;

/// In which a store with nothing wrong must get all its upkeep done.
const ROUNDS_MAX: usize = 30;

/// Never returns.
pub async fn do_at_random(site: &Site, mut random: Rng) {
    let Upkeep::Steps(chores) = &site.plan.upkeep else { return pending().await };
    let worker = async |mut random: Rng| {
        // The pauses grow, so that a run which stalls stays cheap.
        for step in 0.. {
            let pause_max = site.plan.think_max / 2 + 4 * site.plan.delay_max;
            sleep(pause_max.mul_f64(random.f64()) + Duration::from_micros(20) * step * step * step).await;
            let holders = site.plan.nodes.iter().filter(|&&disks| disks > 0).count();
            let (host, chore) = (random.usize(..holders), *random.choice(chores).unwrap());
            let patience = if random.u8(..8) == 0 {
                (20 * site.plan.delay_max).mul_f64(random.f64())
            } else {
                10 * GRACE
            };
            let session = site.session(host).await;
            let outcome = timeout(patience, session.ask(Box::pin(perform(&session.store, chore)))).await;
            tracing::info!(host, ?chore, ?outcome);
            assert!(
                !matches!(outcome, Ok(Err(Error::Unusable(_) | Error::Invalid(_)))),
                "{chore:?}: {outcome:?}"
            );
        }
    };
    join(worker(random.fork()), worker(random.fork())).await;
}

/// Raises the level and runs the backfills in the midst of everything else, if the plan says so. Never returns.
pub async fn upgrade(site: &Site, mut random: Rng) {
    let Some(delay) = site.plan.upgrade_after else { return pending().await };
    sleep(delay).await;
    loop {
        let session = site.session(random.usize(..site.hosts.len())).await;
        let steps = async {
            let level = session.store.finish_upgrade().await?.level;
            sleep(site.plan.think_max.mul_f64(random.f64())).await;
            session.store.backfill().await.map(|()| level)
        };
        let outcome = session.ask(Box::pin(steps)).await;
        tracing::info!(?outcome, "upgrade");
        match outcome {
            Ok(Level::NEWEST) => return pending().await,
            _ => sleep(Duration::from_millis(300)).await,
        }
    }
}

/// Gives a lone node its root key in the midst of everything else, if the plan says so. Never returns.
pub async fn encrypt(site: &Site) {
    let Some(delay) = site.plan.encrypts_after.filter(|delay| !delay.is_zero()) else {
        return pending().await;
    };
    sleep(delay).await;
    site.hosts[0].node.borrow_mut().set_root(1, None);
    loop {
        let (session, roots) = (site.session(0).await, site.hosts[0].node.borrow().roots.clone().unwrap());
        let steps = async {
            match session.store.kms_keys().await {
                Err(Error::Invalid(_)) => session.store.unlock(roots).await?,
                outcome => drop(outcome?),
            }
            session.store.encrypt().await?;
            session.store.apply_encryption().await
        };
        let outcome = session.ask(Box::pin(steps)).await;
        tracing::info!(?outcome, "encrypt");
        match outcome {
            Ok(()) => return pending().await,
            Err(_) => sleep(Duration::from_millis(300)).await,
        }
    }
}

async fn perform(store: &Store, chore: Chore) -> apus_store::Result<bool> {
    match chore {
        Chore::Step(job) => store.upkeep(job).await,
        Chore::Reclaim => {
            store.close_open_volumes().await?;
            store.upkeep(Job::Compact).await?;
            store.upkeep(Job::Delete).await
        }
        Chore::Recode => {
            store.close_open_volumes().await?;
            store.recode().await
        }
        Chore::Move(container, policy) => {
            match store.move_container((&account(), &ContainerName::new(container)?), policy, true).await {
                Err(error) if error.needs_upgrade() => Ok(false),
                moved => moved.map(|_| true),
            }
        }
        Chore::MoveBytes => store.move_bytes().await,
        Chore::Encrypt => store.encrypt().await,
        Chore::Rotate if store.is_encrypted() => store.rotate_root().await.map(|()| true),
        Chore::Rotate => Ok(false),
        Chore::SetScheme(erasure) => set_scheme(store, erasure).await,
    }
}

/// Says whether the store took it.
pub async fn set_scheme(store: &Store, erasure: &str) -> apus_store::Result<bool> {
    let change = ErasureChange { erasure: Some(erasure.parse().unwrap()), after: Some(Duration::ZERO) };
    match store.set_policy_erasure("Policy-0", change, true).await {
        Err(error) if error.needs_upgrade() => Ok(false),
        set => Ok(set?.is_ok()),
    }
}

/// Runs `jobs` on every node, round after round, until `trouble` finds none. It panics if that goes on.
pub async fn settle(site: &Site, jobs: &[Job], trouble: impl AsyncFn() -> Option<String>) {
    for round in 1.. {
        // Leases, grace periods and the auditor's pause run out.
        site.hosts.iter().for_each(|host| host.node.borrow().clock.jump(5000));
        let accepted = site.session(0).await.store.accept_clock().await;
        assert!(accepted.as_ref().err().is_none_or(Error::needs_upgrade), "{accepted:?}");
        for host in 0..site.hosts.len() {
            let store = site.session(host).await.store;
            for &job in jobs {
                let outcome = Box::pin(store.upkeep(job)).await;
                tracing::info!(round, host, ?job, ?outcome);
            }
            if site.plan.codes && jobs.contains(&Job::Rebalance) {
                let outcome = Box::pin(store.recode()).await;
                tracing::info!(round, host, ?outcome, "recode");
            }
        }
        let Some(trouble) = trouble().await else { return };
        assert!(round < ROUNDS_MAX, "upkeep never gets done: {trouble}");
        sleep(Duration::from_millis(100) * round as u32).await;
    }
}
