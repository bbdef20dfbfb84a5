//! Following symlinks.

use apus_store::{AccountName, Kind, Object, Symlink};

use super::{Resolver, Result, Unresolved};
use crate::path::ObjectPath;

/// How many links one read follows.
pub const LINKS_MAX: usize = 2;

/// Where a link that lies in `account` points.
pub fn link_target(account: &AccountName, link: &Symlink) -> ObjectPath {
    ObjectPath {
        account: link.account.as_ref().unwrap_or(account).clone(),
        container: link.container.clone(),
        object: link.object.clone(),
    }
}

impl Resolver {
    /// Follows any links from `object`. `path` moves along, so after a failure it says where that was.
    pub async fn follow(&self, path: &mut ObjectPath, object: Object) -> Result<Object> {
        self.walk(path, object, None, |_| true).await
    }

    /// What a new static link to `path` would stand for, if that has `etag`. It pins a dynamic link itself,
    /// since that one's target may change.
    pub async fn pin(&self, path: &mut ObjectPath, etag: &str) -> Result<Object> {
        let object = self.fetch(path).await?;
        self.walk(path, object, Some(etag.to_owned()), |link| link.pinned.is_some()).await
    }

    async fn walk(
        &self,
        path: &mut ObjectPath,
        mut object: Object,
        mut demanded: Option<String>,
        is_followed: fn(&Symlink) -> bool,
    ) -> Result<Object> {
        for links in 0..=LINKS_MAX {
            let link = if let Kind::Symlink(link) = &object.kind { Some(link) } else { None };
            let pinned = link.and_then(|link| Some(link.pinned.as_ref()?.etag));
            let found = pinned.unwrap_or(object.etag);
            if let Some(demanded) = demanded.take().filter(|demanded| *demanded != found.to_string()) {
                return Err(Unresolved::TargetChanged { found, demanded });
            }
            let Some(link) = link.filter(|link| is_followed(link)) else { return Ok(object) };
            if links < LINKS_MAX {
                (*path, demanded) = (link_target(&path.account, link), pinned.map(|etag| etag.to_string()));
                object = self.fetch(path).await?;
            }
        }
        Err(Unresolved::TooManyLinks)
    }
}
