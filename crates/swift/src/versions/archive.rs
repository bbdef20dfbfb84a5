//! The older forms of versioning, which copy what a write replaces to another container.
//!
//! With `X-Versions-Location` a DELETE brings the last copy back. With `X-History-Location` it leaves a
//! marker among them. Whoever may write the object has this done, with no right to the archive.

use apus_store::{
    Attributes, Condition, Container, ContainerName, Entry, Length, NewObject, Object, ObjectName,
};
use apus_store::{Properties, Query, Store, Timestamp};
use bytes::Bytes;
use http::HeaderMap;

use super::MARKER_TYPE;
use crate::header::Headers;
use crate::metadata::{Edits, Setting};
use crate::path;
use crate::refusal::{Refusal, Result};

const STACK: Setting = Setting { header: "x-versions-location", key: "versions-location" };
const HISTORY: Setting = Setting { header: "x-history-location", key: "history-location" };

/// Where a container's old objects go.
pub struct Archive<'a> {
    store: &'a Store,
    container: &'a Container,
    /// `None` if the container that is named doesn't exist.
    location: Option<Container>,
    is_history: bool,
}

pub fn is_set_up(properties: &Properties) -> bool {
    STACK.get(properties).or(HISTORY.get(properties)).is_some()
}

pub fn show(properties: &Properties, headers: &mut HeaderMap) {
    STACK.show(properties, headers);
    HISTORY.show(properties, headers);
}

/// Setting either location, or removing either, removes the other.
pub fn edit(headers: &HeaderMap, edits: &mut Edits) -> Result<()> {
    let stated = |setting: Setting| headers.text(setting.header).filter(|name| !name.is_empty());
    let is_removed = |name| headers.get(name).is_some_and(|value| !value.is_empty());
    let names = [stated(STACK), stated(HISTORY)];
    match names {
        [Some(_), Some(_)] => {
            return Err(Refusal::bad_request(
                "Only one of x-versions-location or x-history-location may be specified",
            ));
        }
        [Some(name), None] | [None, Some(name)] => path::check_single("Container", name)?,
        _ if headers.contains_key(STACK.header) || headers.contains_key(HISTORY.header) => {}
        _ if is_removed("x-remove-versions-location") || is_removed("x-remove-history-location") => {}
        _ => return Ok(()),
    }
    for (setting, name) in [STACK, HISTORY].into_iter().zip(names) {
        edits.system.set(setting.key, name.unwrap_or_default().to_owned());
    }
    Ok(())
}

impl<'a> Archive<'a> {
    /// The archive of a container that [`is_set_up`].
    pub async fn of(store: &'a Store, container: &'a Container) -> Result<Self> {
        let history = HISTORY.get(&container.properties);
        let name = path::decode(history.or(STACK.get(&container.properties)).unwrap_or_default().as_bytes())?;
        let location = match ContainerName::new(name.split('/').next().unwrap_or_default()) {
            Ok(name) => store.lookup(&container.account, Some(&name), None).await?.container,
            Err(_) => None,
        };
        Ok(Self { store, container, location, is_history: history.is_some() })
    }

    fn location(&self) -> Result<&Container> {
        self.location.as_ref().ok_or_else(|| {
            Refusal::precondition_failed(
                "The container that is to keep old versions doesn't exist; create it.",
            )
        })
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
