//! What an import has done, and what it couldn't.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressFinish};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

use crate::plan::Step;

/// Beyond this many lines, a list is only counted.
const LISTED_MAX: usize = 100_000;
const FRAME: Duration = Duration::from_millis(250);
/// How often progress is a line of its own, where there is no terminal.
const FRAMES_PER_LINE: u64 = 40;

/// Counts are of objects and versions, but for `containers` and `bytes`.
#[derive(Default)]
pub struct Tally {
    pub containers: AtomicU64,
    pub copied: AtomicU64,
    pub bytes: AtomicU64,
    pub updated: AtomicU64,
    pub deleted: AtomicU64,
    pub unchanged: AtomicU64,
    pub verified: AtomicU64,
    gone: Mutex<List>,
    failures: Mutex<List>,
    notes: Mutex<List>,
    /// The notes that are made once for a bucket, with its path.
    pub(crate) said: Mutex<BTreeSet<(String, String)>>,
}

#[derive(Default)]
struct List {
    lines: Vec<String>,
    count: usize,
}

impl List {
    fn add(&mut self, path: &str, what: impl fmt::Display) {
        self.count += 1;
        if self.lines.len() < LISTED_MAX {
            // A name may hold a line break or a terminal's escape.
            let name = percent_decode_str(path).decode_utf8_lossy();
            self.lines.push(format!("{}: {what}", name.escape_debug()));
        }
    }

    fn write(&mut self, title: &str, text: &mut String) {
        if self.count > 0 {
            self.lines.sort();
            *text += &format!("\n{title} ({}):\n  {}\n", self.count, self.lines.join("\n  "));
        }
    }
}

pub struct Summary {
    pub text: String,
    pub is_complete: bool,
}

impl Tally {
    pub fn fail(&self, path: &str, failure: &dyn fmt::Display) {
        self.failures.lock().add(path, failure);
    }

    pub(crate) fn has_failures(&self) -> bool {
        self.failures.lock().count > 0
    }

    /// For what was carried, though not quite as it was.
    pub fn note(&self, path: &str, what: impl fmt::Display) {
        self.notes.lock().add(path, what);
    }

    /// For what was listed, but had expired or was deleted by the time of reading.
    pub fn miss(&self, path: &str) {
        self.gone.lock().add(path, "listed, and then not found");
    }

    /// Counts a step that a dry run doesn't take.
    pub(crate) fn foresee(&self, step: &Step) {
        let (counter, bytes) = match step {
            Step::Copy(row) => (&self.copied, row.bytes),
            Step::Refresh { row, old } if row.fingerprint != old.fingerprint => (&self.copied, row.bytes),
            Step::Refresh { .. } | Step::Restore(_) => (&self.updated, 0),
            Step::Remove(_) => (&self.deleted, 0),
        };
        counter.fetch_add(1, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }

    /// Never ends.
    pub async fn show_progress(&self) {
        let (bar, start) = (ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear), Instant::now());
        for frame in 1_u64.. {
            tokio::time::sleep(FRAME).await;
            let rate = ByteSize((self.bytes.load(Relaxed) as f64 / start.elapsed().as_secs_f64()) as u64);
            let line = format!("{}, {} failed; {rate}/s", self.counts(), self.failures.lock().count);
            if !bar.is_hidden() {
                bar.set_message(line);
            } else if frame % FRAMES_PER_LINE == 0 {
                eprintln!("{line}");
            }
        }
    }

    pub fn summary(&self, is_dry: bool) -> Summary {
        let mut text = format!(
            "{}Objects: {}, {} gone from the source. Containers: {} changed.\n",
            if is_dry { "A dry run: nothing was written, and this is what would be.\n" } else { "" },
            self.counts(),
            self.gone.lock().count,
            self.containers.load(Relaxed),
        );
        if let verified @ 1.. = self.verified.load(Relaxed) {
            text += &format!("{verified} were read on both sides, and found equal.\n");
        }
        self.gone.lock().write("Gone from the source, which expiry or a deletion should explain", &mut text);
        self.notes.lock().write("Carried with a difference", &mut text);
        let mut failures = self.failures.lock();
        failures.write("Not carried", &mut text);
        Summary { text, is_complete: failures.count == 0 }
    }

    fn counts(&self) -> String {
        let [copied, updated, deleted, unchanged] =
            [&self.copied, &self.updated, &self.deleted, &self.unchanged].map(|count| count.load(Relaxed));
        let bytes = ByteSize(self.bytes.load(Relaxed));
        format!("{copied} copied ({bytes}), {updated} updated, {deleted} deleted, {unchanged} unchanged")
    }
}
