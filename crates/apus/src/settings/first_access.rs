//! `access_key` and `secret_key`, which give a new store its admin.

use anyhow::{Result, bail, ensure};
use apus_auth::User;

use super::configuration::{Added, Configuration};

/// The user of an access key that is no `ACCOUNT:USER` itself, and the one that a node makes if it has none.
pub(crate) const ADMIN: &str = "admin:admin";
const SECRET_BYTES_MIN: usize = 8;

pub(super) fn admin(added: &Added, others: &[User]) -> Result<Option<User>> {
    let (id, key) = match (&added.access_key, &added.secret_key) {
        (None, None) => return Ok(None),
        (Some(id), Some(key)) => (id, key),
        _ => bail!("APUS_ACCESS_KEY and APUS_SECRET_KEY go together; set both, or neither"),
    };
    let is_id = (3..=128).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.@+-".contains(&byte));
    ensure!(
        is_id || id.contains(':'),
        "APUS_ACCESS_KEY must be 3 to 128 letters, digits and any of _.@+-, or else ACCOUNT:USER"
    );
    ensure!(
        key.reveal().len() >= SECRET_BYTES_MIN,
        "APUS_SECRET_KEY needs {SECRET_BYTES_MIN} characters or more; `openssl rand -hex 20` makes a good one"
    );
    let name = if is_id { ADMIN } else { id };
    ensure!(
        others.iter().all(|user| user.name != name),
        "APUS_ACCESS_KEY stands for the user {name}, who is in `users` too; leave one of them out"
    );
    Ok(Some(User {
        name: name.into(),
        key: key.clone(),
        groups: vec![".admin".into(), ".reseller_admin".into()],
    }))
}

impl Configuration {
    /// The access key and its user, unless they have the same name.
    pub(crate) fn alias(&self) -> Option<(String, String)> {
        self.added.access_key.clone().filter(|id| !id.contains(':')).map(|id| (id, ADMIN.into()))
    }
}
