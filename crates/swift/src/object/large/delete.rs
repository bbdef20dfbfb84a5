//! Deleting a static large object together with its segments.

use std::collections::HashSet;

use apus_gateway::Response;
use apus_gateway::resolve::{Manifest, Segment};
use apus_service::memory::{self, Loan};
use apus_service::{Opened, Operation, View};
use apus_store::Kind;
use futures_util::{FutureExt, StreamExt, stream};
use http::StatusCode;

use crate::call::Call;
use crate::format::Format;
use crate::listing::is_static;
use crate::object::{removal, versions};
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};
use crate::report::{Report, Tally};
use crate::{limits, reply};

/// How many manifests, nested ones included, one request deletes.
const MANIFESTS_MAX: usize = 10_000;

struct Deletion<'a> {
    call: &'a Call,
    tally: Tally,
    /// The first refusal other than a segment's absence.
    refusal: Option<Refusal>,
}

pub async fn delete(call: &Call, path: &ObjectPath) -> Result<Response> {
    if call.query.is_true("async") {
        // Deletions share flushes, so they are quick enough to be done before the answer.
        let deletion = Deletion::run(call, path, true).await;
        return deletion.refusal.map_or_else(|| Ok(reply::status(StatusCode::NO_CONTENT)), Err);
    }
    let format = Format::accepted(&call.headers).unwrap_or(Format::Text);
    let (call, path) = (call.clone(), path.clone());
    let work = async move { Deletion::run(&call, &path, false).await.tally.finish() };
    Ok(Report::respond(StatusCode::OK, format, work).await)
}

impl<'a> Deletion<'a> {
    async fn run(call: &'a Call, path: &ObjectPath, is_all_or_error: bool) -> Self {
        let mut deletion = Self { call, tally: Tally::default(), refusal: None };
        let (at, manifest) = match top_manifest(call, path).await {
            Ok(found) => found,
            Err(refusal) => {
                deletion.refusal = Some(refusal.clone());
                deletion.unreadable(path, refusal);
                return deletion;
            }
        };
        let nested = deletion.delete_segments(at, manifest).await;
        // While the manifests stay, the request can be repeated.
        if deletion.refusal.is_some() && (is_all_or_error || deletion.tally.report.status.is_server_error()) {
            return deletion;
        }
        deletion.delete_each(&nested).await;
        let outcome = removal::delete_addressed(call, path).await;
        deletion.count(path, outcome.map(drop));
        deletion
    }

    /// Deletes every segment that is no manifest, at any depth, and returns those that are.
    async fn delete_segments(&mut self, path: ObjectPath, top: Opened) -> Vec<ObjectPath> {
        let mut seen = HashSet::from([path.clone()]);
        let (mut waiting, mut emptied) = (vec![(path, Some(top))], Vec::new());
        while let Some((path, object)) = waiting.pop() {
            if seen.len() > MANIFESTS_MAX || self.tally.report.errors.len() >= limits::BULK_FAILURES {
                let refusal =
                    Refusal::bad_request("Too many nested manifests or failures; delete the rest apart.");
                self.tally.report.fail(&refusal);
                self.refusal.get_or_insert(refusal);
                break;
            }
            let is_nested = object.is_none();
            let loading = async {
                let (call, as_stored) = (self.call, View { follows_links: false, joins_segments: false });
                let opened = match object {
                    Some(opened) => opened,
                    None => {
                        let mut permit = call.admit(Operation::GetObject, path.place()).await?;
                        call.service().open(&call.requester, &mut permit, as_stored).await?
                    }
                };
                match opened.object.kind {
                    Kind::Manifest(_) => Ok(call.service().manifest(&opened).await?),
                    Kind::Multipart(_) | Kind::Symlink(_) => Ok((Manifest::default(), Loan::default())),
                    _ => Err(not_a_manifest()),
                }
            };
            let (manifest, _loan) = match loading.await {
                Ok(loaded) => loaded,
                Err(refusal) => {
                    self.unreadable(&path, refusal);
                    continue;
                }
            };
            let mut plain = Vec::new();
            for segment in manifest.segments {
                let Segment::Object(it) = segment else { continue };
                let segment =
                    ObjectPath { account: path.account.clone(), container: it.container, object: it.object };
                if !it.is_manifest {
                    plain.push(segment);
                } else if seen.insert(segment.clone()) {
                    waiting.push((segment, None));
                }
            }
            self.delete_each(&plain).await;
            emptied.extend(is_nested.then_some(path));
        }
        emptied
    }

    async fn delete_each(&mut self, paths: &[ObjectPath]) {
        let (call, (width, _loan)) = (self.call, memory::batch_width());
        let deletions =
            stream::iter(0..paths.len()).map(|index| removal::delete(call, &paths[index], None).boxed());
        let mut outcomes = deletions.buffered(width).enumerate();
        while let Some((index, outcome)) = outcomes.next().await {
            self.count(&paths[index], outcome.map(drop));
        }
    }

    fn count(&mut self, path: &ObjectPath, outcome: Result<()>) {
        if let Some(refusal) =
            outcome.as_ref().err().filter(|refusal| refusal.status() != StatusCode::NOT_FOUND)
        {
            self.refusal.get_or_insert_with(|| refusal.clone());
        }
        self.tally.count(format!("/{}/{}", path.container, path.object), outcome);
    }

    fn unreadable(&mut self, path: &ObjectPath, refusal: Refusal) {
        let reason =
            refusal.message().filter(|_| refusal.status() == StatusCode::BAD_REQUEST).map(String::from);
        self.count(path, Err(refusal));
        if let Some((reason, (_, error))) = reason.zip(self.tally.report.errors.last_mut()) {
            *error = reason;
        }
    }
}

/// The manifest that the request is about, and where it lies once any links are followed.
async fn top_manifest(call: &Call, path: &ObjectPath) -> Result<(ObjectPath, Opened)> {
    let version = versions::requested(call)?;
    let mut permit = call.admit_version(Operation::GetObject, path.place(), version).await?;
    // No segment goes unless the manifest may go after it.
    call.admit_version(Operation::DeleteObject, path.place(), version).await?;
    versions::check_present(&permit, version)?;
    let view = View { follows_links: true, joins_segments: false };
    let opened = call.service().open(&call.requester, &mut permit, view).await?;
    let at = opened.link.as_ref().map_or(path, |link| &link.target).clone();
    if is_static(&opened.object) { Ok((at, opened)) } else { Err(not_a_manifest()) }
}

fn not_a_manifest() -> Refusal {
    Refusal::bad_request("Not an SLO manifest")
}
