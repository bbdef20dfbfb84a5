//! Giving an object another name in its container, in one commit.

use apus_auth::Denial;
use apus_auth::rights::Operation;
use apus_store::{Attributes, Found, NullWrites, Object, TAG_PREFIX};

use crate::acl;

use crate::conditions::Asked;
use crate::error::{Error, Failure, Result};
use crate::permit::Permit;
use crate::put::{Test, bind_null_writes};
use crate::requester::Requester;
use crate::restrictions::quota;
use crate::service::Service;

impl Service {
    /// It takes the rights to `delete` the source, to read it, and to `write` the new name. `amend` may refuse the
    /// source, and otherwise gives the object's attributes.
    pub async fn rename<E: From<Error>>(
        &self,
        (requester, asked): (&Requester, Asked<'_>),
        (delete, write): (&Permit, &Permit),
        test: Test<'_>,
        amend: impl Fn(&Object) -> Result<Attributes, E>,
    ) -> Result<Object, E> {
        let from = delete.require(&[Operation::DeleteObject])?.name()?;
        let mut container = write.require(&[Operation::PutObject])?.container()?.clone();
        let source = delete.container()?;
        if (&source.account, &source.name, source.created)
            != (&container.account, &container.name, container.created)
        {
            return Err(Error::from(Denial::Forbidden).into());
        }
        // Only the commit knows whether it adds anything, so a quota that is used up doesn't refuse it here.
        if let Some(account) = &write.found.account {
            quota::bind(&account.properties, &mut container, requester.is_reseller_admin());
        }
        self.bind_archive(&mut container, write.ruled.as_deref()).await?;

        let is_agreed = delete.null_writes == write.null_writes;
        bind_null_writes(
            &mut container,
            if is_agreed { write.null_writes } else { NullWrites::ReplaceMarker },
        );
        let checked = |source: &Object| {
            // The right may come from the object's own ACL, so it is judged for the one that is renamed.
            let found = Found { object: Some(source.clone()), ..delete.found.clone() };
            self.may((requester, asked), Operation::GetObject, delete.place(), &found)
                .map_err(|denial| Failure::Own(Error::from(denial).into()))?;
            let mut attributes = amend(source).map_err(Failure::Own)?;
            self.carry_over(write, source, &mut attributes).map_err(|error| Failure::Own(error.into()))?;
            Ok(attributes)
        };
        let renamed = self.store().rename_object(&container, (from, write.name()?), test, checked).await;
        Ok(renamed.map_err(Failure::into_own)?.object)
    }

    /// Tags and an ACL come along with no grant, but not past a Deny, and the ACL gets no younger.
    fn carry_over(&self, write: &Permit, source: &Object, attributes: &mut Attributes) -> Result<()> {
        let system = &mut attributes.system;
        if system.iter().any(|(key, _)| key.starts_with(TAG_PREFIX)) {
            self.unless_barred(write.ruled.as_deref(), Operation::PutObjectTagging, &())?;
        }
        if system.get(acl::S3_ACL).is_some() {
            self.unless_barred(write.ruled.as_deref(), Operation::PutObjectAcl, &())?;
            let saved = acl::saved(system, acl::S3_ACL).unwrap_or(source.created);
            acl::note_saved(system, acl::S3_ACL, saved);
        }
        Ok(())
    }
}
