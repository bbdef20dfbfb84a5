//! An account's names for other accounts' buckets. Its owners may set them, as admins may.

use apus_gateway::Place;
use apus_service::{ContainerPath, Operation, Requester, Standing, links};
use apus_store::{AccountName, ContainerName, Found};
use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::accounts::account_name;
use super::{Refusal, Result};
use crate::shared::Shared;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BucketLink {
    /// What the account's users call the bucket.
    pub name: String,
    /// The account that has the bucket, and what it is called there.
    pub account: String,
    pub bucket: String,
}

pub(super) async fn list(admin: &Shared, caller: &Requester, account: &str) -> Result<Vec<BucketLink>> {
    let (_, found) = admit(admin, caller, account).await?;
    Ok(links::all(&found).map(|(name, bucket)| describe(name, &bucket)).collect())
}

pub(super) async fn add(
    admin: &Shared,
    caller: &Requester,
    account: &str,
    wanted: BucketLink,
) -> Result<BucketLink> {
    let (account, _) = admit(admin, caller, account).await?;
    if !links::is_usable_name(&wanted.name) || wanted.name.is_empty() {
        return Err(Refusal::bad_request(
            "a link's name has 1 to 255 letters, digits, dots, hyphens and underscores",
        ));
    }
    let link = ContainerPath { account, container: ContainerName::new(&wanted.name)? };
    let bucket = ContainerPath {
        account: account_name(&admin.node, &wanted.account)?,
        container: ContainerName::new(&wanted.bucket)?,
    };
    // Others aren't told which buckets an account has.
    if caller.is_reseller_admin()
        && admin.node.store.lookup(&bucket.account, Some(&bucket.container), None).await?.container.is_none()
    {
        let message = format!("{} has no bucket {}", bucket.account, bucket.container);
        return Err(Refusal::new(StatusCode::NOT_FOUND, message));
    }
    links::add(&admin.node.store, &link, &bucket).await.map_err(|error| refusal(caller, error))?;
    tracing::info!(account = ?&*link.account, name = ?wanted.name, by = ?caller.name(), "a bucket is linked");
    Ok(describe(&link.container, &bucket))
}

pub(super) async fn remove(admin: &Shared, caller: &Requester, account: &str, name: &str) -> Result<()> {
    let link = ContainerPath {
        account: admit(admin, caller, account).await?.0,
        container: ContainerName::new(name)?,
    };
    if !links::remove(&admin.node.store, &link).await.map_err(|error| refusal(caller, error))? {
        return Err(Refusal::new(StatusCode::NOT_FOUND, format!("{account} has no link {name}")));
    }
    tracing::info!(?account, ?name, by = ?caller.name(), "a bucket is unlinked");
    Ok(())
}

async fn admit(admin: &Shared, caller: &Requester, account: &str) -> Result<(AccountName, Found)> {
    let name = account_name(&admin.node, account)?;
    let found = admin.node.store.lookup(&name, None, None).await.map_err(|error| refusal(caller, error))?;
    let standing = admin.service.may((caller, &()), Operation::UpdateAccount, Place::account(&name), &found);
    if !caller.is_reseller_admin() && standing != Ok(Standing::Owner) {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            format!("{} is no owner of {account}", caller.name()),
        ));
    }
    Ok((name, found))
}

/// A fault's cause can name hosts and paths, which only admins may learn.
fn refusal(caller: &Requester, error: apus_store::Error) -> Refusal {
    if caller.is_reseller_admin() || matches!(error, apus_store::Error::Invalid(_)) {
        return error.into();
    }
    tracing::error!(%error, "an account's links can't be reached");
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "storage is unavailable; try again later")
}

fn describe(name: &str, bucket: &ContainerPath) -> BucketLink {
    BucketLink {
        name: name.to_owned(),
        account: bucket.account.to_string(),
        bucket: bucket.container.to_string(),
    }
}
