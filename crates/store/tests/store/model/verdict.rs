//! The start of a run, and its end, when nothing is wrong any more and the store has to show its state.

use apus_store::{Error, Kind, Promotion, Result};

use super::client::{Call, Client};
use super::ledger::Meaning;
use super::plan::Request;
use super::reference::{Fact, Item};
use super::{PATHS, PLAIN, VERSIONED};
use crate::fixture::{account, name};

pub async fn prepare(judge: &Client<'_>) {
    judge.site.assembled().await;
    judge.make_container(PLAIN, false).await.unwrap();
    judge.make_container(VERSIONED, judge.happens(0.8)).await.unwrap();
}

pub async fn pass(judge: &Client<'_>) {
    judge.site.assembled().await;
    judge.make_container(PLAIN, false).await.unwrap();
    let mut calls = Vec::new();
    for path in PATHS {
        calls.push(judge.look_up(path).await.unwrap());
    }
    judge.put(&calls[0], Request::Put).await.expect("the store takes writes again");
    let containers = [&calls[0], &calls[2]];
    for call in containers {
        read_everything(judge, call).await.unwrap();
    }
    judge.ledger.check();
    for call in containers {
        delete_everything(judge, call).await.unwrap();
    }
    for (_, usage) in calls[0].session.store.account_usage(&account()).await.unwrap() {
        assert_eq!(usage, Default::default(), "an empty account counts nothing");
    }
}

async fn read_everything(judge: &Client<'_>, call: &Call) -> Result<()> {
    let began = judge.ledger.moment();
    let listed = judge.list_versions(call).await?;
    for &path in PATHS.iter().filter(|path| path.0 == call.path.0) {
        let own = listed.iter().filter(|listed| listed.0 == path);
        let versions = own.map(|(_, version)| (Item::of(&version.object), version.is_latest)).collect();
        judge.record(path, began, Meaning::fact(Fact::Versions(versions)));
    }
    for (path, version) in listed.iter().filter(|listed| listed.1.object.kind != Kind::DeleteMarker) {
        let call = Call {
            session: call.session.clone(),
            path: *path,
            container: call.container.clone(),
            seen: None,
        };
        match judge.read(&call, &version.object, 0..version.object.size as usize, false).await {
            Err(Error::Damaged { .. } | Error::Unavailable(_)) if judge.site.plan.may_lose_bytes() => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

async fn delete_everything(judge: &Client<'_>, call: &Call) -> Result<()> {
    let store = &call.session.store;
    for (path, version) in judge.list_versions(call).await? {
        match store
            .delete_version(&call.container, &name(path.1), version.object.version_id(), Promotion::None)
            .await
        {
            Err(Error::NoSuchVersion) if version.object.attributes.expires.is_some() => {}
            outcome => drop(outcome?),
        }
    }
    store.delete_container(&call.container).await
}
