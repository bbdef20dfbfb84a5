//! An account's own names for other accounts' buckets. A link only says where to look: it grants nothing.
//!
//! Links lie in their account's system metadata, which every request reads anyway.

use apus_store::{AccountName, ContainerName, Error, Found, Properties, Result, Store};

use crate::path::ContainerPath;

/// Starts a link's key. Its value is `ACCOUNT/CONTAINER`.
const PREFIX: &str = "s3-link:";
const LINKS_MAX: usize = 100;

/// Where `name` leads in the account that was `found`.
pub fn find(found: &Found, name: &str) -> Option<ContainerPath> {
    target(properties(found)?.system.get(&format!("{PREFIX}{name}"))?)
}

/// The links of the account that was `found`, in order of name.
pub fn all(found: &Found) -> impl Iterator<Item = (&str, ContainerPath)> {
    let system = properties(found).into_iter().flat_map(|properties| properties.system.iter());
    system.filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, target(value)?)))
}

/// Makes `link` lead to `bucket`, and its account if need be. Repeating that is no error.
pub async fn add(store: &Store, link: &ContainerPath, bucket: &ContainerPath) -> Result<()> {
    if store.lookup(&link.account, Some(&link.container), None).await?.container.is_some() {
        return Err(Error::Invalid("the account has a bucket of that name; give the link another"));
    }
    let (key, value) =
        (format!("{PREFIX}{}", link.container), format!("{}/{}", bucket.account, bucket.container));
    let change = |properties: &mut Properties| {
        let count = properties.system.iter().filter(|(key, _)| key.starts_with(PREFIX)).count();
        match properties.system.get(&key) {
            Some(present) if *present != value => {
                Err(Error::Invalid("that name leads to another bucket; unlink it first"))
            }
            None if count >= LINKS_MAX => {
                Err(Error::Invalid("an account may have 100 links; unlink one first"))
            }
            _ => {
                properties.system.set(key.clone(), value.clone());
                Ok(())
            }
        }
    };
    store.put_account(&link.account, change).await?;
    store.note_namesake(&link.container, &link.account, true).await
}

/// Says whether there was such a link.
pub async fn remove(store: &Store, link: &ContainerPath) -> Result<bool> {
    let found = store.lookup(&link.account, Some(&link.container), None).await?;
    if find(&found, &link.container).is_none() {
        return Ok(false);
    }
    let change = |properties: &mut Properties| {
        properties.system.remove(&format!("{PREFIX}{}", link.container));
        Ok::<_, Error>(())
    };
    store.put_account(&link.account, change).await?;
    if found.container.is_none() {
        store.note_namesake(&link.container, &link.account, false).await?;
    }
    Ok(true)
}

/// Whether SDKs let a request name a bucket or a link so.
pub fn is_usable_name(name: &str) -> bool {
    name.len() <= 255 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn properties(found: &Found) -> Option<&Properties> {
    found.account.as_ref().filter(|account| account.deleted.is_none()).map(|account| &account.properties)
}

fn target(stored: &[u8]) -> Option<ContainerPath> {
    let (account, container) = str::from_utf8(stored).ok()?.split_once('/')?;
    Some(ContainerPath {
        account: AccountName::new(account).ok()?,
        container: ContainerName::new(container).ok()?,
    })
}
