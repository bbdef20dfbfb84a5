//! A listing of versions merges two ranges: the versions, and the current objects that aren't one.

use std::collections::BTreeMap;

use apus_catalog::{Direction, Range};
use bytes::Bytes;
use futures_util::{StreamExt, TryFutureExt};

use super::{Entry, Page, Pages, Query, Walk, all};
use crate::rows::keys;
use crate::{Container, Kind, Object, ObjectName, Result, Store, Timestamp, VersionId};

#[derive(Clone, Debug)]
pub struct ListedVersion {
    pub object: Object,
    /// Whether it is the current object, or the delete marker that stands in its place.
    pub is_latest: bool,
}

impl Store {
    /// Lists versions by name, and newest first within a name. With a `version_marker` the listing
    /// starts just past that version of the marker's name, and not past all of them.
    pub async fn list_versions(
        &self,
        container: &Container,
        query: &Query<'_>,
        version_marker: Option<VersionId>,
    ) -> Result<Vec<Entry<ListedVersion>>> {
        all(self.version_pages(container, query, version_marker)).await
    }

    #[doc(hidden)]
    pub fn version_pages<'a>(
        &'a self,
        container: &'a Container,
        query: &'a Query<'a>,
        version_marker: Option<VersionId>,
    ) -> Pages<'a, ListedVersion> {
        self.opening(self.start_versions(container, query, version_marker).try_flatten_stream().boxed())
    }

    async fn start_versions<'a>(
        &'a self,
        container: &'a Container,
        query: &'a Query<'a>,
        version_marker: Option<VersionId>,
    ) -> Result<Pages<'a, ListedVersion>> {
        let mut walk = Walk::new(keys::versions_prefix(container.id), query);
        if let (Some(id), Ok(name)) = (version_marker, ObjectName::new(query.marker)) {
            let id = match id {
                VersionId::At(id) => id,
                // An object that isn't a version is always its name's newest.
                VersionId::Null => match self.reread(container, keys::object(container.id, &name)).await?.1 {
                    Some(null) if !null.versioned => null.created,
                    _ => Timestamp::from_ticks(u64::MAX),
                },
            };
            walk.resume_past(keys::version(container.id, &name, id));
        }
        let now = self.now();
        Ok(walk.pages(
            |range, direction, count| self.merged_page(container, range, direction, count),
            move |_, version| Ok(Some(version).filter(|version| !version.object.is_expired(now))),
        ))
    }

    /// A page in the key space of versions, as far as both scans reach.
    async fn merged_page(
        &self,
        container: &Container,
        range: Range,
        direction: Direction,
        count: usize,
    ) -> Result<Page<ListedVersion>> {
        let (objects_base, base) = (keys::objects_prefix(container.id), keys::versions_prefix(container.id));
        let rebased = |onto: &[u8], key: &[u8]| Bytes::from([&onto[..1], &key[1..]].concat());
        let name_end = range.start.iter().skip(base.len()).position(|&byte| byte == 0);
        let first_name = &range.start[..name_end.map_or(range.start.len(), |end| base.len() + end)];
        let names = Range::prefix(&objects_base).from(rebased(&objects_base, first_name));
        let names = if range.end.starts_with(&base) {
            names.before(rebased(&objects_base, &range.end))
        } else {
            names
        };

        // An object moves from current to version and never back, so this order can't miss it.
        let currents = self.page(names, direction, count).await?;
        let versions = self.page(range.clone(), direction, count).await?;
        let past_currents = currents.rest.and(currents.rows.last()).map(|(last, _)| match direction {
            Direction::Forward => range.clone().from([&rebased(&base, last)[..], &[1]].concat().into()),
            Direction::Backward => range.clone().before(rebased(&base, last)),
        });
        let rest = match (past_currents, versions.rest) {
            (Some(one), Some(other)) => {
                Some(Range { start: one.start.min(other.start), end: one.end.max(other.end) })
            }
            (one, other) => one.or(other),
        };

        let mut merged = BTreeMap::new();
        let mut current_ids = BTreeMap::new();
        for (key, stored) in currents.rows {
            let name = keys::name_in(&key, base.len())?.to_owned();
            let object = Object::of_row(key, stored)?;
            if object.is_expired(self.now()) {
                continue;
            }
            current_ids.insert(name.clone(), object.created);
            if !object.versioned {
                merged.insert(keys::version(container.id, &name, object.created), object);
            }
        }
        for (key, stored) in versions.rows {
            merged.insert(key.clone(), Object::of_row(key, stored)?);
        }
        merged.retain(|key, _| range.contains(key) && !rest.as_ref().is_some_and(|rest| rest.contains(key)));

        let mut rows: Vec<(Bytes, ListedVersion)> = Vec::with_capacity(merged.len());
        for (key, object) in merged {
            let name = keys::name_in(&key, base.len())?;
            let is_latest = match (current_ids.get(name), rows.last()) {
                (Some(&current), _) => current == object.created,
                _ if object.kind != Kind::DeleteMarker => false,
                (None, Some((previous, _))) => keys::name_in(previous, base.len())? != name,
                // The page may have begun among this name's versions.
                (None, None) => {
                    let newer = keys::versions_of(container.id, name).before(key.clone());
                    self.catalog().scan(newer, Direction::Forward, 1).await?.is_empty()
                }
            };
            rows.push((key, ListedVersion { object, is_latest }));
        }
        if direction == Direction::Backward {
            rows.reverse();
        }
        Ok(Page { rows, rest, is_light: false })
    }
}
