//! A container that is bound to an archive and a quota. Its writes span two containers, so they are judged by
//! what is left in both at the end, and not name by name.

use std::cell::RefCell;
use std::collections::BTreeMap;

use apus_store::{
    Archive, Attributes, Condition, Container, ContainerName, Entry, Error, NewObject, Object, ObjectName,
    PartChoice, Query, Quota, QuotaScope, Result, Rules,
};
use bytes::Bytes;

use super::client::Client;
use super::plan::CHUNK_BYTES;
use super::site::Session;
use crate::fixture::{account, name};

const CONTAINERS: [&str; 2] = ["ruled", "archive"];
const QUOTA_BYTES: u64 = 4 * CHUNK_BYTES as u64;

/// What the clients were told. `None` stands for an unknown outcome.
#[derive(Default)]
pub struct Outcomes {
    /// Each write's bytes, and whether it happened.
    writes: RefCell<Vec<(Bytes, Option<bool>)>>,
    /// Whether each delete removed an object.
    deletes: RefCell<Vec<Option<bool>>>,
}

impl Client<'_> {
    pub async fn make_ruled_containers(&self) {
        for container in CONTAINERS {
            self.make_container(container, false).await.unwrap();
        }
    }

    pub async fn ruled_put(&self) -> Result<()> {
        let (session, bytes, name) =
            (self.session().await, self.some_bytes(), name(self.pick(&["a", "a", "b"])));
        let ([container, _], store) = (self.ruled_containers(&session).await?, &session.store);
        let number = self.ledger.ruled.writes.borrow().len();
        self.ledger.ruled.writes.borrow_mut().push((bytes.clone(), Some(false)));
        let attributes = Attributes {
            user: [("write", number.to_string())].into_iter().collect(),
            ..Attributes::default()
        };
        let condition = if self.happens(0.2) { Condition::absent() } else { Condition::default() };

        let answer = if self.happens(0.2) {
            let upload = session.ask(store.begin_upload(&container, &name, Attributes::default())).await?;
            let staged = session.ask(crate::fixture::stage_part(store, (&container, &upload), bytes)).await?;
            let part = match session.ask(store.put_part(&upload, 1, staged, Bytes::new())).await {
                Err(Error::Invalid(Quota::EXCEEDED)) => return Ok(()),
                part => part?,
            };
            let (choice, finish) =
                ([PartChoice { number: 1, etag: part.etag }], |_: &_, _: &_| Ok(attributes.clone()));
            let completed = session
                .ask(store.complete_upload(&container, &name, (upload.id, &choice), condition, finish))
                .await
                .map(drop);
            // Or its part would use up the quota.
            if completed.is_err() {
                let _ = session.ask(store.abort_upload(&upload)).await;
            }
            completed
        } else {
            let staged = session.ask(store.stage_bytes(&container, bytes)).await?;
            let new = NewObject { attributes, ..NewObject::default() };
            session.ask(store.publish(&container, &name, staged, new, condition)).await.map(drop)
        };
        self.ledger.ruled.writes.borrow_mut()[number].1 = happened(&answer, true);
        if !matches!(answer, Err(Error::ConditionFailed | Error::Invalid(Quota::EXCEEDED))) {
            answer?;
        }
        // A delete that brings a larger object back is held to no quota.
        let usage = session.ask(store.container_usage(&container)).await?;
        if usage.bytes > QUOTA_BYTES && self.site.plan.keeps_history {
            // Parts were held to no quota at level 1, and an upgrade begins to count them.
            assert!(self.site.plan.upgrade_after.is_some(), "{usage:?} is past the quota");
            let all = Query { limit: usize::MAX, ..Query::default() };
            let listed = session.ask(store.list_objects(&container, &all)).await?;
            let size =
                |entry: &Entry<Object>| if let Entry::Item { item, .. } = entry { item.size } else { 0 };
            assert!(listed.iter().map(size).sum::<u64>() <= QUOTA_BYTES, "{listed:?} are past the quota");
        }
        Ok(())
    }

    pub async fn ruled_delete(&self) -> Result<()> {
        let (session, name) = (self.session().await, name(self.pick(&["a", "a", "b"])));
        let [container, _] = self.ruled_containers(&session).await?;
        let answer = session.ask(session.store.delete_object(&container, &name, Condition::default())).await;
        let has_removed = answer.as_ref().is_ok_and(|deleted| deleted.removed.is_some());
        self.ledger.ruled.deletes.borrow_mut().push(happened(&answer, has_removed));
        answer.map(drop)
    }

    /// Every write that happened is kept exactly once, but for those that deletes took off a stack.
    pub async fn judge_and_remove_ruled_containers(&self) -> Result<()> {
        let (session, mut kept) = (self.session().await, BTreeMap::new());
        for mut container in self.ruled_containers(&session).await? {
            container.bind(Rules::default());
            for entry in session
                .store
                .list_objects(&container, &Query { limit: usize::MAX, ..Query::default() })
                .await?
            {
                let Entry::Item { name, item } = entry else { panic!("a flat listing has a folder") };
                if let Some(number) =
                    item.attributes.user.text("write").map(|text| text.parse::<usize>().unwrap())
                {
                    self.check_bytes(&session, &item, number).await;
                    assert_eq!(
                        kept.insert(number, name.clone()),
                        None,
                        "write {number} is also kept as {name}"
                    );
                }
                session
                    .store
                    .delete_object(&container, &ObjectName::new(&name)?, Condition::default())
                    .await?;
            }
            session.store.delete_container(&container).await?;
        }

        let (writes, deletes) = (self.ledger.ruled.writes.borrow(), self.ledger.ruled.deletes.borrow());
        let unkept = |outcome| {
            (0..writes.len())
                .filter(|number| writes[*number].1 == outcome && !kept.contains_key(number))
                .count()
        };
        let removals =
            |outcome| deletes.iter().filter(|it| **it == outcome && !self.site.plan.keeps_history).count();
        assert!(
            kept.keys().all(|number| writes[*number].1 != Some(false)),
            "a refused write is among {kept:?}"
        );
        assert!(
            unkept(Some(true)) <= removals(Some(true)) + removals(None),
            "acknowledged writes are not among {kept:?}"
        );
        assert!(
            unkept(Some(true)) + unkept(None) >= removals(Some(true)),
            "a delete removed none of {kept:?}"
        );
        Ok(())
    }

    async fn check_bytes(&self, session: &Session, object: &Object, number: usize) {
        match async { session.store.read(object, 0..object.size).await?.into_bytes().await }.await {
            Err(Error::Damaged { .. } | Error::Unavailable(_)) if self.site.plan.may_lose_bytes() => {}
            bytes => assert!(
                bytes.unwrap() == self.ledger.ruled.writes.borrow()[number].0,
                "write {number} has other bytes"
            ),
        }
    }

    /// The container, bound to its rules, and its archive.
    async fn ruled_containers(&self, session: &Session) -> Result<[Container; 2]> {
        let find = async |name| {
            let found =
                session.ask(session.store.lookup(&account(), Some(&ContainerName::new(name)?), None)).await?;
            Ok::<_, Error>(found.container.expect("nobody deletes it"))
        };
        let (mut container, location) = (find(CONTAINERS[0]).await?, find(CONTAINERS[1]).await?);
        let archive =
            Some(Archive { location: Some(location.clone()), keeps_history: self.site.plan.keeps_history });
        let quotas = vec![Quota { scope: QuotaScope::Container, objects: None, bytes: Some(QUOTA_BYTES) }];
        container.bind(Rules { archive, quotas, ..Rules::default() });
        Ok([container, location])
    }
}

fn happened<T>(answer: &Result<T>, if_done: bool) -> Option<bool> {
    (!matches!(answer, Err(Error::UnknownOutcome(_)))).then_some(answer.is_ok() && if_done)
}
