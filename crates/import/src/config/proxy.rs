//! The proxy server's section, those of its features, and swift.conf.

use anyhow::Result;
use toml::Table;

use super::Translator;
use super::paste::Section;

impl Translator {
    pub(super) fn server(&mut self, section: &mut Section) -> Result<()> {
        let (host, port) = (section.take("bind_ip"), section.take("bind_port"));
        if host.is_some() || port.is_some() {
            let host =
                host.map_or("0.0.0.0".into(), |it| if it.contains(':') { format!("[{it}]") } else { it });
            self.set("listen", Some(format!("{host}:{}", port.as_deref().unwrap_or("8080"))));
        }
        self.set("tls.cert", section.take("cert_file"));
        self.set("tls.key", section.take("key_file"));
        self.seconds(section, "client_timeout", "http.client_timeout")?;
        self.set("swift.allow_open_expired", section.take_switch("allow_open_expired"));
        for key in ["cors_allow_origin", "cors_expose_headers"] {
            self.set(&format!("swift.{key}"), section.take_list(key).filter(|list| !list.is_empty()));
        }
        Ok(())
    }

    pub(super) fn feature(&mut self, kind: &str, section: &mut Section) -> Result<()> {
        match kind {
            "ratelimit" => return self.rate_limits(section),
            "read_only" => {
                self.set("swift.read_only.enabled", section.take_switch("read_only"));
                self.set("swift.read_only.allow_deletes", section.take_switch("allow_deletes"));
            }
            "domain_remap" => {
                let domains =
                    section.take_list("storage_domain").unwrap_or_else(|| vec!["example.com".into()]);
                self.set("swift.storage_domains", Some(domains));
                section.take("reseller_prefixes");
                section.options.retain(|key, value| (key.as_str(), value.as_str()) != ("path_root", "v1"));
            }
            "s3api" => {
                self.set("s3.region", section.take("location"));
                self.set("s3.domains", section.take_list("storage_domain").filter(|list| !list.is_empty()));
                self.set(
                    "s3.list_every_bucket",
                    Some(section.take_switch("check_bucket_owner") != Some(true)),
                );
            }
            "etag_quoter" => self.set("swift.quote_etags", section.take_switch("enable_by_default")),
            "crossdomain" => self.set("swift.cross_domain_policy", section.take("cross_domain_policy")),
            "tempurl" | "formpost" => {
                let digests = section.take("allowed_digests").map(|text| text.to_lowercase());
                self.set(
                    "swift.allowed_digests",
                    digests.as_deref().map(|it| Vec::from_iter(it.split_whitespace())),
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn rate_limits(&mut self, section: &mut Section) -> Result<()> {
        let rate = section.take_number("account_ratelimit")?.filter(|rate| *rate > 0.0);
        self.set("swift.rate_limits.container_changes", rate);
        self.seconds(section, "max_sleep_time_seconds", "swift.rate_limits.max_wait")?;
        self.seconds(section, "rate_buffer_seconds", "swift.rate_limits.catch_up")?;
        self.set("swift.rate_limits.exempt_accounts", section.take_list("account_whitelist"));
        self.set("swift.rate_limits.blocked_accounts", section.take_list("account_blacklist"));
        for (prefix, name) in
            [("container_ratelimit_", "object_writes"), ("container_listing_ratelimit_", "listings")]
        {
            let mut steps = Vec::new();
            for (objects, rate) in section.take_prefixed(prefix) {
                let key = format!("{prefix}{objects}");
                steps.push((section.number(&key, &objects)? as i64, section.number(&key, &rate)?));
            }
            steps.sort_by_key(|(objects, _)| *objects);
            let table = |(objects, rate): (i64, f64)| {
                Table::from_iter([("objects".into(), objects.into()), ("rate".into(), rate.into())])
            };
            let steps = Vec::from_iter(steps.into_iter().filter(|(_, rate)| *rate > 0.0).map(table));
            self.set(&format!("swift.rate_limits.{name}"), Some(steps).filter(|steps| !steps.is_empty()));
        }
        Ok(())
    }

    pub(super) fn constraints(&mut self, section: &mut Section) -> Result<()> {
        self.set("swift.max_file_size", section.take_number("max_file_size")?.map(|bytes| bytes as i64));
        Ok(())
    }

    /// A policy's number of copies is in its ring, not here.
    pub(super) fn policy(section: &mut Section) -> Table {
        let index = section.name.rsplit(':').next().unwrap_or_default().to_owned();
        let name = section.take("name").unwrap_or_else(|| format!("Policy-{index}"));
        let mut aliases = section.take_list("aliases").unwrap_or_default();
        aliases.retain(|alias| !alias.eq_ignore_ascii_case(&name));
        let mut table = Table::from_iter([("name".into(), name.into())]);
        table.extend((!aliases.is_empty()).then(|| ("aliases".into(), aliases.into())));
        table.extend(section.take_switch("default").filter(|it| *it).map(|it| ("default".into(), it.into())));
        table
    }
}
