//! Where something is in the store, by name.

use apus_auth::Level;
use apus_store::{AccountName, ContainerName, ObjectName, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerPath {
    pub account: AccountName,
    pub container: ContainerName,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectPath {
    pub account: AccountName,
    pub container: ContainerName,
    pub object: ObjectName,
}

/// An account, a container or an object, borrowed.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub account: &'a AccountName,
    pub container: Option<&'a ContainerName>,
    pub object: Option<&'a ObjectName>,
}

impl ContainerPath {
    pub fn place(&self) -> Place<'_> {
        Place { account: &self.account, container: Some(&self.container), object: None }
    }

    pub fn object(&self, name: &str) -> Result<ObjectPath> {
        Ok(ObjectPath {
            account: self.account.clone(),
            container: self.container.clone(),
            object: ObjectName::new(name)?,
        })
    }
}

impl ObjectPath {
    pub fn place(&self) -> Place<'_> {
        Place { account: &self.account, container: Some(&self.container), object: Some(&self.object) }
    }

    pub fn parent(&self) -> ContainerPath {
        ContainerPath { account: self.account.clone(), container: self.container.clone() }
    }
}

impl<'a> Place<'a> {
    pub fn account(account: &'a AccountName) -> Self {
        Self { account, container: None, object: None }
    }

    pub fn level(self) -> Level {
        match (self.container, self.object) {
            (None, _) => Level::Account,
            (_, None) => Level::Container,
            _ => Level::Object,
        }
    }

    /// The container that this is or lies in, and the object's name or nothing.
    pub fn in_container(self) -> Option<(ContainerPath, &'a str)> {
        let container = ContainerPath { account: self.account.clone(), container: self.container?.clone() };
        Some((container, self.object.map_or("", |name| name)))
    }
}
