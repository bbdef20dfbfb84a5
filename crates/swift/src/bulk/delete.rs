//! Bulk delete: the body lists percent-encoded `container/object` and `container`, one a line.

use apus_gateway::Body;
use apus_service::memory::{self, FREE_BYTES, Loan};
use apus_store::AccountName;
use futures_util::{FutureExt, StreamExt, stream};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use percent_encoding::percent_decode;
use tokio::io::{AsyncBufReadExt, AsyncReadExt};
use tokio_util::io::StreamReader;

use crate::call::Call;
use crate::header::Headers;
use crate::path::{self, Target};
use crate::refusal::{Refusal, Result};
use crate::report::{Report, Tally};
use crate::{container, limits, object};

/// The longest names with every byte encoded, their slashes, and a line ending.
const MAX_LINE_BYTES: usize = 3 * (limits::CONTAINER_NAME + limits::OBJECT_NAME + 2) + 2;
/// What a name takes in memory beyond its text.
const NAME_OVERHEAD_BYTES: usize = 64;

pub async fn run(call: &Call, account: &AccountName, body: Result<Body>) -> Report {
    let mut tally = Tally::default();
    if let Err(refusal) = delete_listed(call, account, body, &mut tally).await {
        tally.report.fail(&refusal);
    }
    tally.finish()
}

async fn delete_listed(
    call: &Call,
    account: &AccountName,
    body: Result<Body>,
    tally: &mut Tally,
) -> Result<()> {
    let (names, _loan) = read_names(call, body?).await?;
    if names.is_empty() {
        return Err(Refusal::bad_request("Invalid bulk delete."));
    }
    let is_object =
        |name: &Vec<u8>| name.split(|&byte| byte == b'/').filter(|piece| !piece.is_empty()).count() > 1;
    let (objects, containers): (Vec<_>, Vec<_>) = names.into_iter().partition(is_object);
    let (width, _loan) = memory::batch_width();
    for names in [objects, containers] {
        // No deletion is dropped half way, so the report counts every one that happened.
        for batch in names.chunks(limits::BULK_FAILURES) {
            let deletions =
                stream::iter(0..batch.len()).map(|index| delete_one(call, account, &batch[index]).boxed());
            let mut outcomes = deletions.buffered(width).enumerate();
            while let Some((index, outcome)) = outcomes.next().await {
                tally.count(&batch[index], outcome);
            }
            if tally.report.errors.len() >= limits::BULK_FAILURES {
                return Err(Refusal::bad_request("Max delete failures exceeded"));
            }
        }
    }
    Ok(())
}

async fn delete_one(call: &Call, account: &AccountName, name: &[u8]) -> Result<()> {
    match Target::within(account.clone(), path::as_name(name)?.trim_start_matches('/'))? {
        Target::Object(path) => object::delete(call, &path, None).await.map(drop),
        Target::Container(path) => container::delete(call, &path).await,
        Target::Account(_) => Err(StatusCode::BAD_REQUEST.into()),
    }
}

/// The whole list is read first, so that one that is refused deletes nothing.
async fn read_names(call: &Call, body: Body) -> Result<(Vec<Vec<u8>>, Loan)> {
    if call.headers.text(CONTENT_TYPE).is_some_and(|kind| !kind.is_empty() && !kind.starts_with("text/plain"))
    {
        return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, "Send the list as text/plain."));
    }
    // A stranger can delete nothing. A short list gets Swift's refusal of each name, and a long one isn't read.
    let check_stranger = |bytes: u64| match call.requester.identity() {
        None if bytes > FREE_BYTES as u64 => Err(Refusal::from(StatusCode::UNAUTHORIZED)),
        _ => Ok(()),
    };
    check_stranger(body.remaining().unwrap_or(0))?;
    let (mut reader, mut line, mut names) = (StreamReader::new(body), Vec::new(), Vec::new());
    let (mut loan, mut held_bytes) = (Loan::default(), 0);
    for number in 0.. {
        line.clear();
        if (&mut reader).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
            break;
        }
        if line.len() > MAX_LINE_BYTES {
            return Err(Refusal::bad_request("Invalid File Name"));
        }
        let text =
            line.strip_prefix("\u{feff}".as_bytes()).filter(|_| number == 0).unwrap_or(&line).trim_ascii();
        if !text.is_empty() {
            held_bytes += text.len() + NAME_OVERHEAD_BYTES;
            check_stranger(held_bytes as u64)?;
            loan.cover(held_bytes.next_power_of_two()).await?;
            names.push(Vec::from(std::borrow::Cow::from(percent_decode(text))));
        }
        // Blank lines are bounded too, though a list may have a few for each name.
        if names.len() > limits::BULK_DELETES || number > 4 * limits::BULK_DELETES {
            let message = format!("Maximum Bulk Deletes: {} per request", limits::BULK_DELETES);
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
    }
    Ok((names, loan))
}
