//! The container that objects are sent from.

use std::io;
use std::ops::Range;

use apus_client::Content;
use apus_service::{ContainerPath, Opened, Operation, Permit, Place, Requester, Service};
use apus_store::feed::SubscriptionId;
use apus_store::{Container, Found, ObjectName, Store, VersionId};
use futures_util::{StreamExt, TryStreamExt};

use crate::outcome::{Failure, Result};

pub(crate) struct Source {
    pub store: Store,
    pub service: Service,
    pub path: ContainerPath,
    pub id: SubscriptionId,
}

impl Source {
    /// The name as it is now, in a container that still has the subscription.
    pub async fn find(&self, name: &ObjectName) -> Result<Found> {
        let found = self.service.find(self.place(name)).await?;
        if container_in(&found)?.subscriptions()?.get(self.id).is_none() {
            return Err(Failure::Retry("the subscription has ended".into()));
        }
        match self.service.auth().is_suspended(&self.path.account) {
            true => Err(Failure::Retry("the account is suspended".into())),
            false => Ok(found),
        }
    }

    pub async fn admit_reading(
        &self,
        requester: &Requester,
        (name, version): (&ObjectName, Option<VersionId>),
        found: Found,
    ) -> Result<Permit> {
        let permit = self.service.authorize(
            (requester, &()),
            Operation::GetObject,
            (self.place(name), version),
            found,
        );
        permit.await.map_err(|error| match error {
            apus_service::Error::Denied(_) => unreadable(),
            error => error.into(),
        })
    }

    pub async fn content(&self, opened: &Opened, range: Range<u64>) -> Result<Content<'static>> {
        let (length, chunks) = (range.end - range.start, self.service.read(opened, range).await?);
        Ok(Content::Stream(length, chunks.into_stream().map_err(io::Error::other).boxed()))
    }

    pub fn place<'a>(&'a self, name: &'a ObjectName) -> Place<'a> {
        Place { object: Some(name), ..self.path.place() }
    }
}

pub(crate) fn container_in(found: &Found) -> Result<&Container> {
    found.container.as_ref().ok_or_else(|| Failure::Retry("the container or its account was deleted".into()))
}

pub(crate) fn unreadable() -> Failure {
    Failure::Final("whoever set the rule may not read the object, its tags or its lock".into())
}
