//! One account: its settings, and then its containers, several at a time.

use std::sync::Arc;

use futures_util::{StreamExt, stream};

use crate::listing::{Listing, Row};
use crate::remote::{Failure, Result, if_found, quote};
use crate::run::Run;
use crate::{container, properties};

const CONTAINERS_AT_ONCE: usize = 8;

pub async fn import(run: &Arc<Run>, name: &str) -> Result<()> {
    let path = &quote(name);
    let explain = |failure: Failure| match failure.status() {
        Some(401 | 403) => Failure::Other(format!("{failure}; sign in there as a reseller admin")),
        _ => failure,
    };
    let found = run.source.head(path).await.map_err(explain)?;
    let present = if_found(run.destination.head(path).await).map_err(explain)?;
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

    let there = Listing::new(path, false, |page| async move { run.source.document(&page).await });
    let fetch = |page: String| async move { run.destination.document(&page).await };
    let here = Listing::new(path, false, fetch).emptied_if(present.is_none());
    let names = stream::try_unfold((there, here), |(mut there, mut here)| async move {
        Result::Ok(there.next_beside(&mut here).await?.map(|next| (next, (there, here))))
    });
    let import = |next: Result<(String, Vec<Row>, Vec<Row>)>| async move {
        let (name, listed, listed_here) = match next {
            Ok((_, listed, _)) if listed.is_empty() && !run.deletes => return,
            Ok(next) => next,
            Err(failure) => return run.tally.fail(path, &failure),
        };
        let path = format!("{path}/{}", quote(&name));
        match container::import(run, &path, listed.first(), listed_here.first()).await {
            Ok(finish) => run.finishes.lock().extend(finish),
            Err(failure) => run.tally.fail(&path, &failure),
        }
    };
    names.for_each_concurrent(CONTAINERS_AT_ONCE, import).await;
    Ok(())
}
