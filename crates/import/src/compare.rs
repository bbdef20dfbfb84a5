//! Walking a container's two listings side by side, and starting a job for each name that differs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::task::JoinSet;

use crate::census::OBJECTS;
use crate::evidence::{Claim, claims, find_current};
use crate::listing::Listing;
use crate::object::{OVERTAKEN, Object};
use crate::plan::{self, Step};
use crate::remote::{Failure, Headers, Result, quote};
use crate::workers::{Job, Workers};

#[derive(Clone, Copy)]
pub struct Sides<'a> {
    /// The source's container as it was before the listing, unless it has none.
    pub source: Option<&'a Headers>,
    pub source_has_versions: bool,
    /// Whether to list the destination's versions; `None` if it has no such container.
    pub destination: Option<bool>,
    pub keeps_versions: bool,
}

/// `open` is called before anything is written.
pub async fn compare(
    workers: &Arc<Workers>,
    path: &str,
    sides: Sides<'_>,
    mut open: impl AsyncFnMut() -> Result<()>,
) -> Result<()> {
    let run = &workers.run;
    let Sides { source, source_has_versions, destination, keeps_versions } = sides;
    let fetch = |page: String| async move { run.source.document(&page).await };
    let mut there = Listing::new(path, source_has_versions, fetch).emptied_if(source.is_none());
    let fetch = |page: String| async move { run.destination.document(&page).await };
    let mut here = Listing::new(path, destination == Some(true), fetch).emptied_if(destination.is_none());

    let mut jobs = JoinSet::new();
    let outcome = async {
        // Deletions wait until the listing is known to be whole.
        let (mut deletions, mut listed) = (Vec::new(), 0);
        while let Some((name, mut wanted, present)) = there.next_beside(&mut here).await? {
            let path = format!("{path}/{}", quote(&name));
            if there.was_split(&name)
                && let Err(failure) =
                    find_current(&mut wanted, &Object { run, path: &path, keeps_versions }).await
            {
                run.tally.fail(&path, &failure);
                continue;
            }
            listed += u64::from(plan::current(&wanted).is_some());
            let steps = match keeps_versions {
                true => plan::for_history(&wanted, &present, run.deletes),
                false => Ok(plan::for_object(&wanted, &present, run.deletes)),
            };
            match steps {
                Err(plan::Overtaken) => run.tally.fail(&path, &Failure::Other(OVERTAKEN.into())),
                Ok(steps) if steps.is_empty() => {
                    _ = run.tally.unchanged.fetch_add(wanted.len() as u64, Relaxed)
                }
                Ok(steps) => {
                    // A container that is gone has no versions, and Swift refuses to be asked for one.
                    let claims = if source.is_some() {
                        claims(&wanted, &steps)
                    } else {
                        vec![Claim::NothingIsCurrent]
                    };
                    let job = Job { path, keeps_versions, claims, steps: steps.into() };
                    if run.deletes && source.is_some() && job.steps.iter().any(Step::is_removal) {
                        deletions.push(job);
                    } else {
                        open().await?;
                        workers.start(job, &mut jobs).await;
                    }
                }
            }
        }
        let Some(before) = source else { return Ok(()) };
        if OBJECTS.confirms(run, path, listed..=listed, [before, &run.source.head(path).await?]) {
            for job in deletions {
                open().await?;
                workers.start(job, &mut jobs).await;
            }
        }
        Ok(())
    }
    .await;
    jobs.join_all().await;
    outcome
}
