//! Walking every object and version, for the owners of records that no longer say whose they are.

use std::collections::VecDeque;

use apus_blobs::rows::{ContentId, Pages, Row};
use apus_blobs::{Owner, PointerRow, Sought, unless_unreadable};
use apus_catalog::{Catalog, Range};

use crate::model::{Body, full_name};
use crate::rows::{Descriptor, PartList, Publication, Role, keys};
use crate::{Container, Kind, Object, ObjectName, Result};

pub(super) struct Search<'a> {
    catalog: &'a dyn Catalog,
    sought: &'a Sought<'a>,
    containers: Pages<'a>,
    /// The ranges of one page of containers, each with where its keys' names start.
    ranges: VecDeque<(Container, usize, Pages<'a>)>,
}

impl<'a> Search<'a> {
    pub fn new(catalog: &'a dyn Catalog, sought: &'a Sought<'a>) -> Self {
        Self { catalog, sought, containers: Pages::new(catalog, keys::containers()), ranges: VecDeque::new() }
    }

    /// What the next page of objects or versions has of the sought.
    pub async fn next(&mut self) -> Result<Option<Vec<Owner>>> {
        loop {
            let Some((container, name_start, mut pages)) = self.ranges.pop_front() else {
                let Some(page) = self.containers.next().await? else { return Ok(None) };
                page.into_iter().try_for_each(|row| self.add_container(row))?;
                continue;
            };
            let Some(page) = pages.next().await? else { continue };
            let mut owners = Vec::new();
            for row in page {
                owners.extend(self.examine(&container, name_start, row).await?);
            }
            self.ranges.push_front((container, name_start, pages));
            return Ok(Some(owners));
        }
    }

    fn add_container(&mut self, (key, stored): apus_catalog::Row) -> Result<()> {
        let container = Container::of_row(key, stored)?;
        for prefix in [keys::objects_prefix(container.id), keys::versions_prefix(container.id)] {
            self.ranges.push_back((
                container.clone(),
                prefix.len(),
                Pages::new(self.catalog, Range::prefix(&prefix)),
            ));
        }
        Ok(())
    }

    async fn examine(
        &self,
        container: &Container,
        name_start: usize,
        (key, stored): apus_catalog::Row,
    ) -> Result<Option<Owner>> {
        let name = ObjectName::new(keys::name_in(&key, name_start)?)?;
        let object = Object::of_row(key.clone(), stored.clone())?;
        let (content, mut contents) = (object.content, self.parts_of(&object).await?);
        contents.push(content);
        contents.extend(object.origin);
        contents.retain(|content| self.sought.contents.contains(content));
        let record = match object.body {
            Body::Record(pointer) if self.sought.volumes.contains(&pointer.volume) => {
                let role = Role::Object(Publication::of(container, name.clone(), &object));
                let descriptor = Descriptor { content, offset: 0, epoch: self.catalog.epoch(), role };
                Some((PointerRow { key, stored, content, pointer }, descriptor.encode()))
            }
            _ => None,
        };
        let is_sought = record.is_some() || !contents.is_empty();
        Ok(is_sought.then(|| Owner {
            name: full_name(&container.account, &container.name, &name),
            contents,
            record,
        }))
    }

    async fn parts_of(&self, object: &Object) -> Result<Vec<ContentId>> {
        if self.sought.contents.is_empty() || !matches!(object.kind, Kind::Multipart(_)) {
            return Ok(Vec::new());
        }
        let list = unless_unreadable((self.sought.read_list)(object.data(), object.data_bytes()).await)?;
        Ok(PartList::of(object, list.unwrap_or_default()).into_spans().map(|span| span.content).collect())
    }
}
