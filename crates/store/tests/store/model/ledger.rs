//! What the clients sent and were told.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use apus_store::{Error, Object, Result, Timestamp};
use bytes::Bytes;
use md5::{Digest, Md5};
use tokio::time::Instant;

use super::history::{self, Moment, Step};
use super::reference::{Change, Fact, Item};

/// A container, and a name in it.
pub type Path = (&'static str, &'static str);

pub struct Ledger {
    opened: Instant,
    late_commit_max: Duration,
    moments: Cell<u64>,
    /// The bytes of each upload, and their ETag.
    uploads: RefCell<Vec<(Bytes, [u8; 16])>>,
    steps: RefCell<BTreeMap<Path, Vec<Step>>>,
    switches: RefCell<Vec<Switch>>,
    pub ruled: super::ruled::Outcomes,
    pub locked: super::locked::Versions,
    pub notified: super::notified::Changes,
}

/// A request that turns a container's versioning on or off.
struct Switch {
    container: &'static str,
    enabled: bool,
    began: Moment,
    /// With whether it surely happened.
    ended: Option<(Moment, bool)>,
}

/// What a request is taken to mean.
#[derive(Default)]
pub struct Meaning {
    pub facts: Vec<Fact>,
    pub changes: Vec<Change>,
    pub in_doubt: bool,
}

impl Meaning {
    pub fn fact(fact: Fact) -> Self {
        Self { facts: vec![fact], ..Self::default() }
    }

    pub fn done(facts: impl IntoIterator<Item = Fact>, change: Change) -> Self {
        Self { facts: facts.into_iter().collect(), changes: vec![change], in_doubt: false }
    }

    /// If `error` leaves the outcome open, one of `changes` may have happened while `premise` held.
    /// Any other error changes nothing.
    pub fn of_failure(error: &Error, premise: Option<Fact>, changes: impl Into<Vec<Change>>) -> Self {
        match error {
            Error::UnknownOutcome(_) => {
                Self { facts: premise.into_iter().collect(), changes: changes.into(), in_doubt: true }
            }
            _ => Self::default(),
        }
    }
}

impl Ledger {
    pub fn new(late_commit_max: Duration) -> Self {
        let (moments, uploads, steps, switches, ruled, locked, notified) = Default::default();
        Self {
            opened: Instant::now(),
            late_commit_max,
            moments,
            uploads,
            steps,
            switches,
            ruled,
            locked,
            notified,
        }
    }

    pub fn moment(&self) -> Moment {
        self.moments.update(|count| count + 1);
        (self.opened.elapsed(), self.moments.get())
    }

    pub fn end(&self, in_doubt: bool) -> Moment {
        let (time, count) = self.moment();
        (if in_doubt { time + self.late_commit_max } else { time }, count)
    }

    pub fn add_upload(&self, bytes: &Bytes, etag: [u8; 16]) -> usize {
        let mut uploads = self.uploads.borrow_mut();
        uploads.push((bytes.clone(), etag));
        uploads.len() - 1
    }

    pub fn add_plain_upload(&self, bytes: &Bytes) -> usize {
        self.add_upload(bytes, Md5::digest(bytes).into())
    }

    /// The bytes that were uploaded for `object`, whose size and ETag must fit them.
    pub fn bytes_of(&self, object: &Object) -> Bytes {
        let Some(upload) = Item::of(object).upload else { return Bytes::new() };
        let (bytes, etag) = self.uploads.borrow()[upload].clone();
        assert_eq!((object.size, object.etag.0), (bytes.len() as u64, etag), "upload {upload}");
        bytes
    }

    /// Ends a request. `now` is the latest second that any clock has shown.
    pub fn record(&self, path: Path, began: Moment, now: u64, meaning: Meaning) {
        let Meaning { facts, changes, in_doubt } = meaning;
        if facts.is_empty() && changes.is_empty() {
            return;
        }
        let step = Step { began, ended: self.end(in_doubt), facts, changes, certain: !in_doubt, now };
        tracing::info!("{path:?} {step:?}");
        self.steps.borrow_mut().entry(path).or_default().push(step);
    }

    /// The ids that the name's objects and delete markers are known to have had, the oldest first.
    pub fn ids(&self, path: Path) -> Vec<Timestamp> {
        let steps = self.steps.borrow();
        let changes = steps.get(&path).into_iter().flatten().flat_map(|step| &step.changes);
        changes
            .filter_map(|change| {
                if let Change::Write(item, _) | Change::Arrive(item) = change { item.id } else { None }
            })
            .collect()
    }

    pub async fn switching<T>(
        &self,
        container: &'static str,
        enabled: bool,
        request: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let index = self.switches.borrow().len();
        self.switches.borrow_mut().push(Switch { container, enabled, began: self.moment(), ended: None });
        let answer = request.await;
        self.switches.borrow_mut()[index].ended = Some((self.end(answer.is_err()), answer.is_ok()));
        answer
    }

    /// A write that began then and has just ended kept a version, or didn't, as its container said.
    pub fn check_versioning(&self, container: &str, began: Moment, kept: bool) {
        let switches = self.switches.borrow();
        let own = || switches.iter().filter(|switch| switch.container == container);
        let in_force = own().filter(|switch| switch.ended.is_some_and(|(end, sure)| sure && end < began));
        let superseded_before = in_force.map(|switch| switch.began).max().unwrap_or_default();
        let mut possible = own().filter(|switch| switch.ended.is_none_or(|(end, _)| end > superseded_before));
        assert!(
            possible.any(|switch| switch.enabled == kept),
            "a write to {container} kept a version: {kept}"
        );
    }

    pub fn check(&self) {
        for (path, steps) in self.steps.borrow().iter() {
            history::explain(steps).unwrap_or_else(|failure| panic!("for {path:?}, {failure}"));
        }
    }

    /// Every answer and its time. Two runs of one seed must agree on it.
    pub fn transcript(&self) -> String {
        format!("{:?}", self.steps.borrow())
    }
}
