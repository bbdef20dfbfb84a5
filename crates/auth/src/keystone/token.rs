//! What Keystone says about a token.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::{Rules, Unavailable};
use crate::{Entity, Identity, PathPattern, Principal};

/// A token that Keystone has confirmed.
pub struct Token {
    pub identity: Arc<Identity>,
    expires: SystemTime,
    /// The only requests that an application credential was made for.
    access_rules: Option<Vec<AccessRule>>,
}

#[derive(Deserialize)]
struct Answer {
    token: Claims,
}

#[derive(Deserialize)]
struct Claims {
    #[serde(with = "humantime_serde")]
    expires_at: SystemTime,
    user: Entity,
    project: Option<Entity>,
    #[serde(default)]
    roles: Vec<Role>,
    application_credential: Option<ApplicationCredential>,
}

#[derive(Deserialize)]
struct Role {
    name: String,
}

#[derive(Deserialize)]
struct ApplicationCredential {
    access_rules: Option<Vec<AccessRule>>,
}

#[derive(Deserialize)]
struct AccessRule {
    service: String,
    method: String,
    path: PathPattern,
}

impl Token {
    pub fn parse(answer: &[u8], rules: &Rules) -> Result<Self, Unavailable> {
        let Answer { token: claims } = serde_json::from_slice(answer)
            .map_err(|error| Unavailable::new(format!("its answer is not a v3 token: {error}")))?;
        let roles = claims.roles.into_iter().map(|role| role.name).collect();
        let principal =
            Principal { user: claims.user, project: claims.project, roles, service_roles: Vec::new() };
        Ok(Self {
            identity: Arc::new(rules.identity(principal)),
            expires: claims.expires_at,
            access_rules: claims.application_credential.and_then(|credential| credential.access_rules),
        })
    }

    pub fn life_left(&self) -> Duration {
        self.expires.duration_since(SystemTime::now()).unwrap_or_default()
    }

    pub fn roles(&self) -> &[String] {
        self.identity.keystone.as_ref().map_or(&[], |principal| &principal.roles)
    }

    /// Whether the token may be used for this request at all.
    pub fn covers(&self, service: &str, method: &str, path: impl FnOnce() -> String) -> bool {
        self.access_rules.as_ref().is_none_or(|rules| {
            let path = path();
            rules
                .iter()
                .any(|rule| rule.service == service && rule.method == method && rule.path.matches(&path))
        })
    }
}
