//! The buckets that the setting `buckets` asks for.

use anyhow::{Context, Result, ensure};
use apus_store::{AccountName, ContainerName, Metadata, Store};

pub(super) fn check(names: &[String]) -> Result<Vec<ContainerName>> {
    let check = |name: &String| {
        ensure!(
            apus_s3::is_bucket_name(name),
            "APUS_BUCKETS: {name:?} can't name a bucket, which takes 3 to 63 small letters, digits, hyphens and dots"
        );
        Ok(ContainerName::new(name)?)
    };
    names.iter().map(check).collect()
}

/// Makes those that `account` lacks. A store that can't take them now still serves what it has.
pub(super) async fn create(
    store: &Store,
    account: Option<String>,
    names: &[ContainerName],
    are_names_global: bool,
) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let account =
        account.context("APUS_BUCKETS needs a user to own them; set APUS_ACCESS_KEY and APUS_SECRET_KEY")?;
    let account = AccountName::new(&account)?;
    for name in names {
        let create = async {
            if store.lookup(&account, Some(name), None).await?.container.is_some() {
                return Ok(());
            }
            if are_names_global {
                let made = store.create_public_container(&account, name, None, Metadata::default()).await?;
                made.context("another account has that name")?;
            } else {
                store.create_container_in((&account, name), None, Metadata::default()).await?;
            }
            tracing::info!("made the bucket {} in {}", &**name, &*account);
            anyhow::Ok(())
        };
        if let Err(error) = create.await {
            tracing::warn!("cannot make the bucket {}: {error}", &**name);
        }
    }
    Ok(())
}
