//! Walking a bucket's two listings side by side, and taking the steps for each key.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use apus_client::s3::{At, keep_version};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::bucket::{Bucket, has_opaque_etag, head};
use super::copy::Order;
use super::listing::Listing;
use super::parts::{PART_BYTES_MAX, count_of_parts};
use super::plan::{NULL, Row, Step, plan};
use crate::remote::{Failure, Headers, Result, if_found, insistently};
use crate::time::Time;

#[derive(Clone, Copy)]
pub struct Sides {
    pub source_has_versions: bool,
    pub source_lists_versions: bool,
    pub destination_has_versions: bool,
    pub destination_exists: bool,
}

struct Key {
    bucket: Arc<Bucket>,
    sides: Sides,
    name: String,
}

/// Each key takes one of the `workers`.
pub async fn copy(bucket: &Arc<Bucket>, sides: Sides, workers: &Arc<Semaphore>) {
    let mut there = Listing::new(&bucket.source, &bucket.name, sides.source_lists_versions);
    let mut here =
        Listing::new(&bucket.destination, &bucket.name, true).emptied_if(!sides.destination_exists);
    let (mut jobs, mut strays) = (JoinSet::new(), 0);
    loop {
        let (name, [wanted, present]) = match there.next_beside(&mut here).await {
            Ok(Some(next)) => next,
            Ok(None) => break,
            Err(failure) => {
                bucket.fail("", format!("its listing broke off, since {failure}"));
                break;
            }
        };
        if wanted.first().is_some_and(|newest| newest.is_exact && !newest.is_latest) {
            bucket.note(&name, "its newest version becomes the current one, which at the source it isn't");
        }
        let mut steps = plan(wanted, &present, bucket.options.deletes);
        if !bucket.options.deletes {
            strays += steps.extract_if(.., |step| matches!(step, Step::Remove(_))).count();
        }
        let (worker, key) =
            (workers.clone().acquire_owned().await, Key { bucket: bucket.clone(), sides, name });
        while jobs.try_join_next().is_some() {}
        jobs.spawn(async move {
            for step in steps {
                key.take(&step).await.unwrap_or_else(|failure| key.fail(&step, &failure));
            }
            drop(worker);
        });
    }
    jobs.join_all().await;
    if strays > 0 {
        bucket.note("", format!("only the destination has {strays} of its versions; --delete removes them"));
    }
}

impl Key {
    async fn take(&self, step: &Step) -> Result<()> {
        match step {
            Step::Remove(old) => self.remove(old).await,
            Step::Copy { row, time, old } => self.copy(row, *time, old.as_ref()).await,
            Step::CopyIfOther { row, time, old } => {
                match has_opaque_etag(&head(&self.bucket.source, self.there(row), &[]).await?) {
                    true => self.compare(row, old).await,
                    false => self.copy(row, *time, Some(old)).await,
                }
            }
            Step::Compare { row, old } => self.compare(row, old).await,
            Step::Overtaken => {
                Err(Failure::Other("the destination has a later write, and is left as it is".into()))
            }
        }
    }

    fn fail(&self, step: &Step, failure: &Failure) {
        match step {
            Step::Remove(row) | Step::Copy { row, .. } | Step::Compare { row, .. } if row.id != NULL => {
                self.bucket.fail(&self.name, format!("version {:?}: {failure}", row.id));
            }
            _ => self.bucket.fail(&self.name, failure),
        }
    }

    fn there<'a>(&'a self, row: &'a Row) -> At<'a> {
        self.bucket.at(&self.name, self.sides.source_has_versions.then_some(&row.id))
    }

    fn here<'a>(&'a self, id: &'a str) -> At<'a> {
        self.bucket.at(&self.name, Some(id))
    }

    async fn copy(&self, row: &Row, time: Time, old: Option<&Row>) -> Result<()> {
        let Bucket { destination, options, tally, .. } = &*self.bucket;
        let (id, mut headers) = (row.kept_id(), Headers::default());
        if id.is_none() {
            self.bucket.note_once("its versions' ids are too short to keep, so they get new ones".into());
        }
        let size = if options.is_dry {
            row.size
        } else if row.is_marker {
            keep_version(&mut headers, time, id);
            insistently(|| destination.delete(self.bucket.at(&self.name, None), headers.clone())).await?;
            0
        } else {
            let is_large = row.size > PART_BYTES_MAX || count_of_parts(&row.etag).is_some();
            let order = Order {
                key: &self.name,
                version: self.there(row).version,
                time,
                id,
                is_large,
                more: headers,
            };
            let Some(size) = self.bucket.copy(&order).await? else {
                tally.miss(&self.bucket.path_of(&self.name));
                return Ok(());
            };
            size
        };
        tally.copied.fetch_add(1, Relaxed);
        tally.bytes.fetch_add(size, Relaxed);
        if options.is_dry {
            return Ok(());
        }
        // Where there are versions, the null version that was replaced has stayed under its time.
        if let Some(old) =
            old.filter(|old| self.sides.destination_has_versions && (old.is_kept || options.deletes))
        {
            let id = old.time.to_string();
            insistently(|| destination.delete(self.here(&id), Headers::default())).await?;
        }
        if options.verifies && !row.is_marker {
            let written = id.map_or_else(|| time.to_string(), String::from);
            self.bucket.verify([self.there(row), self.here(&written)]).await?;
        }
        Ok(())
    }

    async fn compare(&self, row: &Row, old: &Row) -> Result<()> {
        let Bucket { source, destination, options, tally, .. } = &*self.bucket;
        let (places, mut is_changed) = ([self.there(row), self.here(&old.id)], false);
        if !row.is_marker && !options.is_quick {
            let (found, present) =
                tokio::join!(head(source, places[0], &[]), head(destination, places[1], &[]));
            let Some(found) = if_found(found)? else {
                tally.miss(&self.bucket.path_of(&self.name));
                return Ok(());
            };
            let heads = [&found, &present?];
            is_changed = self.bucket.match_metadata((places, old.time), heads).await?;
            is_changed |= self.bucket.match_extras(places, Some(heads)).await?;
        }
        if is_changed { &tally.updated } else { &tally.unchanged }.fetch_add(1, Relaxed);
        if options.verifies && !row.is_marker { self.bucket.verify(places).await } else { Ok(()) }
    }

    /// The source is asked by name first, since a listing can leave things out.
    async fn remove(&self, old: &Row) -> Result<()> {
        let Bucket { source, destination, options, tally, .. } = &*self.bucket;
        if !self.sides.source_lists_versions && old.is_kept && old.id != NULL {
            return Err(Failure::Other(
                "the source can't list its versions now, so it is left as it is".into(),
            ));
        }
        if self.sides.source_has_versions || old.id == NULL {
            match head(source, self.there(old), &[]).await {
                Err(failure) if failure.status() == Some(404) => {}
                // It isn't in the form of the source's ids.
                Err(failure) if failure.status() == Some(400) && old.id == old.time.to_string() => {}
                Err(failure) if failure.status() != Some(405) => return Err(failure),
                _ => {
                    let mismatch =
                        "the source has it, and doesn't list it, so it is left as it is; run this again";
                    return Err(Failure::Other(mismatch.into()));
                }
            }
        }
        if !options.is_dry {
            insistently(|| destination.delete(self.here(&old.id), Headers::default())).await?;
        }
        tally.deleted.fetch_add(1, Relaxed);
        Ok(())
    }
}
