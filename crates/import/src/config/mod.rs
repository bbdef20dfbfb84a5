//! From `proxy-server.conf` and `swift.conf` to Apus's settings, accounting for every option.

mod auth;
mod leftovers;
mod paste;
mod proxy;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use self::paste::Section;

/// Swift's filters whose work Apus always does.
const BUILT_IN: &str = "account_quotas backend_ratelimit bulk catch_errors container_quotas copy crossdomain dlo \
     domain_remap etag_quoter formpost gatekeeper healthcheck listing_formats memcache proxy_logging ratelimit \
     read_only s3api slo staticweb symlink tempurl versioned_writes";
/// Those of them that a site may have left out on purpose.
const OPTIONAL: &str = "bulk crossdomain formpost s3api staticweb symlink tempurl";
const LOADERS: [&str; 3] = ["use", "paste.filter_factory", "paste.app_factory"];
const WSGI_FOLDER: &str = "/run/apus-wsgi";

pub struct Translation {
    /// TOML, which holds the files' keys and passwords.
    pub settings: String,
    /// A paste file for the WSGI host, if any filter needs it.
    pub filters: Option<String>,
    /// Names every option that has no setting, and no value of one.
    pub report: String,
}

#[derive(Default)]
struct Translator {
    settings: Table,
    /// By reason.
    needless: BTreeMap<&'static str, Vec<String>>,
    unsupported: Vec<String>,
    hosted: Vec<Section>,
}

/// The files may come in any order.
pub fn translate(files: &[PathBuf]) -> Result<Translation> {
    let mut sections = Vec::new();
    files.iter().try_for_each(|file| paste::read(file, &mut sections))?;
    Translator::default().run(sections)
}

impl Translator {
    fn run(mut self, mut sections: Vec<Section>) -> Result<Translation> {
        let mut take =
            |name: &str| sections.iter().position(|it| it.name == name).map(|at| sections.remove(at));
        let pipeline = take("pipeline:main").and_then(|mut section| section.take("pipeline"));
        let (defaults, mut kinds) = (take("DEFAULT").unwrap_or_default(), BTreeSet::new());
        let names = Vec::from_iter(pipeline.iter().flat_map(|names| names.split_whitespace()));
        let mut seen = BTreeSet::new();
        for name in names.iter().filter(|name| seen.insert(**name)) {
            let section = take(&format!("filter:{name}")).or_else(|| take(&format!("app:{name}")));
            let section = match (section, name.strip_prefix("egg:")) {
                (None, Some(_)) => Section {
                    name: format!("filter:{}", name.rsplit('#').next().unwrap_or(name)),
                    options: [("use".into(), name.to_string())].into(),
                    ..Section::default()
                },
                (section, _) => {
                    section.with_context(|| format!("the pipeline names {name}, which has no section"))?
                }
            };
            kinds.extend(section.kind());
            self.stage(section)?;
        }
        let mut server = defaults.clone();
        self.server(&mut server)?;
        self.account_for("proxy", server);
        let mut is_swifts = pipeline.is_some();

        let mut policies = Vec::new();
        for mut section in sections {
            let kind = section.name.split(':').next().unwrap_or_default().to_owned();
            match kind.as_str() {
                "storage-policy" => policies.push(Self::policy(&mut section)),
                "swift-constraints" => self.constraints(&mut section)?,
                "swift-hash" | "proxy-server" => {}
                _ => {
                    self.needless
                        .entry("the pipeline doesn't use it")
                        .or_default()
                        .push(format!("[{}]", section.name));
                    continue;
                }
            }
            is_swifts = true;
            self.account_for(&kind, section);
        }
        ensure!(
            is_swifts,
            "these files have no [pipeline:main] and no policy; give proxy-server.conf and swift.conf"
        );
        self.set("policies", Some(policies).filter(|policies| !policies.is_empty()));
        let added =
            Vec::from_iter(OPTIONAL.split(' ').filter(|kind| pipeline.is_some() && !kinds.contains(*kind)));
        if !added.is_empty() {
            self.unsupported.push(format!("leaving out {}: Apus always has them", added.join(", ")));
        }
        if kinds.contains("s3api") && !self.hosted.is_empty() {
            self.unsupported
                .push("filters for S3 requests: those are refused until you set wsgi.allow_s3".into());
        }
        self.set("wsgi.folder", (!self.hosted.is_empty()).then_some(WSGI_FOLDER));
        Ok(Translation {
            settings: toml::to_string(&self.settings)?,
            filters: (!self.hosted.is_empty()).then(|| self.paste_file(&defaults)),
            report: self.report(),
        })
    }

