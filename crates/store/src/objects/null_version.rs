//! A name's null version: its current object if that isn't a version, or else the one version that is marked so.

use apus_catalog::Direction;

use super::change::{Change, Target};
use crate::rows::keys;
use crate::{Governance, Kind, NullWrites, Object, Result, Timestamp, Versioning};

pub(super) const VERSIONS_PER_SCAN: usize = 256;

/// What a write that makes a new null version must know of the name's versions.
pub(crate) struct Predecessor {
    newest: Option<Object>,
    pub(super) null: Option<Object>,
}

impl Target<'_> {
    pub(super) fn null_writes(&self) -> NullWrites {
        self.container.rules().map(|rules| rules.null_writes).unwrap_or_default()
    }

    pub(super) async fn null_version(&self) -> Result<Option<Object>> {
        match &self.current {
            Some(current) if !current.versioned => Ok(Some(current.clone())),
            _ if self.container.versioning == Versioning::Off => Ok(None),
            _ => match self.find_marked().await?.null {
                Some(null) => Ok(Some(null)),
                None => self.newcomer().await,
            },
        }
    }

    /// The null version of a write that has replaced the old one during the search for that.
    async fn newcomer(&self) -> Result<Option<Object>> {
        let (_, current) = self.store.reread(&self.container, self.key.clone()).await?;
        match current.filter(|current| !current.versioned) {
            Some(current) => Ok(Some(current)),
            None => Ok(self.newest_versions(1).await?.pop().filter(Object::is_null_version)),
        }
    }

    /// For a write that makes no version. `None` if no version can be the null one.
    pub async fn predecessor(&self) -> Result<Option<Predecessor>> {
        if self.container.versioning == Versioning::Off
            || self.current.as_ref().is_some_and(|it| !it.versioned)
        {
            return Ok(None);
        }
        Box::pin(self.find_marked()).await.map(Some)
    }

    /// It is nearly always the newest version or the oldest, so the others are read last.
    async fn find_marked(&self) -> Result<Predecessor> {
        let newest = self.newest_versions(1).await?.pop();
        if newest.as_ref().is_none_or(Object::is_null_version) {
            return Ok(Predecessor { null: newest.clone(), newest });
        }
        let (mut rest, mut count) = (keys::versions_of(self.container.id, self.name), 2);
        loop {
            let page = self.store.catalog().scan(rest.clone(), Direction::Backward, count).await?;
            let is_last = page.len() < count;
            for (key, stored) in page {
                rest = rest.before(key.clone());
                let mut version = Object::of_row(key, stored)?;
                if version.is_null_version() {
                    self.store.keyring().open(&mut version).await?;
                    return Ok(Predecessor { newest, null: Some(version) });
                }
            }
            if is_last {
                return Ok(Predecessor { newest, null: None });
            }
            count = VERSIONS_PER_SCAN;
        }
    }
}

impl Change<'_> {
    /// Makes way for a new null version, on condition that no other has come since the versions were read.
    pub fn displace_null(&mut self, Predecessor { newest, null }: Predecessor, writes: NullWrites) {
        newest.iter().for_each(|newest| self.check_version(newest));
        self.check_no_version_from(
            newest.map_or(Timestamp::from_ticks(0), |it| it.created.after(it.created)),
        );
        let Some(null) = null else { return };
        let is_replaced = match writes {
            NullWrites::Replace => true,
            NullWrites::ReplaceMarker => null.kind == Kind::DeleteMarker,
            NullWrites::Keep => false,
        };
        if !is_replaced || self.remove_version(&null, Governance::Obey).is_err() {
            self.check_version(&null);
            self.put_version(&mut null.marked_null(false));
        }
    }
}
