//! Bulk delete: the body lists percent-encoded `container/object` and `container`, one a line.

use apus_gateway::Body;
use apus_store::AccountName;
use futures_util::{FutureExt, StreamExt, stream};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use percent_encoding::percent_decode;
use tokio::io::{AsyncBufReadExt, AsyncReadExt};
use tokio_util::io::StreamReader;

use super::{CONCURRENCY, Report};
use crate::call::Call;
use crate::header::Headers;
use crate::path::{self, Target};
use crate::refusal::{Refusal, Result};
use crate::{container, limits, object};

/// The longest names with every byte encoded, their slashes, and a line ending.
const MAX_LINE_BYTES: usize = 3 * (limits::CONTAINER_NAME + limits::OBJECT_NAME + 2) + 2;

/// How a number of deletions went.
pub struct Tally {
    pub report: Report,
    deleted: usize,
    not_found: usize,
}

pub async fn run(call: &Call, account: &AccountName, body: Result<Body>) -> Report {
    let mut tally = Tally::default();
    if let Err(refusal) = tally.delete_listed(call, account, body).await {
        tally.report.fail(&refusal);
    }
    tally.finish()
}

impl Default for Tally {
    fn default() -> Self {
        Self { report: Report::new("delete", StatusCode::OK), deleted: 0, not_found: 0 }
    }
}

impl Tally {
    pub fn count(&mut self, name: impl AsRef<[u8]>, outcome: Result<()>) {
        match outcome {
            Ok(()) => self.deleted += 1,
            Err(refusal) if refusal.status() == StatusCode::NOT_FOUND => self.not_found += 1,
            Err(refusal) => self.report.fail_item(name, &refusal),
        }
    }

    pub fn finish(mut self) -> Report {
        for (name, count) in [("Number Deleted", self.deleted), ("Number Not Found", self.not_found)] {
            self.report.fields.push((name.into(), count.into()));
        }
        self.report
    }

    async fn delete_listed(&mut self, call: &Call, account: &AccountName, body: Result<Body>) -> Result<()> {
        let names = read_names(call, body?).await?;
        if names.is_empty() {
            return Err(Refusal::bad_request("Invalid bulk delete."));
        }
        let (objects, containers): (Vec<_>, Vec<_>) = names
            .into_iter()
            .partition(|name| name.split(|&byte| byte == b'/').filter(|piece| !piece.is_empty()).count() > 1);
        for names in [objects, containers] {
            // No deletion is dropped half way, so the report counts every one that happened.
            for batch in names.chunks(limits::BULK_FAILURES) {
                let deletions: Vec<_> =
                    batch.iter().map(|name| delete_one(call, account, name).boxed()).collect();
                let outcomes: Vec<_> = stream::iter(deletions).buffered(CONCURRENCY).collect().await;
                for (name, outcome) in batch.iter().zip(outcomes) {
                    self.count(name, outcome);
                }
                if self.report.errors.len() >= limits::BULK_FAILURES {
                    return Err(Refusal::bad_request("Max delete failures exceeded"));
                }
            }
        }
        Ok(())
    }
}

async fn delete_one(call: &Call, account: &AccountName, name: &[u8]) -> Result<()> {
    match Target::within(account.clone(), path::as_name(name)?.trim_start_matches('/'))? {
        Target::Object(path) => object::delete(call, &path, None).await.map(drop),
        Target::Container(path) => container::delete(call, &path).await,
        Target::Account(_) => Err(StatusCode::BAD_REQUEST.into()),
    }
}

/// The whole list is read first, so that one that is refused deletes nothing.
async fn read_names(call: &Call, body: Body) -> Result<Vec<Vec<u8>>> {
    if call.headers.text(CONTENT_TYPE).is_some_and(|kind| !kind.is_empty() && !kind.starts_with("text/plain"))
    {
        return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, "Send the list as text/plain."));
    }
    let (mut reader, mut line, mut names) = (StreamReader::new(body), Vec::new(), Vec::new());
    for number in 0.. {
        line.clear();
        // A stranger can delete nothing, so the rest of its list would only take memory.
        let is_hopeless = call.context.identity().is_none() && names.len() == limits::BULK_FAILURES;
        if is_hopeless
            || (&mut reader).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0
        {
            break;
        }
        if line.len() > MAX_LINE_BYTES {
            return Err(Refusal::bad_request("Invalid File Name"));
        }
        let text =
            line.strip_prefix("\u{feff}".as_bytes()).filter(|_| number == 0).unwrap_or(&line).trim_ascii();
        if !text.is_empty() {
            names.push(percent_decode(text).collect());
        }
        // Blank lines are bounded too, though a list may have a few for each name.
        if names.len() > limits::BULK_DELETES || number > 4 * limits::BULK_DELETES {
            let message = format!("Maximum Bulk Deletes: {} per request", limits::BULK_DELETES);
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
    }
    Ok(names)
}