    fn stage(&mut self, mut section: Section) -> Result<()> {
        let Some(kind) = section.kind().filter(|kind| kind != "name_check") else {
            match section.name.starts_with("app:") {
                true => self
                    .unsupported
                    .push(format!("[{}]: an app other than Swift's proxy server", section.name)),
                false => self.hosted.push(section),
            }
            return Ok(());
        };
        section.options.retain(|key, _| !LOADERS.contains(&key.as_str()));
        match kind.as_str() {
            "proxy" | "server" => self.server(&mut section)?,
            "tempauth" => self.tempauth(&mut section)?,
            "authtoken" => self.authtoken(&mut section)?,
            "s3token" => {
                section.take("reseller_prefix");
                // Whichever comes first in the pipeline, authtoken's values stand.
                let mut apart = Self::default();
                apart.authtoken(&mut section)?;
                if let Some(Value::Table(auth)) = apart.settings.remove("auth") {
                    self.settings.entry("auth").or_insert(auth.into());
                }
            }
            "keystoneauth" => self.keystoneauth(&mut section),
            _ if BUILT_IN.split_whitespace().any(|known| known == kind) => {
                self.feature(&kind, &mut section)?
            }
            _ => {
                self.unsupported.push(format!("[{}]: Apus has no {kind}", section.name));
                return Ok(());
            }
        }
        self.account_for(&kind, section);
        Ok(())
    }

    /// Sorts what is left of a section into needless and unsupported.
    fn account_for(&mut self, kind: &str, section: Section) {
        for (key, value) in &section.options {
            let key = key.trim_start_matches("set ").trim();
            let option = format!("[{}] {key}", section.name);
            match (leftovers::reason(kind, key, value), leftovers::fixed_value(kind, key)) {
                (Some(reason), _) => self.needless.entry(reason).or_default().push(option),
                (None, _) if kind == "memcache" => {
                    self.needless.entry("Apus has no memcached").or_default().push(option)
                }
                (None, Some(fixed)) => {
                    self.unsupported.push(format!("{option}: in Apus it is always {fixed}"))
                }
                (None, None) => self.unsupported.push(option),
            }
        }
    }

    /// Sets a dotted name, if there is a value.
    fn set(&mut self, name: &str, value: Option<impl Into<Value>>) {
        fn insert(table: &mut Table, name: &str, value: Value) {
            match name.split_once('.') {
                None => _ = table.insert(name.to_owned(), value),
                Some((first, rest)) => {
                    if let Value::Table(inner) = table.entry(first).or_insert(Table::new().into()) {
                        insert(inner, rest, value);
                    }
                }
            }
        }
        if let Some(value) = value {
            insert(&mut self.settings, name, value.into());
        }
    }

    fn seconds(&mut self, section: &mut Section, key: &str, name: &str) -> Result<()> {
        let time =
            section.take_number(key)?.map(|seconds| Duration::from_millis((seconds * 1e3).round() as u64));
        self.set(name, time.map(|time| humantime::format_duration(time).to_string()));
        Ok(())
    }

    fn paste_file(&self, defaults: &Section) -> String {
        let names = String::from_iter(
            self.hosted.iter().map(|it| format!("{} ", it.name.trim_start_matches("filter:"))),
        );
        let mut text = format!(
            "[pipeline:main]\npipeline = {names}apus\n\n[app:apus]\nuse = call:apus_wsgi:app_factory\n"
        );
        for section in self.hosted.iter().chain([defaults]).filter(|section| !section.options.is_empty()) {
            text += &format!("\n[{}]\n", section.name);
            // `%(name)s` is paste's own, and any other percent sign has to be doubled again.
            let escape = |value: &str| value.replace('%', "%%").replace("%%(", "%(");
            text.extend(section.options.iter().map(|(key, value)| format!("{key} = {}\n", escape(value))));
        }
        text
    }

    fn report(&self) -> String {
        let mut text = String::new();
        let mut list = |title: &str, lines: &[String]| {
            if !lines.is_empty() {
                text += &format!("{title}:\n  {}\n", lines.join("\n  "));
            }
        };
        for (reason, options) in &self.needless {
            list(&format!("No longer needed, as {reason}"), options);
        }
        list("For the WSGI host", &Vec::from_iter(self.hosted.iter().map(|it| format!("[{}]", it.name))));
        list("Not supported", &self.unsupported);
        text
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_packaged_service_may_write_to_the_wsgi_folder() {
        let line = super::WSGI_FOLDER.replace("/run/", "RuntimeDirectory=");
        assert!(include_str!("../../../../packaging/apus.service").lines().any(|it| it == line));
    }
}
