//! A multipart upload, whose completion races with an abort or with one more part.

use apus_store::{Attributes, Condition, Error, Part, PartChoice, Result, Upload};
use bytes::Bytes;
use futures_util::future::{join, join_all};
use md5::{Digest, Md5};

use super::client::{Call, Client};
use super::ledger::Meaning;
use super::reference::Change;
use crate::fixture::{name, stage_part};

impl Client<'_> {
    pub async fn put_in_parts(&self, call: &Call) -> Result<()> {
        let (session, name) = (&call.session, name(call.path.1));
        let upload =
            &session.ask(session.store.begin_upload(&call.container, &name, Attributes::default())).await?;
        let first = join_all((1..=self.draw(1..=3) as u16).map(|number| self.put_part(call, upload, number)));
        let mut parts = match first.await.into_iter().collect::<Result<Vec<_>>>() {
            // Deleting the container aborts its uploads.
            Err(Error::NoSuchUpload) => return Err(Error::NoSuchContainer),
            parts => parts?,
        };
        if self.happens(0.3) {
            parts[0] = self.put_part(call, upload, 1).await.map_err(|error| match error {
                Error::NoSuchUpload => Error::NoSuchContainer,
                error => error,
            })?;
        }
        if parts.len() > 1 && self.happens(0.3) {
            parts.remove(self.draw(..parts.len()));
        }
        if self.happens(0.3) {
            self.pause(4 * self.site.plan.think_max).await;
        }

        let rival = self.pick(&[Rival::None, Rival::None, Rival::Abort, Rival::Part]);
        let race = async {
            self.pause(12 * self.site.plan.delay_max).await;
            let other = self.session().await;
            match rival {
                Rival::None => false,
                Rival::Abort => other.ask(other.store.abort_upload(upload)).await.is_ok(),
                Rival::Part => self.put_part(call, upload, self.draw(1..=4) as u16).await.is_ok(),
            }
        };
        match (join(self.complete(call, upload, &parts), race).await, rival) {
            ((Ok(()), true), Rival::Abort) => panic!("an upload was both completed and aborted"),
            ((Err(Error::NoSuchUpload), _), Rival::Abort)
            | ((Err(Error::NoSuchPart { .. }), _), Rival::Part) => Ok(()),
            ((Err(Error::NoSuchUpload), _), _) => Err(Error::NoSuchContainer),
            ((completed, _), _) => completed,
        }
    }

    async fn put_part(&self, call: &Call, upload: &Upload, number: u16) -> Result<(Part, Bytes)> {
        let (session, bytes) = (self.session().await, self.some_bytes());
        let staged =
            session.ask(stage_part(&session.store, (&call.container, upload), bytes.clone())).await?;
        Ok((session.ask(session.store.put_part(upload, number, staged, Bytes::new())).await?, bytes))
    }

    async fn complete(&self, call: &Call, upload: &Upload, parts: &[(Part, Bytes)]) -> Result<()> {
        let whole: Vec<u8> = parts.iter().map(|(_, bytes)| &bytes[..]).collect::<Vec<_>>().concat();
        let etags: String = parts.iter().map(|(_, bytes)| hex::encode(Md5::digest(bytes))).collect();
        let (attributes, item) =
            self.attributes(call, self.ledger.add_upload(&whole.into(), Md5::digest(etags).into()), 0);
        let choices: Vec<_> =
            parts.iter().map(|(part, _)| PartChoice { number: part.number, etag: part.etag }).collect();

        let (session, name) = (self.session().await, name(call.path.1));
        let (chosen, began) = ((upload.id, &choices[..]), self.ledger.moment());
        let finish = |_: &Upload, _: &[Part]| Ok(attributes.clone());
        let complete =
            session.store.complete_upload(&call.container, &name, chosen, Condition::default(), finish);
        let answer = session.ask(complete).await;
        let meaning = match &answer {
            Ok(object) => Meaning::done([], self.written(call, began, item, object)),
            Err(error) => Meaning::of_failure(error, None, Change::writes_of(item, call.null_writes())),
        };
        self.record(call.path, began, meaning);
        answer.map(drop)
    }
}

#[derive(Clone, Copy)]
enum Rival {
    None,
    Abort,
    Part,
}
