use serde::{Deserialize, Serialize};

/// A caller as Keystone knows it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Principal {
    pub user: Entity,
    /// None for a token that is scoped to a domain, to the system, or not at all.
    pub project: Option<Entity>,
    pub roles: Vec<String>,
    /// The roles of the service token that came with the user's.
    pub service_roles: Vec<String>,
}

/// A user or a project. Its name is unique only within its domain.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Entity {
    pub id: String,
    pub name: String,
    /// A project that acts as a domain has none.
    pub domain: Option<Domain>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Domain {
    pub id: String,
    pub name: String,
}

impl Entity {
    pub(crate) fn domain_id(&self) -> &str {
        self.domain.as_ref().map_or(&self.id, |domain| &domain.id)
    }
}
