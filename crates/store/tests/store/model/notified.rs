//! A container with a webhook, whose outbox clients take from each other. Each change must be told if it was
//! acknowledged and not if it was refused, under a number that grows in the order of the changes.

use std::cell::RefCell;
use std::collections::BTreeMap;

use apus_store::feed::{Actor, Event, Settlement};
use apus_store::{Condition, Container, ContainerName, Error, Found, Metadata, NewObject, Result};
use bytes::Bytes;

use super::client::Client;
use super::history::Moment;
use super::site::Session;
use crate::fixture::{account, name};
use crate::outbox::{SUBSCRIPTION, webhook};

const CONTAINER: &str = "notified";
const NAME: &str = "a";

#[derive(Default)]
pub struct Changes {
    /// Each is made by an actor whose name is its index here.
    tried: RefCell<Vec<Tried>>,
    /// By their keys in the outbox, so that a repeat counts once.
    told: RefCell<BTreeMap<Bytes, Event>>,
}

#[derive(Debug)]
struct Tried {
    began: Moment,
    ended: Moment,
    /// `None` if that is in doubt.
    has_happened: Option<bool>,
}

impl Client<'_> {
    pub async fn make_notified_container(&self) {
        if self.site.plan.has_webhook {
            let (store, name) = (self.session().await.store, ContainerName::new(CONTAINER).unwrap());
            store.create_container(&account(), &name, Metadata::default()).await.unwrap();
            store.set_subscription((&account(), &name), SUBSCRIPTION, Some(&webhook())).await.unwrap();
        }
    }

    pub async fn notified_request(&self) -> Result<()> {
        let session = self.session().await;
        if self.happens(0.3) {
            return match session.ask(self.deliver(&session, 1 + self.draw(..3))).await {
                // Another client has taken the turn.
                Err(Error::Unavailable(_)) => Ok(()),
                outcome => outcome,
            };
        }
        let mut container = self.notified(&session).await?.container.expect("nobody deletes it");
        let (tried, began) = (&self.ledger.notified.tried, self.ledger.moment());
        let index = tried.borrow().len();
        tried.borrow_mut().push(Tried { began, ended: began, has_happened: None });
        container.set_actor(Actor { user: index.to_string(), ..Actor::default() });
        let answer = session.ask(self.change_notified(&session, &container)).await;
        let is_in_doubt = matches!(answer, Err(Error::UnknownOutcome(_)));
        let has_happened = (!is_in_doubt).then_some(answer.is_ok());
        tried.borrow_mut()[index] = Tried { began, ended: self.ledger.end(is_in_doubt), has_happened };
        if matches!(answer, Err(Error::NoSuchObject)) { Ok(()) } else { answer }
    }

    async fn change_notified(&self, Session { store, .. }: &Session, container: &Container) -> Result<()> {
        if self.happens(0.4) {
            let deleted = store.delete_object(container, &name(NAME), Condition::default()).await?;
            return deleted.removed.map(drop).ok_or(Error::NoSuchObject);
        }
        let staged = store.stage_bytes(container, self.some_bytes()).await?;
        store
            .publish(container, &name(NAME), staged, NewObject::default(), Condition::default())
            .await
            .map(drop)
    }

    async fn deliver(&self, Session { store, .. }: &Session, count: usize) -> Result<()> {
        let state = store.outbox(SUBSCRIPTION).await?.expect("nobody removes it");
        let Some(mut outbox) = store.take_outbox(state).await? else { return Ok(()) };
        let mut delivered = Vec::new();
        for queued in outbox.read(&[], count).await? {
            delivered.push(queued.key.clone());
            self.ledger.notified.told.borrow_mut().insert(queued.key, queued.event);
        }
        self.pause(self.site.plan.think_max).await;
        outbox.settle(Settlement { delivered, ..Settlement::default() }).await
    }

    pub async fn judge_and_remove_notified_container(&self) -> Result<()> {
        if !self.site.plan.has_webhook {
            return Ok(());
        }
        let (session, Changes { tried, told }) = (self.session().await, &self.ledger.notified);
        self.deliver(&session, 1000).await?;
        let (store, found) = (&session.store, self.notified(&session).await?);
        assert_eq!(store.outbox(SUBSCRIPTION).await?.unwrap().backlog, 0);
        let (tried, mut told) = (tried.take(), Vec::from_iter(told.take().into_values()));
        assert_eq!(store.health().await.targets[0].delivered, told.len() as u64, "the count is exact");

        let notice = |event: &Event| event.notice.clone().unwrap();
        told.sort_by_key(|event| notice(event).sequence);
        assert!(told.is_sorted_by(|one, next| notice(one).sequence < notice(next).sequence), "{told:#?}");
        let order =
            Vec::from_iter(told.iter().map(|event| notice(event).actor.user.parse::<usize>().unwrap()));
        for (index, change) in tried.iter().enumerate() {
            let count = order.iter().filter(|it| **it == index).count();
            assert!(
                count <= 1 && change.has_happened.is_none_or(|it| it == (count == 1)),
                "{change:?}: {told:#?}"
            );
        }
        for (place, &earlier) in order.iter().enumerate() {
            assert!(
                order[place..].iter().all(|&later| tried[later].ended >= tried[earlier].began),
                "{told:#?}"
            );
        }
        let last = told.last().filter(|event| !event.kind.is_removal()).map(|event| event.created);
        assert_eq!(
            last,
            found.object.as_ref().map(|object| object.created),
            "the last event tells the state"
        );

        let container = found.container.unwrap();
        if found.object.is_some() {
            store.delete_object(&container, &name(NAME), Condition::default()).await?;
        }
        store.delete_container(&container).await?;
        store.take_outbox(store.outbox(SUBSCRIPTION).await?.unwrap()).await?.unwrap().remove().await?;
        self.site.hosts.iter().for_each(|host| host.node.borrow().clock.jump(5000));
        store.accept_clock().await?;
        store.sweep_traces().await
    }

    async fn notified(&self, session: &Session) -> Result<Found> {
        session
            .ask(session.store.lookup(&account(), Some(&ContainerName::new(CONTAINER)?), Some(&name(NAME))))
            .await
    }
}
