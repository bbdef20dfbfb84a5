//! Fills the container that `tools/growth` has begun on a stopped node, far faster than PUTs would.
//!
//!     clone_rows DATA_FOLDER FIRST END
//!
//! Each new name gets the row of one of the real objects. The volumes' counts don't follow, so delete nothing after it.

use std::error::Error;

use apus_catalog::{
    Bytes, Catalog, Direction, Embedded, Folders, Intent, Limits, Outcome, Range, Transaction,
};
use futures_util::{StreamExt, stream};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS_PER_COMMIT: usize = 250;
const COMMITS_AT_ONCE: usize = 32;
const MODELS_MAX: usize = 500_000;
/// `o`, and the container's id.
const PREFIX_BYTES: usize = 17;
const OBJECT_BYTES: i64 = 16;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, first, end] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give a data folder, the first object's number, and one past the last".into());
    };
    let (first, end): (usize, usize) = (first.parse()?, end.parse()?);
    let folders = Folders { catalog: None, data: vec![folder.into()] };
    let catalog = Embedded::open_on(folders, Limits::default(), Intent::Existing)?;
    let models = catalog.scan(Range::prefix(b"o"), Direction::Forward, MODELS_MAX).await?;
    let prefix = models.first().and_then(|(key, _)| key.get(..PREFIX_BYTES)).ok_or("there is no object")?;
    let usage = Bytes::from([b"C", &prefix[1..]].concat());

    let transactions = (first..end).step_by(ROWS_PER_COMMIT).map(|start| {
        let mut transaction = Transaction::default();
        for number in start..end.min(start + ROWS_PER_COMMIT) {
            // As in scale.lua.
            let name = format!("{}-{:04x}{:04x}", number % 5, number * 40503 % 65536, number / 65536);
            transaction
                .put([prefix, name.as_bytes()].concat().into(), models[number % models.len()].1.clone());
        }
        let count = transaction.writes.len() as i64;
        transaction.add(usage.clone(), [count, count * OBJECT_BYTES, 0]);
        transaction
    });
    let mut outcomes = stream::iter(transactions).map(|it| catalog.commit(it)).buffered(COMMITS_AT_ONCE);
    while let Some(outcome) = outcomes.next().await {
        assert_eq!(outcome?, Outcome::Committed, "it has no check");
    }
    Ok(())
}
