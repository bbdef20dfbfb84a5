//! Versions and delete markers from another store, with ids before, among and after the name's own.

use apus_store::{Attributes, Condition, Error, KeptId, NewObject, Result, Timestamp};

use super::client::{Call, Client};
use super::ledger::Meaning;
use super::reference::{Change, Item};
use crate::fixture::name;

impl Client<'_> {
    pub async fn arrive(&self, call: &Call) -> Result<()> {
        let (store, name, bytes) = (&call.session.store, name(call.path.1), self.some_bytes());
        let near = self.pick(&[self.some_id(call.path), store.now()]);
        let id = Timestamp::from_ticks((near.ticks() + self.draw(..7) as u64).max(4) - 3);
        let (mut attributes, item) = match self.happens(0.3) {
            true => (Attributes::default(), Item::default()),
            false => self.attributes(call, self.ledger.add_plain_upload(&bytes), 0),
        };
        KeptId::new(id, None)?.request(&mut attributes);
        let change = Change::Arrive(Item { versioned: true, id: Some(id), ..item });

        let began = self.ledger.moment();
        let answer = if item.upload.is_some() {
            let staged = call.session.ask(store.stage_bytes(&call.container, bytes)).await?;
            let new = NewObject { attributes, ..NewObject::default() };
            let publish = store.publish(&call.container, &name, staged, new, Condition::default());
            call.session.ask(publish).await.map(|published| published.object)
        } else {
            call.session.ask(store.keep_marker(&call.container, &name, attributes)).await
        };
        let meaning = match &answer {
            // Another upload has the same id and bytes.
            Ok(object) if Item::of(object).upload != item.upload => return Ok(()),
            Ok(object) => {
                assert_eq!(object.created, id);
                Meaning::done([], change)
            }
            Err(Error::Invalid(KeptId::TAKEN | KeptId::NEEDS_VERSIONING)) => return Ok(()),
            Err(error) => Meaning::of_failure(error, None, [change]),
        };
        self.record(call.path, began, meaning);
        answer.map(drop)
    }
}
