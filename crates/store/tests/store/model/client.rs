//! A client, which sends one request after another and writes down what each answer means.

use std::cell::RefCell;
use std::ops::RangeBounds;
use std::time::Duration;

use apus_store::{
    Attributes, Container, ContainerName, Error, NullWrites, Object, Result, Rules, Timestamp, VersionId,
    Versioning,
};
use fastrand::Rng;
use tokio::time::sleep;

use super::history::Moment;
use super::ledger::{Ledger, Meaning, Path};
use super::plan::{GRACE, Request, Trouble};
use super::reference::{Fact, Item};
use super::site::{Session, Site};
use super::{PATHS, PLAIN, VERSIONED};
use crate::fixture::{account, name};

pub struct Client<'a> {
    pub site: &'a Site,
    pub ledger: &'a Ledger,
    random: RefCell<Rng>,
}

/// A request after its lookup.
pub struct Call {
    pub session: Session,
    pub path: Path,
    pub container: Container,
    pub seen: Option<Object>,
}

impl Call {
    pub fn null_writes(&self) -> NullWrites {
        self.container.rules().map(|rules| rules.null_writes).unwrap_or_default()
    }
}

impl<'a> Client<'a> {
    pub fn new(site: &'a Site, ledger: &'a Ledger, random: Rng) -> Self {
        Self { site, ledger, random: random.into() }
    }

    pub fn draw(&self, range: impl RangeBounds<usize>) -> usize {
        self.random.borrow_mut().usize(range)
    }

