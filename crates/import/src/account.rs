//! One account: its settings, and then its containers, several at a time.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use crate::census::CONTAINERS;
use crate::container::Found;
use crate::listing::{Listing, Row};
use crate::remote::{Failure, Headers, Result, if_found, quote};
use crate::run::Run;
use crate::workers::Workers;
use crate::{container, properties};

const CONTAINERS_AT_ONCE: usize = 8;

pub async fn import(workers: &Arc<Workers>, name: &str) -> Result<()> {
    let run = &workers.run;
    let path = &quote(name);
    let explain = |failure: Failure| match failure.status() {
        Some(401 | 403) => Failure::Other(format!("{failure}; sign in there as a reseller admin")),
        _ => failure,
    };
    let found = run.source.head(path).await.map_err(explain)?;
    let present = if_found(run.destination.head(path).await).map_err(explain)?;
    if CONTAINERS.of(&found) == Some(0) && present.as_ref().and_then(|it| CONTAINERS.of(it)) > Some(0) {
        check_existence(run, path, &found).await?;
    }
    let old = present.as_ref().map(properties::of_account).unwrap_or_default();
    let mut changes = properties::changes(&properties::of_account(&found), &old);
    if run.is_to_apus {
        // Only a reseller admin's times are kept. Stating the quota, even as none, is what nobody else may.
        changes
            .0
            .entry("x-account-quota-bytes".into())
            .or_insert_with(|| old.0.get("x-account-quota-bytes").cloned().unwrap_or_default());
        // Otherwise an account that never had a domain would get an unknown one.
        let domain = "x-account-project-domain-id";
        changes.set(domain, found.text(domain).unwrap_or_default());
        changes.0.extend(found.only(&["x-timestamp"]).0);
    }
    if !run.is_dry && (present.is_none() || !changes.0.is_empty()) {
        let method = if present.is_none() { "PUT" } else { "POST" };
        run.destination.change(method, path, &changes).await.map_err(explain)?;
    }

    let Some(Containers { listed, versioned, strays, .. }) =
        import_containers(workers, path, present.is_some()).await
    else {
        return Ok(());
    };
    // Swift also counts the hidden container in which it keeps another's versions.
    let hidden = if run.is_from_apus { 0 } else { versioned };
    if CONTAINERS.confirms(run, path, listed..=listed + hidden, [&found, &run.source.head(path).await?]) {
        let remove = async |path: String| {
            container::remove(workers, &path).await.unwrap_or_else(|failure| run.tally.fail(&path, &failure));
        };
        stream::iter(strays).for_each_concurrent(CONTAINERS_AT_ONCE, remove).await;
    }
    Ok(())
}

/// Swift answers for an account that it doesn't have as for an empty one, made at that very moment.
async fn check_existence(run: &Run, path: &str, found: &Headers) -> Result<()> {
    if run.source.head(path).await?.text("x-timestamp") == found.text("x-timestamp") {
        return Ok(());
    }
    let message = "the source has no such account, and the destination has containers in it, which are left as they \
                   are; check the account's name and the source's address";
    Err(Failure::Other(message.into()))
}

#[derive(Default)]
struct Containers {
    listed: u64,
    versioned: u64,
    /// The paths of those that only the destination has.
    strays: Vec<String>,
    is_cut_short: bool,
}

/// `None` if a listing failed.
async fn import_containers(workers: &Arc<Workers>, path: &str, is_present: bool) -> Option<Containers> {
    let run = &workers.run;
    let containers = &Mutex::new(Containers::default());
    let there = Listing::new(path, false, |page| async move { run.source.document(&page).await });
    let fetch = |page: String| async move { run.destination.document(&page).await };
    let here = Listing::new(path, false, fetch).emptied_if(!is_present);
    let names = stream::try_unfold((there, here), |(mut there, mut here)| async move {
        Result::Ok(there.next_beside(&mut here).await?.map(|next| (next, (there, here))))
    });
    let import = |next: Result<(String, Vec<Row>, Vec<Row>)>| async move {
        let (name, listed, listed_here) = match next {
            Ok((_, listed, _)) if listed.is_empty() && !run.deletes => return,
            Ok(next) => next,
            Err(failure) => {
                containers.lock().is_cut_short = true;
                return run.tally.fail(path, &failure);
            }
        };
        containers.lock().listed += u64::from(!listed.is_empty());
        let path = format!("{path}/{}", quote(&name));
        match container::import(workers, &path, listed.first(), listed_here.first()).await {
            Ok(Found::Container { has_versions }) => containers.lock().versioned += u64::from(has_versions),
            Ok(Found::Nothing) => containers.lock().strays.push(path),
            Err(failure) => run.tally.fail(&path, &failure),
        }
    };
    names.for_each_concurrent(CONTAINERS_AT_ONCE, import).await;
    Some(std::mem::take(&mut *containers.lock())).filter(|containers| !containers.is_cut_short)
}
