//! Whose rights a delivery has: those that its rule's creator has at that moment.

use std::net::IpAddr;
use std::sync::Arc;

use apus_auth::Identity;
use apus_store::Error::{Invalid, Unavailable};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::path::ContainerPath;
use crate::requester::{Caller, Origin, Protocol, Requester, Scope};
use crate::service::Service;

/// It is stored as JSON, with the way that the rule's request came, for policies that ask.
#[derive(Serialize, Deserialize)]
struct Creator {
    who: Who,
    client: Option<IpAddr>,
    is_secure: bool,
}

#[derive(Serialize, Deserialize)]
enum Who {
    /// A user or an access key of this store, and the id that tells its user from a later namesake.
    Member {
        name: String,
        user: Option<String>,
    },
    Keystone(Ec2User),
}

/// A user of Keystone's, and the EC2 credential by which Keystone tells its present roles.
#[derive(Serialize, Deserialize)]
pub(super) struct Ec2User {
    access_key: String,
    id: String,
}

impl Service {
    /// For a caller who is none of this store's users, and signed with `access_key`. One whom nobody can be asked about
    /// later is refused, since it would keep its rights for good.
    pub(super) async fn ec2_user(&self, identity: &Identity, access_key: Option<&str>) -> Result<Ec2User> {
        if let Some((principal, access_key)) = identity.keystone.as_ref().zip(access_key) {
            let user = Ec2User { access_key: access_key.into(), id: principal.user.id.clone() };
            if self.present_identity(&user).await?.as_deref() == Some(identity) {
                return Ok(user);
            }
        }
        let refusal = "This goes on with the caller's rights, which can't be looked up again. Sign as one of this \
                       store's users, or with an EC2 credential whose secret Keystone shows to this store.";
        Err(Invalid(refusal).into())
    }

    /// `None` if the credential is gone, or its user is disabled or has no role left.
    pub(super) async fn present_identity(&self, user: &Ec2User) -> Result<Option<Arc<Identity>>> {
        let Some(keystone) = self.auth().keystone() else { return Ok(None) };
        let found = Box::pin(keystone.ec2_credential(&user.access_key)).await;
        let found = found.map_err(|cause| Unavailable(cause.to_string()))?.map(|(_, identity)| identity);
        Ok(found.filter(|it| it.keystone.as_ref().is_some_and(|principal| principal.user.id == user.id)))
    }

    pub(super) async fn describe_creator(
        &self,
        requester: &Requester,
        access_key: Option<&str>,
    ) -> Result<String> {
        let delegation = requester.delegation.as_deref();
        let identity = requester.identity().filter(|_| delegation.is_none_or(|it| it.session.is_none()));
        let identity = identity.ok_or(Invalid(
            "A rule works with its creator's rights for as long as it lasts, so set it with a user's or an access \
             key's credentials, and not with temporary ones.",
        ))?;
        let name = delegation.and_then(|it| it.key.as_ref()).map_or(&identity.name, |key| &key.id);
        let member = self.auth().member(name, requester.arrival_seconds);
        let who = match member.filter(|_| identity.keystone.is_none()) {
            Some(member) if requester.shown_identity() == Some(&*member.shown) => {
                Who::Member { name: name.clone(), user: requester.user_id() }
            }
            None if delegation.is_none() => Who::Keystone(self.ec2_user(identity, access_key).await?),
            _ => {
                return Err(
                    Invalid("Set the rule as one user alone, whose rights can be looked up later.").into()
                );
            }
        };
        let creator = Creator { who, client: requester.client, is_secure: requester.is_secure };
        Ok(serde_json::to_string(&creator).expect("a creator holds only text"))
    }

    /// `None` if the user or key that made the rule is gone.
    pub async fn as_creator(&self, described: &str) -> Result<Option<Requester>> {
        let Ok(Creator { who, client, is_secure }) = serde_json::from_str(described) else { return Ok(None) };
        let origin = Origin { client, is_secure, ..self.own_origin(Protocol::S3) };
        let requester = |identity| self.requester(Caller::Known(identity), origin);
        Ok(match who {
            Who::Keystone(user) => self.present_identity(&user).await?.map(requester),
            Who::Member { name, user } => {
                let member = self.auth().member(&name, origin.arrival_seconds);
                member.map(|it| requester(it.shown.clone())).filter(|it| it.user_id() == user)
            }
        })
    }

    /// Container sync reads as the holder of a key to the container does.
    pub fn as_container_sync(&self, path: ContainerPath) -> Requester {
        let mut requester = self.requester(Caller::Anonymous, self.own_origin(Protocol::Swift));
        requester.signed = Some(Scope::Container(path));
        requester
    }

    fn own_origin(&self, protocol: Protocol) -> Origin<'static> {
        let arrival_seconds = self.now().seconds();
        Origin { protocol, referrer: None, client: None, is_secure: true, arrival_seconds, request: None }
    }
}
