//! TempAuth's and Keystone's sections.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use toml::{Table, Value};

use super::Translator;
use super::paste::Section;

impl Translator {
    pub(super) fn tempauth(&mut self, section: &mut Section) -> Result<()> {
        self.seconds(section, "token_life", "auth.token_life")?;
        let resellers = self.resellers(section, &["require_group"], |mut names| names.pop().map(Value::from));
        self.set("auth.resellers", Some(resellers));

        let mut users = Vec::new();
        for prefix in ["user_", "user64_"] {
            for (name, value) in section.take_prefixed(prefix) {
                let option = format!("[{}] {prefix}{name}", section.name);
                let decode = |part: &str| match prefix {
                    "user_" => Some(part.to_owned()),
                    _ => String::from_utf8(STANDARD_NO_PAD.decode(part.trim_end_matches('=')).ok()?).ok(),
                };
                let mut words = Vec::from_iter(value.split_whitespace());
                let (account, user) = (name.split_once('_').filter(|_| !words.is_empty()))
                    .and_then(|(account, user)| decode(account).zip(decode(user)))
                    .with_context(|| format!("{option} must be like: {prefix}ACCOUNT_USER = KEY GROUP..."))?;
                let key = words.remove(0);
                if words.pop_if(|last| last.contains("://") || last.contains("$HOST")).is_some() {
                    self.unsupported.push(format!("{option}: a storage URL of the user's own"));
                }
                let fields = [
                    ("name", format!("{account}:{user}").into()),
                    ("key", key.into()),
                    ("groups", words.into()),
                ];
                users.push(Table::from_iter(fields.map(|(name, value)| (name.to_owned(), value))));
            }
        }
        self.set("users", Some(users).filter(|users| !users.is_empty()));
        Ok(())
    }

    /// Also for s3token, which names the same Keystone and the same user.
    pub(super) fn authtoken(&mut self, section: &mut Section) -> Result<()> {
        let url =
            ["auth_url", "identity_uri", "www_authenticate_uri", "auth_uri"].map(|key| section.take(key));
        self.set("auth.keystone.url", url.into_iter().flatten().next());
        for key in [
            "username",
            "password",
            "project_name",
            "project_id",
            "user_domain_id",
            "user_domain_name",
            "project_domain_id",
            "project_domain_name",
            "application_credential_id",
            "application_credential_secret",
            "service_type",
        ] {
            self.set(&format!("auth.keystone.{key}"), section.take(key));
        }
        for (old, new) in [
            ("admin_user", "username"),
            ("admin_password", "password"),
            ("admin_tenant_name", "project_name"),
            ("cafile", "ca_file"),
        ] {
            self.set(&format!("auth.keystone.{new}"), section.take(old));
        }
        self.set("auth.keystone.service_token_roles", section.take_list("service_token_roles"));
        // With -1, keystonemiddleware caches nothing.
        if let Some(time) = section.bare.get_mut("token_cache_time").filter(|time| *time == "-1") {
            *time = "0".into();
        }
        self.seconds(section, "token_cache_time", "auth.keystone.cache_time")?;
        self.seconds(section, "http_connect_timeout", "auth.keystone.timeout")?;
        self.seconds(section, "http_timeout", "auth.keystone.timeout")
    }

    pub(super) fn keystoneauth(&mut self, section: &mut Section) {
        let keys = ["operator_roles", "service_roles", "project_reader_roles"];
        let resellers = self.resellers(section, &keys, |roles| Some(roles.into()));
        self.set("auth.keystone.resellers", Some(resellers));
        for key in ["reseller_admin_role", "default_domain_id"] {
            self.set(&format!("auth.keystone.{key}"), section.take(key));
        }
        self.set("auth.keystone.system_reader_roles", section.take_list("system_reader_roles"));
        self.set("auth.keystone.allow_names_in_acls", section.take_switch("allow_names_in_acls"));
    }

    /// Each prefix has `PREFIX_key`, and failing that the plain `key`.
    fn resellers(
        &mut self,
        section: &mut Section,
        keys: &[&str],
        convert: impl Fn(Vec<String>) -> Option<Value>,
    ) -> Vec<Table> {
        let mut prefixes = section.take_list("reseller_prefix").unwrap_or_else(|| vec!["AUTH".into()]);
        if prefixes.is_empty() || prefixes.iter().any(|prefix| prefix == "''") {
            self.unsupported.push(format!("[{}] reseller_prefix: accounts without a prefix", section.name));
            prefixes.retain(|prefix| prefix != "''");
            prefixes.extend(prefixes.is_empty().then(|| "AUTH".into()));
        }
        let shared = Vec::from_iter(keys.iter().map(|key| section.take_list(key)));
        let reseller = |prefix: String| {
            let mut table = Table::from_iter([("prefix".into(), prefix.as_str().into())]);
            for (key, shared) in keys.iter().zip(&shared) {
                let own =
                    section.take_list(&format!("{}_{key}", prefix.strip_suffix('_').unwrap_or(&prefix)));
                table.extend(own.or(shared.clone()).and_then(&convert).map(|value| (key.to_string(), value)));
            }
            table
        };
        prefixes.into_iter().map(reseller).collect()
    }
}
