//! One container: its settings, and then each name that differs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::census::ADVICE;
use crate::compare::{Sides, compare};
use crate::listing::Row;
use crate::object::PARTS_ENDING;
use crate::properties::{self, HELD_BACK, POLICY, VERSIONING};
use crate::remote::{Failure, Headers, Result, if_found};
use crate::run::{Finish, Run};
use crate::time::Time;
use crate::workers::Workers;

/// What the source turned out to have under a container's name.
pub enum Found {
    Container { has_versions: bool },
    Nothing,
}

/// `path` is quoted, and the rows are the container's in the source's account and in the destination's.
pub async fn import(
    workers: &Arc<Workers>,
    path: &str,
    listed: Option<&Row>,
    listed_here: Option<&Row>,
) -> Result<Found> {
    let run = &workers.run;
    let (found, present) = tokio::join!(run.source.head(path), run.destination.head(path));
    let (found, present) = match (if_found(found)?, if_found(present)?) {
        (Some(found), present) => (found, present),
        (None, _) if listed.is_some() => {
            let mismatch = "the source lists this container, and answers 404 for it";
            return Err(Failure::Other(format!("{mismatch}, so nothing was copied or deleted; {ADVICE}")));
        }
        (None, _) => return Ok(Found::Nothing),
    };
    let has_versions = found.text(VERSIONING).is_some();
    let mut wanted = properties::of_container(&found);
    if has_versions && !run.is_to_apus {
        run.tally.note(path, "only current objects are copied: the destination can't keep version ids");
    }
    if found.text("x-container-sync-to").is_some() {
        run.tally.note(path, "container sync is not carried");
    }
    let policy = policy(run, path, &found, present.as_ref());
    let old = present.as_ref().map(properties::of_container).unwrap_or_default();
    let held_back = wanted.only(&HELD_BACK);
    let mut is_changed = present.is_none() || !properties::changes(&wanted, &old).0.is_empty();
    wanted.0.retain(|name, _| !held_back.0.contains_key(name));

    let mut times = Headers::default();
    if let Some(modified) = modified(listed, &found).filter(|_| run.is_to_apus) {
        times = found.only(&["x-timestamp"]);
        times.set("x-put-timestamp", modified);
        is_changed |= listed_here.is_none_or(|row| row.modified != modified);
    }
    let mut opening = properties::changes(&wanted, &old);
    opening.0.extend(policy.0.into_iter().chain(times.0.clone()));
    // A container in which nothing differs is not written to at all.
    let mut is_open = false;
    let mut open = async || {
        if !std::mem::replace(&mut is_open, true) && !run.is_dry {
            run.destination.change("PUT", path, &opening).await?;
        }
        Ok(())
    };
    if is_changed {
        open().await?;
        run.tally.containers.fetch_add(1, Relaxed);
    }
    if let Some(bridge) = &run.bridge {
        bridge.bucket(path).prepare(true).await?;
        run.unbridged.lock().push(path.to_owned());
    }
    let sides = Sides {
        source: Some(&found),
        source_has_versions: has_versions,
        destination: present
            .as_ref()
            .map(|_| has_versions && run.is_to_apus && old.text(VERSIONING).is_some()),
        keeps_versions: has_versions && run.is_to_apus,
    };
    if let Err(failure) = compare(workers, path, sides, open).await {
        run.tally.fail(path, &failure);
    }
    let needs_finish = is_open && !run.is_dry && (!held_back.0.is_empty() || run.bridge.is_some());
    let headers = Headers(held_back.0.into_iter().chain(times.0).collect());
    run.finishes.lock().extend(needs_finish.then(|| Finish { path: path.to_owned(), headers }));
    Ok(Found::Container { has_versions })
}

/// The account's listing is exact but can lag, and the header is rounded up to a second.
fn modified(listed: Option<&Row>, found: &Headers) -> Option<Time> {
    let listed = listed.map(|row| row.modified).filter(|time| *time != Time::default());
    let rounded = found.text("last-modified").and_then(Time::from_http_date);
    listed.filter(|listed| rounded.is_none_or(|rounded| listed.rounded_up() >= rounded)).or(rounded)
}

/// The header that asks for the source's policy, if the container is new and the destination has that.
fn policy(run: &Run, path: &str, found: &Headers, present: Option<&Headers>) -> Headers {
    let Some(name) = found.text(POLICY) else { return Headers::default() };
    match (run.policy_named(name), present.and_then(|present| present.text(POLICY))) {
        (Some(_), None) => return found.only(&[POLICY]),
        (Some(wanted), Some(has)) if wanted == has => {}
        (_, Some(has)) => run.tally.note(path, format!("its policy is {name}, and at the destination {has}")),
        (None, None) => {
            run.tally.note(path, format!("the destination has no policy {name}, so it gets the default"))
        }
    }
    Headers::default()
}

/// Removes a container that the source neither lists nor has.
pub async fn remove(workers: &Arc<Workers>, path: &str) -> Result<()> {
    let run = &workers.run;
    let Some(present) = if_found(run.destination.head(path).await)? else { return Ok(()) };
    // At an Apus the parts of multipart uploads have no container, and yet they are there.
    if let Some(owner) = path.strip_suffix(PARTS_ENDING).filter(|_| run.is_from_apus)
        && if_found(run.source.head(owner).await)?.is_some()
    {
        return Ok(());
    }
    let has_versions = present.text(VERSIONING).is_some();
    let sides = Sides {
        source: None,
        source_has_versions: false,
        destination: Some(has_versions),
        keeps_versions: has_versions,
    };
    let lifting = properties::changes(&Headers::default(), &present.only(&HELD_BACK));
    if !run.is_dry {
        run.destination.change("POST", path, &lifting).await?;
    }
    compare(workers, path, sides, async || Ok(())).await?;
    if !run.is_dry {
        if_found(run.destination.change("DELETE", path, &Headers::default()).await)?;
    }
    run.tally.containers.fetch_add(1, Relaxed);
    Ok(())
}
