//! What an ACL grants to others than its owner.

use std::collections::BTreeSet;

use apus_client::s3::{At, Client, Node};

use super::bucket::{Bucket, Kind};
use crate::remote::{Headers, Result, insistently};

const OWNING: &str = "FULL_CONTROL";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    permission: String,
    /// `ID`, `URI` or `EmailAddress`.
    way: String,
    grantee: String,
}

pub type Grants = BTreeSet<Grant>;

impl Grant {
    fn to_owner(owner: &str) -> Self {
        Self { permission: OWNING.into(), way: "ID".into(), grantee: owner.into() }
    }

    fn read(grant: &Node) -> Option<Self> {
        let ways = &grant.first("Grantee")?.children;
        let way = ways.iter().find(|way| matches!(&*way.name, "ID" | "URI" | "EmailAddress"))?;
        Some(Self {
            permission: grant.text_of("Permission")?.into(),
            way: way.name.clone(),
            grantee: way.text.clone(),
        })
    }

    fn write(&self) -> Node {
        let grantee = Node::holding("Grantee", [Node::leaf(&self.way, &self.grantee)]);
        Node::holding("Grant", [grantee, Node::leaf("Permission", &self.permission)])
    }
}

pub fn owner_in(document: &Node) -> &str {
    document.first("Owner").and_then(|owner| owner.text_of("ID")).unwrap_or_default()
}

async fn read(side: &Client, at: At<'_>) -> Result<(String, Grants)> {
    let document = insistently(|| side.get_document(at, &[("acl", "")])).await?;
    let listed = document.named("AccessControlList").flat_map(|list| list.named("Grant"));
    let mut grants = Grants::from_iter(listed.filter_map(Grant::read));
    grants.remove(&Grant::to_owner(owner_in(&document)));
    Ok((owner_in(&document).into(), grants))
}

impl Bucket {
    /// Those of the source's that mean something at the destination.
    pub(super) async fn grants(&self, at: At<'_>) -> Result<Grants> {
        let mut grants = if self.has_acls { read(&self.source, at).await?.1 } else { Grants::new() };
        grants.retain(|Grant { permission, way, grantee }| {
            let is_known = way == "URI" || self.kind == Kind::Apus;
            if !is_known {
                self.note(
                    at.key,
                    format!("{grantee:?} is no user here, so its grant of {permission} is left out"),
                );
            }
            is_known
        });
        Ok(grants)
    }

    /// Asks for them in the headers of a new object.
    pub(super) fn request_grants(&self, mut grants: Grants, headers: &mut Headers) {
        if !grants.is_empty() {
            grants.insert(Grant::to_owner(&self.user));
        }
        for Grant { permission, way, grantee } in grants {
            let name = format!("x-amz-grant-{}", permission.to_ascii_lowercase().replace('_', "-"));
            let earlier = headers.text(&name).map(|earlier| format!("{earlier}, ")).unwrap_or_default();
            headers.set(&name, format!("{earlier}{}=\"{grantee}\"", way.to_ascii_lowercase()));
        }
    }

    /// Gives the destination's bucket or version the grants of the source's, and says whether that changes it.
    pub(super) async fn match_acl(&self, [there, here]: [At<'_>; 2]) -> Result<bool> {
        if !self.has_acls {
            return Ok(false);
        }
        let mut wanted = self.grants(there).await?;
        let (owner, present) = read(&self.destination, here).await?;
        wanted.remove(&Grant::to_owner(&owner));
        if wanted == present || self.options.is_dry {
            return Ok(wanted != present);
        }
        let list = [Grant::to_owner(&owner)].into_iter().chain(wanted).map(|grant| grant.write());
        let parts =
            [Node::holding("Owner", [Node::leaf("ID", &owner)]), Node::holding("AccessControlList", list)];
        let document = Node::holding("AccessControlPolicy", parts).to_xml();
        match insistently(|| self.destination.put_setting(here, "acl", document.as_bytes())).await {
            // What is already narrower may stay so: a public access block refuses the rest.
            Err(failure) if failure.status() == Some(403) && present.is_empty() => {
                self.note(here.key, format!("its ACL is left out, since {failure}"));
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }
}
