//! Whose rights a delivery has: those that its rule's creator has at that moment.

use std::net::IpAddr;
use std::sync::Arc;

use apus_auth::Identity;
use apus_store::Error::Invalid;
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
    Member { name: String, user: Option<String> },
    /// Keystone or middleware vouched for it, and can't be asked again without its token.
    Vouched(Identity),
}

impl Service {
    pub(super) fn describe_creator(&self, requester: &Requester) -> Result<String> {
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
            None if delegation.is_none() => Who::Vouched(identity.clone()),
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
    pub fn as_creator(&self, described: &str) -> Option<Requester> {
        let Creator { who, client, is_secure } = serde_json::from_str(described).ok()?;
        let origin = Origin { client, is_secure, ..self.own_origin(Protocol::S3) };
        match who {
            Who::Vouched(identity) => Some(self.requester(Caller::Known(Arc::new(identity)), origin)),
            Who::Member { name, user } => {
                let member = self.auth().member(&name, origin.arrival_seconds)?;
                Some(self.requester(Caller::Known(member.shown.clone()), origin))
                    .filter(|it| it.user_id() == user)
            }
        }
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
