//! Renaming: a copy, and the deletion of its source, in one commit.

use apus_catalog::Level;

use super::{Condition, NewObject, Published, Staged, Target, Test};
use crate::rows::{self, ClearRow, keys};
use crate::{Attributes, Container, Error, Kind, Object, ObjectName, Result, Store};

impl Store {
    /// Makes the current object of `from` that of `to`, if `test` accepts what is there. `amend` may refuse the
    /// object, and otherwise gives its attributes; it runs again if another writer comes first.
    #[doc(hidden)]
    pub async fn rename_object<E: From<Error>>(
        &self,
        container: &Container,
        (from, to): (&ObjectName, &ObjectName),
        test: Option<Test<'_>>,
        mut amend: impl FnMut(&Object) -> Result<Attributes, E>,
    ) -> Result<Published, E> {
        if from == to {
            return Err(Error::Invalid("an object can't be renamed to its own name").into());
        }
        if container.archive().is_some() {
            return Err(Error::Invalid("a container with an archive has no renaming; copy and delete").into());
        }
        self.context().require_level(Level::TWO).await?;
        let mut source = Target::read(self, container, from).await?;
        loop {
            let object = source.present().ok_or(Error::NoSuchObject)?;
            let new = NewObject { kind: object.kind.clone(), attributes: amend(object)?, created: None };
            match self.stage_renamed(&source.container, from, object).await {
                Ok(staged) => {
                    match self
                        .publish(&source.container, to, staged, new, Condition { test, seen: None })
                        .await
                    {
                        Err(Error::Invalid(Staged::SOURCE_GONE)) => {}
                        published => return Ok(published?),
                    }
                }
                Err(error) if self.is_as_read(object).await? => return Err(error.into()),
                Err(_) => {}
            }
            source.attempts.count_conflict()?;
            source.refresh().await?;
        }
    }

    async fn stage_renamed(
        &self,
        container: &Container,
        from: &ObjectName,
        object: &Object,
    ) -> Result<Staged> {
        // A name that the encrypting pass has left behind mustn't get bytes in clear.
        let must_encrypt = object.seal.is_none()
            && self.keyring().is_on()
            && rows::get::<ClearRow>(self.catalog(), keys::clear()).await?.is_some_and(|row| row.is_wanted);
        // However small a multipart object is, only its own parts keep its ETag.
        let has_parts = matches!(object.kind, Kind::Multipart(_));
        if must_encrypt && has_parts {
            return Err(Error::Unavailable(
                "this object is about to be encrypted; rename it after that".into(),
            ));
        }
        let mut staged = if has_parts || (self.is_worth_sharing(object) && !must_encrypt) {
            self.stage_reference(container, object).await?
        } else {
            self.stage_duplicate(container, object).await?
        };
        staged.vacated = Some(Box::new((from.clone(), object.clone())));
        Ok(staged)
    }
}
