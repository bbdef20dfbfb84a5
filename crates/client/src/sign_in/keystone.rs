use anyhow::Context;
use serde_json::{Value, json};

use super::Session;
use super::exchange::exchange;
use crate::{Headers, Trust, Url};

/// OpenStack's `OS_*` variables, and the flags of the same names. An empty one counts as unset.
#[derive(Clone, Default, clap::Args)]
pub struct Keystone {
    #[arg(long, env, hide_short_help = true)]
    pub os_auth_url: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_username: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_user_id: Option<String>,
    #[arg(long, env, hide_short_help = true, hide_env_values = true)]
    pub os_password: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_user_domain_name: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_user_domain_id: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_project_name: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_project_id: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_tenant_name: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_tenant_id: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_project_domain_name: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_project_domain_id: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_application_credential_id: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_application_credential_name: Option<String>,
    #[arg(long, env, hide_short_help = true, hide_env_values = true)]
    pub os_application_credential_secret: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_region_name: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_service_type: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_interface: Option<String>,
    #[arg(long, env, hide_short_help = true)]
    pub os_endpoint_type: Option<String>,
}

fn set(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

fn domain(id: &Option<String>, name: &Option<String>) -> Value {
    match (set(id), set(name)) {
        (None, Some(name)) => json!({ "name": name }),
        (id, _) => json!({ "id": id.unwrap_or("default") }),
    }
}

impl Keystone {
    pub fn is_configured(&self) -> bool {
        set(&self.os_auth_url).is_some()
    }

    /// Takes `USER` or `PROJECT:USER`, as Swift's client does.
    pub fn set_user(&mut self, user: &str) {
        let (project, name) =
            user.split_once(':').map_or((None, user), |(project, name)| (Some(project), name));
        (self.os_username, self.os_user_id) = (Some(name.into()), None);
        if let Some(project) = project {
            (self.os_project_name, self.os_project_id, self.os_tenant_id) =
                (Some(project.into()), None, None);
        }
    }

    pub(super) async fn sign_in(&self, trust: &Trust) -> anyhow::Result<Session> {
        let url: Url = set(&self.os_auth_url).context("set OS_AUTH_URL")?.parse()?;
        let request = self.request()?.to_string();
        let root = url.base_path().trim_end_matches("/v3").trim_end_matches("/v2.0");
        let (target, mut headers) = (format!("{root}/v3/auth/tokens"), Headers::default());
        headers.set("content-type", "application/json");
        let answered = exchange(&url, trust, &target, &headers, Some(request.as_bytes())).await;
        let (headers, answer) = answered.context(url)?;
        let token = headers.text("x-subject-token").context("the answer has no X-Subject-Token")?;
        let answer: Value = serde_json::from_slice(&answer).context("the answer isn't JSON")?;
        let storage_url = self.storage_url(&answer).map(str::parse).transpose()?;
        Ok(Session { token: token.to_owned(), storage_url })
    }

    fn request(&self) -> anyhow::Result<Value> {
        // An application credential is bound to its project, and Keystone refuses a scope beside it.
        if let Some(secret) = set(&self.os_application_credential_secret) {
            let credential = match set(&self.os_application_credential_id) {
                Some(id) => json!({ "id": id, "secret": secret }),
                None => {
                    let name = set(&self.os_application_credential_name)
                        .context("set OS_APPLICATION_CREDENTIAL_ID or OS_APPLICATION_CREDENTIAL_NAME")?;
                    json!({ "name": name, "secret": secret, "user": self.user()? })
                }
            };
            let identity =
                json!({ "methods": ["application_credential"], "application_credential": credential });
            return Ok(json!({ "auth": { "identity": identity } }));
        }

        let mut user = self.user()?;
        user["password"] = set(&self.os_password).context("set OS_PASSWORD")?.into();
        let mut auth = json!({ "identity": { "methods": ["password"], "password": { "user": user } } });
        if let Some(id) = set(&self.os_project_id).or(set(&self.os_tenant_id)) {
            auth["scope"] = json!({ "project": { "id": id } });
        } else if let Some(name) = set(&self.os_project_name).or(set(&self.os_tenant_name)) {
            let domain = domain(&self.os_project_domain_id, &self.os_project_domain_name);
            auth["scope"] = json!({ "project": { "name": name, "domain": domain } });
        }
        Ok(json!({ "auth": auth }))
    }

    fn user(&self) -> anyhow::Result<Value> {
        if let Some(id) = set(&self.os_user_id) {
            return Ok(json!({ "id": id }));
        }
        let name = set(&self.os_username).context("set OS_USERNAME or OS_USER_ID")?;
        Ok(json!({ "name": name, "domain": domain(&self.os_user_domain_id, &self.os_user_domain_name) }))
    }

    fn storage_url<'a>(&self, answer: &'a Value) -> Option<&'a str> {
        let service_type = set(&self.os_service_type).unwrap_or("object-store");
        let interface = set(&self.os_interface).or(set(&self.os_endpoint_type)).unwrap_or("public");
        let region = set(&self.os_region_name);
        answer["token"]["catalog"]
            .as_array()?
            .iter()
            .filter(|service| service["type"] == service_type)
            .filter_map(|service| service["endpoints"].as_array())
            .flatten()
            .filter(|endpoint| endpoint["interface"] == interface.trim_end_matches("URL"))
            .find(|endpoint| {
                region.is_none_or(|name| endpoint["region_id"] == name || endpoint["region"] == name)
            })?["url"]
            .as_str()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Keystone;

    #[test]
    fn an_application_credential_is_sent_without_a_scope() {
        let keystone = Keystone {
            os_application_credential_id: Some("id".into()),
            os_application_credential_secret: Some("secret".into()),
            os_project_name: Some("project".into()),
            ..Keystone::default()
        };
        let identity = json!({
            "methods": ["application_credential"],
            "application_credential": { "id": "id", "secret": "secret" },
        });
        assert_eq!(keystone.request().unwrap(), json!({ "auth": { "identity": identity } }));
    }

    #[test]
    fn the_endpoint_follows_region_and_interface() {
        let endpoint =
            |region, interface, url| json!({ "region_id": region, "interface": interface, "url": url });
        let answer = json!({ "token": { "catalog": [
            { "type": "compute", "endpoints": [endpoint("east", "public", "nova")] },
            { "type": "object-store", "endpoints": [
                endpoint("east", "internal", "a"), endpoint("east", "public", "b"), endpoint("west", "internal", "c"),
            ] },
        ] } });
        let mut keystone = Keystone::default();
        assert_eq!(keystone.storage_url(&answer), Some("b"));
        keystone.os_region_name = Some("west".into());
        assert_eq!(keystone.storage_url(&answer), None);
        keystone.os_endpoint_type = Some("internalURL".into());
        assert_eq!(keystone.storage_url(&answer), Some("c"));
    }
}
