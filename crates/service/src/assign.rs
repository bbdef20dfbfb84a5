//! Who owns an object of S3's, and whom its ACL lets in.

use apus_auth::Denial;
use apus_auth::rights::{Grantee, Operation, Permission, S3Acl, Standing};
use apus_store::{Attributes, Container, Object, TAG_PREFIX};

use crate::acl;
use crate::conditions::Asked;
use crate::error::{Error, Result};
use crate::guards::{self, Ownership};
use crate::permit::Permit;
use crate::put::Destination;
use crate::requester::Requester;
use crate::service::Service;

impl Service {
    /// Gives a new object its owner, and the ACL that was asked for. What the account's owners may do is written
    /// in no ACL, so that it ends when they cease to be its owners.
    pub async fn assign(
        &self,
        (destination, asked): (&Destination, Asked<'_>),
        wanted: Option<S3Acl>,
        attributes: &mut Attributes,
    ) -> Result<()> {
        let Destination { container, standing, writer, ruled, line, .. } = destination;
        if ruled.is_some() && attributes.system.iter().any(|(key, _)| key.starts_with(TAG_PREFIX)) {
            self.unless_barred(ruled.as_deref(), Operation::PutObjectTagging, asked)?;
        }
        let (owner, bucket_owner) = (destination.owner(), acl::bucket_owner(container));
        let grants = wanted.as_ref().map_or(&[][..], |acl| &acl.0);
        let is = |grantee: &Grantee, name: &str| matches!(grantee, Grantee::User(id) if id == name);
        let is_shared = grants.iter().any(|(_, to)| !is(to, owner) && !is(to, bucket_owner));
        let is_handed_over =
            grants.iter().any(|(given, to)| *given == Permission::FullControl && is(to, bucket_owner));
        match Ownership::of(&container.properties.system) {
            Some(Ownership::BucketOwnerEnforced) => {
                let is_withheld = wanted.is_some() && *standing == Standing::Grantee && !is_handed_over;
                return if is_shared || is_withheld { Err(Error::AclsDisabled) } else { Ok(()) };
            }
            Some(Ownership::BucketOwnerPreferred) if is_handed_over && !is_shared => return Ok(()),
            _ => {}
        }
        let mut stored = wanted.filter(|acl| acl.reaches_beyond(owner));
        if let Some(stored) = &stored {
            if *standing == Standing::Guest {
                return Err(Denial::Forbidden.into());
            }
            check_block(container, stored)?;
            if is_shared {
                self.also(ruled.as_deref(), Operation::PutObjectAcl, asked)?;
            }
            line.iter().for_each(|line| line.add("granted", granted(stored)));
        }
        if let Some(writer) = writer {
            attributes.system.set(acl::S3_OWNER, writer.to_string());
            if *standing == Standing::Grantee {
                stored.get_or_insert_with(|| S3Acl::private(owner));
            }
        }
        if let Some(stored) = stored {
            attributes.system.set(acl::S3_ACL, stored.encode());
            // The object's own time won't do: it is later for an upload in parts, and for one back from an archive.
            acl::note_saved(&mut attributes.system, acl::S3_ACL, self.now());
            if stored.is_public() {
                Box::pin(self.store().take_public_name(container)).await?;
            }
        }
        Ok(())
    }

    pub async fn set_object_acl(
        &self,
        (requester, asked): (&Requester, Asked<'_>),
        permit: &Permit,
        wanted: &S3Acl,
    ) -> Result<Object> {
        let container = permit.require(&[Operation::PutObjectAcl])?.container()?;
        if !guards::has_acls(container) {
            return Err(Error::AclsDisabled);
        }
        check_block(container, wanted)?;
        if wanted.is_public() {
            self.store().take_public_name(container).await?;
        }
        permit.line.iter().for_each(|line| line.add("granted", granted(wanted)));
        let change = |old: &Object| {
            let mut attributes = old.attributes.clone();
            attributes.system.set(acl::S3_ACL, wanted.encode());
            acl::note_saved(&mut attributes.system, acl::S3_ACL, self.now());
            attributes
        };
        self.update_object((requester, asked), permit, None, change).await
    }
}

fn check_block(container: &Container, wanted: &S3Acl) -> Result<()> {
    let is_blocked =
        guards::public_block(&container.properties.system).is_some_and(|block| block.refuses_acls);
    if is_blocked && wanted.admits_strangers() { Err(Error::PublicBlocked) } else { Ok(()) }
}

fn granted(acl: &S3Acl) -> serde_json::Value {
    serde_json::json!({ acl::S3_ACL: String::from_utf8_lossy(&acl.encode()) })
}
