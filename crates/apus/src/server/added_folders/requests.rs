//! A request is a file that names the new folder. The node writes its answer beside it, and then removes it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use super::notes::draft;
use crate::server::folders::refuse_if_in_use;
use crate::server::promptly::ask_each;

const REQUEST: &str = "add-disk";
const ANSWER: &str = "add-disk.answer";
const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What was done, or why it wasn't.
pub(super) type Answer = Result<String, String>;

/// Asks the node that runs on `data`, and gives what it says it did.
pub(crate) fn ask_to_add(new: &str, data: &[PathBuf]) -> Result<String> {
    let mut posted =
        Err(anyhow!("no node is running on these data folders; give the node's --data or --config"));
    for folder in ask_each(data, |folder| refuse_if_in_use(folder).is_err().then(|| folder.to_owned())) {
        match draft(&folder, new).and_then(|file| Ok(file.persist_noclobber(folder.join(REQUEST))?)) {
            Ok(_) => return await_answer(&folder),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("another disk is being added; wait, or remove {}", folder.join(REQUEST).display())
            }
            Err(error) => {
                posted = Err(error).with_context(|| format!("cannot write in {}", folder.display()))
            }
        }
    }
    posted
}

fn await_answer(folder: &Path) -> Result<String> {
    let (began, request) = (Instant::now(), folder.join(REQUEST));
    while request.exists() {
        if began.elapsed() > PATIENCE {
            let _ = fs::remove_file(&request);
            bail!("the node gave no answer, and may be of an earlier release; `apus status` shows its disks");
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    let answer = fs::read(folder.join(ANSWER)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let _ = fs::remove_file(folder.join(ANSWER));
    let answer: Answer = answer.context("the node left no answer; see its log, and `apus status`")?;
    answer.map_err(|refusal| anyhow!(refusal))
}

/// The folder that a request names, if there is one.
pub(super) fn find(folder: &Path) -> Option<PathBuf> {
    fs::read_to_string(folder.join(REQUEST)).ok().map(PathBuf::from)
}

pub(super) fn answer(folder: &Path, answer: &Answer) -> io::Result<()> {
    // An earlier answer that nobody fetched mustn't pass for this one.
    let _ = fs::remove_file(folder.join(ANSWER));
    let written = draft(folder, &serde_json::to_string(answer)?);
    let written = written.and_then(|file| Ok(file.persist(folder.join(ANSWER))?));
    fs::remove_file(folder.join(REQUEST)).and(written.map(drop))
}