    pub fn happens(&self, share: f64) -> bool {
        self.random.borrow_mut().f64() < share
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.draw(..choices.len())]
    }

    pub async fn pause(&self, longest: Duration) {
        sleep(Duration::from_millis(self.draw(..=longest.as_millis() as usize) as u64)).await;
    }

    pub async fn session(&self) -> Session {
        self.site.session(self.draw(..self.site.hosts.len())).await
    }

    pub fn record(&self, path: Path, began: Moment, meaning: Meaning) {
        self.ledger.record(path, began, self.site.latest_second(), meaning);
    }

    pub async fn work(&self) {
        let plan = &self.site.plan;
        for _ in 0..plan.requests_each {
            if self.happens(0.6) {
                self.pause(plan.think_max).await;
            }
            let request = self.pick(&plan.requests);
            if let Err(error) = Box::pin(self.send(request)).await {
                tracing::info!(?request, %error);
                assert!(self.is_excused(&error), "{request:?} failed with {error:?}");
            }
        }
    }

    fn is_excused(&self, error: &Error) -> bool {
        let plan = &self.site.plan;
        match error {
            Error::NoSuchContainer => plan.requests.contains(&Request::RemakeContainer),
            // A multipart object in clear isn't renamed while the store is being encrypted.
            Error::Unavailable(cause) if cause.contains("about to be encrypted") => {
                plan.encrypts_after.is_some()
            }
            Error::Unavailable(_) | Error::UnknownOutcome(_) => !plan.is_calm(),
            Error::Full => plan.has(&[Trouble::FullDisk]),
            Error::Damaged { .. } => plan.may_lose_bytes() || plan.has(&[Trouble::GarbledReads]),
            _ => false,
        }
    }

    async fn send(&self, request: Request) -> Result<()> {
        let paths = match request {
            Request::RuledPut => return self.ruled_put().await,
            Request::RuledDelete => return self.ruled_delete().await,
            Request::Locked => return self.locked_request().await,
            Request::Notified => return self.notified_request().await,
            Request::RemakeContainer => &PATHS[..2],
            Request::Arrive => &PATHS[2..],
            Request::GetVersion | Request::ListVersions | Request::DeleteVersion | Request::Restore => {
                &PATHS[2..]
            }
            _ => &PATHS,
        };
        let call = self.look_up(self.pick(paths)).await;
        if matches!(call, Err(Error::NoSuchContainer)) {
            return self.make_container(PLAIN, false).await;
        }
        let call = &call?;
        match request {
            Request::Put | Request::ConditionalPut | Request::SlowPut => self.put(call, request).await,
            Request::AbandonedPut => self.abandon_put(call).await,
            Request::Copy => self.copy(call).await,
            Request::Rename => self.rename(call).await,
            Request::Multipart => self.put_in_parts(call).await,
            Request::Edit => self.edit(call).await,
            Request::Delete => self.delete(call).await,
            Request::Get | Request::SlowGet => self.get(call, request).await,
            Request::List => self.list(call).await,
            Request::GetVersion => self.get_version(call).await,
            Request::ListVersions => self.list_versions(call).await.map(drop),
            Request::DeleteVersion => self.delete_version(call).await,
            Request::Restore => self.restore(call).await,
            Request::Arrive => self.arrive(call).await,
            Request::SwitchVersioning => self.make_container(VERSIONED, self.happens(0.6)).await,
            Request::RemakeContainer => self.delete_container(call).await,
            Request::RuledPut | Request::RuledDelete | Request::Locked | Request::Notified => {
                unreachable!("these have no path of the ledger's")
            }
        }
    }

    pub async fn look_up(&self, path: Path) -> Result<Call> {
        let session = self.session().await;
        let (account, container, name) = (account(), ContainerName::new(path.0)?, name(path.1));
        let began = self.ledger.moment();
        let found = session.ask(session.store.lookup(&account, Some(&container), Some(&name))).await?;
        self.record(path, began, Meaning::fact(Fact::Current(found.object.as_ref().map(Item::of))));
        let mut container = found.container.ok_or(Error::NoSuchContainer)?;
        if path.0 == VERSIONED && self.happens(0.6) {
            let null_writes = self.pick(&[NullWrites::Replace, NullWrites::ReplaceMarker]);
            container.bind(Rules { null_writes, ..Rules::default() });
        }
        Ok(Call { session, path, container, seen: found.object })
    }

    pub async fn make_container(&self, container: &'static str, versioned: bool) -> Result<()> {
        let session = self.session().await;
        let (account, name) = (account(), ContainerName::new(container)?);
        let put = session.store.put_container(&account, &name, None, |_, versioning| {
            *versioning = if versioned { Versioning::Enabled } else { Versioning::Off };
            Ok(())
        });
        self.ledger.switching(container, versioned, session.ask(put)).await.map(drop)
    }

    async fn delete_container(&self, call: &Call) -> Result<()> {
        let began = self.ledger.moment();
        match call.session.ask(call.session.store.delete_container(&call.container)).await {
            Err(Error::ContainerNotEmpty) => return Ok(()),
            outcome => outcome?,
        }
        for &path in PATHS.iter().filter(|path| path.0 == call.path.0) {
            self.record(path, began, Meaning::fact(Fact::Current(None)));
        }
        self.make_container(call.path.0, false).await
    }

    /// Attributes by which the object is told from every other, and the model's item for them.
    pub fn attributes(&self, call: &Call, upload: usize, edit: usize) -> (Attributes, Item) {
        let lifetime = self.draw(..2 * GRACE.as_secs() as usize) as u64;
        let expires = call.session.store.now().seconds() + lifetime;
        let expires = Some(expires).filter(|_| self.happens(self.site.plan.expiring_share));
        let user = [("upload", upload.to_string()), ("edit", edit.to_string())].into_iter().collect();
        let item = Item { upload: Some(upload), edit, expires, ..Item::default() };
        (Attributes { user, expires, ..Attributes::default() }, item)
    }

    /// Mostly a recent id of the name, which may be gone by now.
    pub fn some_id(&self, path: Path) -> Timestamp {
        let ids = self.ledger.ids(path);
        ids.iter().rev().nth(self.pick(&[0, 0, 0, 1, 1, 2, 3])).or(ids.first()).copied().unwrap_or_default()
    }

    pub fn some_version(&self, path: Path) -> VersionId {
        if self.happens(0.2) { VersionId::Null } else { VersionId::At(self.some_id(path)) }
    }
}
