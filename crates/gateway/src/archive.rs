//! Swift's older forms of versioning, which copy what a write in either API replaces to another container.
//!
//! With `X-Versions-Location` a DELETE brings the last copy back. With `X-History-Location` it leaves a
//! marker among them. Whoever may write the object has this done, with no right to the archive.

use apus_store::{
    Attributes, Condition, Container, ContainerName, Entry, Length, NewObject, Object, ObjectName,
    Properties, Published, Query, Staged, Store, Timestamp,
};
use bytes::Bytes;
use percent_encoding::percent_decode_str;

/// The keys of the archive's percent-encoded name in a container's system metadata.
pub const STACK: &str = "versions-location";
pub const HISTORY: &str = "history-location";

/// The type by which Swift's clients know a delete marker.
pub const MARKER_TYPE: &str = "application/x-deleted;swift_versions_deleted=1";

type Result<T, E = Unarchived> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unarchived {
    #[error("The container that is to keep old versions doesn't exist; create it.")]
    NoLocation,
    #[error(transparent)]
    Store(#[from] apus_store::Error),
}

/// Where a container's old objects go.
pub struct Archive<'a> {
    store: &'a Store,
    container: &'a Container,
    /// `None` if the container that is named doesn't exist.
    location: Option<Container>,
    is_history: bool,
}

pub fn is_set_up(properties: &Properties) -> bool {
    properties.system.text(STACK).or(properties.system.text(HISTORY)).is_some()
}

impl<'a> Archive<'a> {
    /// The archive of a container that [`is_set_up`].
    pub async fn of(store: &'a Store, container: &'a Container) -> Result<Self> {
        let history = container.properties.system.text(HISTORY);
        let name = history.or(container.properties.system.text(STACK)).unwrap_or_default();
        let name = percent_decode_str(name).decode_utf8().unwrap_or_default();
        let location = match ContainerName::new(name.split('/').next().unwrap_or_default()) {
            Ok(name) => store.lookup(&container.account, Some(&name), None).await?.container,
            Err(_) => None,
        };
        Ok(Self { store, container, location, is_history: history.is_some() })
    }

    fn location(&self) -> Result<&Container> {
        self.location.as_ref().ok_or(Unarchived::NoLocation)
    }

    /// As [`Store::publish`], but copies what is replaced, starting with what `condition` has seen.
    pub async fn publish(
        &self,
        name: &ObjectName,
        staged: Staged,
        new: NewObject,
        condition: Condition<'_>,
    ) -> Result<Published> {
        self.keep(name, condition.seen.as_ref()).await?;
        let kept = condition.seen.as_ref().map(|object| object.modified);
        let published = self.store.publish(self.container, name, staged, new, condition).await?;
        // Another write may have come in between. What it wrote stays readable for a while yet.
        let unkept = published.replaced.as_ref().filter(|replaced| Some(replaced.modified) != kept);
        self.keep(name, unkept).await?;
        Ok(published)
    }

    /// Copies `object`, which is about to lose `name`, unless it has expired.
    pub async fn keep(&self, name: &str, object: Option<&Object>) -> Result<()> {
        match object.filter(|object| !object.is_expired(self.store.now())) {
            Some(object) => self.copy(object, self.location()?, &version_name(name, object.modified)?).await,
            None => Ok(()),
        }
    }

    /// Does the archive's share of deleting `name`, and says whether `current` is still to be deleted.
    pub async fn before_delete(&self, name: &ObjectName, current: Option<&Object>) -> Result<bool> {
        if !self.is_history {
            return self.pop(name, current.is_some_and(|object| !object.is_expired(self.store.now()))).await;
        }
        self.keep(name, current).await?;
        let time = current.map_or(self.store.now(), |object| self.store.now().after(object.modified));
        let attributes = Attributes { content_type: MARKER_TYPE.into(), ..Attributes::default() };
        let (location, marker) = (self.location()?, NewObject { attributes, ..NewObject::default() });
        let staged = self.store.stage_bytes(location, Bytes::new()).await?;
        self.store
            .publish(location, &version_name(name, time)?, staged, marker, Condition::default())
            .await?;
        Ok(true)
    }

    /// Brings the newest copy back. A marker, left from history mode, stands for a deletion: if that has
    /// happened, the marker goes and the copy beneath it comes back.
    async fn pop(&self, name: &ObjectName, exists: bool) -> Result<bool> {
        let Some(location) = &self.location else { return Ok(true) };
        let query = Query { prefix: &prefix(name), reverse: true, limit: 2, ..Query::default() };
        let mut newest = Vec::new();
        for entry in self.store.list_objects(location, &query).await? {
            if let Entry::Item { name, item } = entry {
                newest.push((ObjectName::new(&name)?, item));
            }
        }
        let is_marker = |(_, object): &(_, Object)| object.attributes.content_type == MARKER_TYPE;
        let used = match &newest[..] {
            [] => return Ok(true),
            [first, ..] if is_marker(first) && exists => return Ok(true),
            [first, second] if is_marker(first) && !is_marker(second) => &newest[..],
            _ => &newest[..1],
        };
        if let Some((_, object)) = used.iter().find(|version| !is_marker(version)) {
            self.copy(object, self.container, name).await?;
        }
        for (name, object) in used.iter().rev() {
            self.store.delete_object(location, name, Condition::having_seen(Some(object.clone()))).await?;
        }
        Ok(false)
    }

    /// Copies an object as it is stored, so a manifest or a link stays one.
    async fn copy(&self, object: &Object, container: &Container, name: &ObjectName) -> Result<()> {
        let bytes = self.store.read(object, 0..object.size).await?.into_stream();
        let staged = self.store.stage(container, Length::Exactly(object.size), bytes).await?;
        let new =
            NewObject { kind: object.kind.clone(), attributes: object.attributes.clone(), created: None };
        self.store.publish(container, name, staged, new, Condition::default()).await?;
        Ok(())
    }
}

fn prefix(name: &str) -> String {
    format!("{:03x}{name}/", name.len())
}

fn version_name(name: &str, time: Timestamp) -> Result<ObjectName> {
    Ok(ObjectName::new(&format!("{}{time}", prefix(name)))?)
}
