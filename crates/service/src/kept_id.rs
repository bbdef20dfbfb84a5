//! Who may write a version with the id and time that it has in another store, and finding it by that id.

use apus_auth::rights::Operation;
use apus_store::{Attributes, Found, KeptId, Object, ObjectName, Timestamp};
use serde_json::json;

use crate::conditions::Asked;
use crate::error::Result;
use crate::permit::Permit;
use crate::put::Destination;
use crate::service::Service;

/// A time from a clock that is far ahead would push every later write of its name there too.
pub const AHEAD_SECONDS_MAX: u64 = 24 * 60 * 60;

impl Service {
    /// Has a new object keep `id`. The right to write doesn't give the right to write history.
    pub fn request_id(
        &self,
        (destination, asked): (&Destination, Asked<'_>),
        id: &KeptId,
        attributes: &mut Attributes,
    ) -> Result<()> {
        let Destination { ruled, standing, line, .. } = destination;
        self.require_grant((ruled.as_deref(), *standing), Operation::ReplicateObject, asked)?;
        line.iter().for_each(|line| line.add("timestamp", json!(id.time.to_string())));
        self.request_unless_ahead(id, attributes)
    }

    /// Adds a delete marker that keeps `id` and has these attributes, or finds it there already.
    pub async fn keep_marker(
        &self,
        (permit, asked): (&Permit, Asked<'_>),
        id: &KeptId,
        mut attributes: Attributes,
    ) -> Result<Object> {
        let Permit { ruled, standing, line, .. } = permit.require(&[Operation::DeleteObject])?;
        self.require_grant((ruled.as_deref(), *standing), Operation::ReplicateDelete, asked)?;
        line.iter().for_each(|line| line.add("timestamp", json!(id.time.to_string())));
        self.request_unless_ahead(id, &mut attributes)?;
        Ok(self.store().keep_marker(permit.container()?, permit.name()?, attributes).await?)
    }

    /// The time of the version that another store called `id`. Like `found`, it is for a request that has yet to be
    /// authorized, and grants nothing.
    pub async fn time_of_foreign(
        &self,
        found: &Found,
        name: &ObjectName,
        id: &str,
    ) -> Result<Option<Timestamp>> {
        Ok(match (&found.container, &found.object) {
            (_, Some(current)) if current.foreign_id() == Some(id) => Some(current.created),
            (Some(container), _) => {
                self.store().foreign_version(container, name, id).await?.map(|it| it.created)
            }
            (None, _) => None,
        })
    }

    fn request_unless_ahead(&self, id: &KeptId, attributes: &mut Attributes) -> Result<()> {
        if id.time.seconds() > self.now().seconds() + AHEAD_SECONDS_MAX {
            return Err(apus_store::Error::Invalid("a version's time may be at most a day ahead").into());
        }
        id.request(attributes);
        Ok(())
    }
}
