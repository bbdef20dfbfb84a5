//! Swift's older forms of versioning, for middleware that writes to the store by itself.
//!
//! With `X-Versions-Location` a DELETE brings the last copy back. With `X-History-Location` it leaves a
//! marker among them. Whoever may write the object has this done, with no right to the archive.

pub use apus_service::archive::{HISTORY, STACK, is_set_up};
use apus_store::{
    Condition, Container, Error, Length, NewObject, Object, ObjectName, Published, Rules, Staged, Store,
};

/// The type by which Swift's clients know a delete marker.
pub const MARKER_TYPE: &str = apus_store::Archive::MARKER_TYPE;

type Result<T, E = Unarchived> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unarchived {
    #[error("{}", apus_store::Archive::NO_LOCATION)]
    NoLocation,
    #[error(transparent)]
    Store(#[from] Error),
}

/// Where a container's old objects go.
pub struct Archive<'a> {
    store: &'a Store,
    /// Bound to its archive.
    container: Container,
    location: Option<Container>,
}

impl<'a> Archive<'a> {
    /// The archive of a container that [`is_set_up`].
    pub async fn of(store: &'a Store, container: &'a Container) -> Result<Self> {
        let (archive, mut container) =
            (apus_service::archive::find(store, container).await?, container.clone());
        let location = archive.location.clone();
        container.bind(Rules { archive: Some(archive), ..Rules::default() });
        Ok(Self { store, container, location })
    }

    /// As [`Store::publish`], but the same commit archives what is replaced.
    pub async fn publish(
        &self,
        name: &ObjectName,
        staged: Staged,
        new: NewObject,
        condition: Condition<'_>,
    ) -> Result<Published> {
        self.store.publish(&self.container, name, staged, new, condition).await.map_err(unarchived)
    }

    /// Copies `object`, which is about to lose `name`, unless it has expired. The copy stays even if the
    /// object does, which [`Archive::publish`] avoids.
    pub async fn keep(&self, name: &str, object: Option<&Object>) -> Result<()> {
        let Some(object) = object.filter(|object| !object.is_expired(self.store.now())) else {
            return Ok(());
        };
        let location = self.location.as_ref().ok_or(Unarchived::NoLocation)?;
        let bytes = self.store.read(object, 0..object.size).await?.into_stream();
        let staged = self.store.stage(location, Length::Exactly(object.size), bytes).await?;
        let new =
            NewObject { kind: object.kind.clone(), attributes: object.attributes.clone(), created: None };
        let name = apus_store::Archive::name_of_copy(name, object.modified)?;
        self.store.publish(location, &name, staged, new, Condition::default()).await?;
        Ok(())
    }

    /// Does the archive's share of deleting `name`, and says whether `current` is still to be deleted. It never
    /// is: only one commit for both keeps a write that comes in between from being lost.
    pub async fn before_delete(&self, name: &ObjectName, current: Option<&Object>) -> Result<bool> {
        let condition = Condition::having_seen(current.cloned());
        self.store.delete_object(&self.container, name, condition).await.map_err(unarchived)?;
        Ok(false)
    }
}

fn unarchived(error: Error) -> Unarchived {
    match error {
        Error::Invalid(apus_store::Archive::NO_LOCATION) => Unarchived::NoLocation,
        error => error.into(),
    }
}
