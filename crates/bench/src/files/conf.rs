//! swift-bench's conf files. INI libraries forget a value's line, which a message needs, so lines are read here.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use apus_client::Url;

use crate::source::{Source, read_bytes};
use crate::values;
use crate::workload::Phases;

const MAX_OBJECT_SOURCES_BYTES: u64 = 1 << 30;
const KEYS: &[&str] = &[
    "auth",
    "user",
    "key",
    "auth_version",
    "url",
    "timeout",
    "concurrency",
    "put_concurrency",
    "get_concurrency",
    "del_concurrency",
    "object_size",
    "lower_object_size",
    "upper_object_size",
    "object_sources",
    "num_objects",
    "num_gets",
    "num_containers",
    "container_name",
    "policy_name",
    "delete",
    "delay",
    "use_proxy",
    // These have no effect.
    "account",
    "devices",
    "bench_clients",
    "log-level",
    "log_level",
    "log_name",
];

/// What a conf file says of the endpoint.
#[derive(Default)]
pub struct Conf {
    pub auth_url: Option<Url>,
    pub user: Option<String>,
    pub key: Option<String>,
    pub auth_version: Option<String>,
    pub storage_url: Option<Url>,
    pub timeout: Option<Duration>,
}

pub fn parse_conf(source: &Source) -> Result<(Phases, Conf)> {
    let file = Entries::read(source)?;
    file.bare("use_proxy", |text| {
        ensure!(
            values::yes_or_no(text)?,
            "going straight to Swift's object servers isn't offered; set it to yes"
        );
        Ok(())
    })?;
    let conf = Conf {
        auth_url: file.bare("auth", str::parse)?,
        user: file.verbatim("user", |text| Ok(text.to_owned()))?,
        key: file.verbatim("key", |text| Ok(text.to_owned()))?,
        auth_version: file.bare("auth_version", |text| Ok(text.to_owned()))?,
        storage_url: file.bare("url", str::parse)?,
        timeout: file.bare("timeout", values::positive_time)?,
    };

    let defaults = Phases::default();
    // As in swift-bench, `concurrency` beats the three others, and equal bounds yield to `object_size`.
    let all = file.bare("concurrency", values::users)?;
    let users = |key| anyhow::Ok(all.or(file.bare(key, values::users)?).unwrap_or(defaults.put_users));
    let size = file.bare("object_size", values::size)?;
    let lower = file.bare("lower_object_size", values::size)?;
    let upper = file.bare("upper_object_size", values::size)?;
    let sizes = match (lower.unwrap_or(10), upper.or(lower.and(size)).unwrap_or(10)) {
        (least, most) if least < most => least..=most,
        (least, most) if least == most => size.or(upper).map_or(defaults.sizes.clone(), |size| size..=size),
        (least, most) => {
            let key = if lower.is_some() { "lower_object_size" } else { "upper_object_size" };
            return Err(file.fault(key, format_args!("the lower size, {least}, is above the upper, {most}")));
        }
    };
    let phases = Phases {
        name: source.stem(),
        put_users: users("put_concurrency")?,
        get_users: users("get_concurrency")?,
        delete_users: users("del_concurrency")?,
        sizes,
        sources: file.verbatim("object_sources", object_sources)?.unwrap_or_default().into(),
        objects: file.bare("num_objects", values::positive_count)?.unwrap_or(defaults.objects),
        gets: file.bare("num_gets", values::count)?.unwrap_or(defaults.gets),
        containers: file.bare("num_containers", values::containers)?.unwrap_or(defaults.containers),
        container_name: file.bare("container_name", values::name)?,
        policy: file.bare("policy_name", values::name)?,
        delete: file.bare("delete", values::yes_or_no)?.unwrap_or(defaults.delete),
        delay: file.bare("delay", values::time)?.unwrap_or_default(),
        time_limit: None,
    };
    Ok((phases, conf))
}

fn object_sources(paths: &str) -> Result<Vec<Vec<u8>>> {
    let mut room = MAX_OBJECT_SOURCES_BYTES;
    let read = |path| read_bytes(Path::new(path), room).inspect(|bytes| room -= bytes.len() as u64);
    paths.split_whitespace().map(read).collect()
}

/// The values of `[bench]` and `[DEFAULT]`, with their lines.
struct Entries<'a> {
    source: &'a Source,
    values: HashMap<String, (usize, String)>,
}

impl<'a> Entries<'a> {
    fn read(source: &'a Source) -> Result<Self> {
        ensure!(
            !source.is_json(),
            "{} is JSON; a scenario file is for `apus bench run-scenario`",
            source.name
        );
        let mut sections: HashMap<String, HashMap<String, (usize, String)>> = HashMap::new();
        let (mut section, mut last_key) = (None, String::new());
        for (number, whole_line) in (1..).zip(source.text.lines()) {
            let line = whole_line.trim();
            if line.is_empty() || line.starts_with(['#', ';']) {
                continue;
            }
            if let Some(heading) = line.strip_prefix('[') {
                let (name, _) =
                    heading.split_once(']').ok_or_else(|| source.fault(number, "a ] is missing"))?;
                sections.entry(section.insert(name.trim().to_lowercase()).clone()).or_default();
                continue;
            }
            let name =
                section.as_ref().ok_or_else(|| source.fault(number, "a [bench] line must come first"))?;
            let Some(values) = sections.get_mut(name).filter(|_| name == "bench" || name == "default") else {
                continue;
            };
            let Some((key, value)) = line.split_once(['=', ':']) else {
                let goes_on = last_key == "object_sources" && whole_line.starts_with(char::is_whitespace);
                let list = values.get_mut(&last_key).filter(|_| goes_on);
                // The line isn't quoted, since it may hold the key.
                list.ok_or_else(|| source.fault(number, "expected NAME = VALUE"))?.1.extend([" ", line]);
                continue;
            };
            last_key = key.trim().to_lowercase();
            if !KEYS.contains(&last_key.as_str()) {
                source.unknown_key(&last_key, KEYS, || number)?;
            }
            if let Some((first, _)) =
                values.insert(last_key.clone(), (number, value.trim().replace("%%", "%")))
            {
                return Err(source.fault(number, format_args!("{last_key} is already set on line {first}")));
            }
        }
        ensure!(sections.contains_key("bench"), "{} has no [bench] section", source.name);
        let values = ["default", "bench"].into_iter().filter_map(|name| sections.remove(name)).flatten();
        Ok(Self { source, values: values.collect() })
    }

    fn fault(&self, key: &str, cause: impl std::fmt::Display) -> anyhow::Error {
        self.source.fault(self.values.get(key).map_or(1, |(line, _)| *line), format_args!("{key}: {cause:#}"))
    }

    /// An empty value counts as absent.
    fn verbatim<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let value = self.values.get(key).filter(|(_, text)| !text.is_empty());
        value.map(|(_, text)| parse(text).map_err(|cause| self.fault(key, cause))).transpose()
    }

    /// For a value that can't itself hold quotes, or what looks like a comment.
    fn bare<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        self.verbatim(key, |text| {
            let comment = [" #", " ;", "\t#", "\t;"].iter().filter_map(|mark| text.find(mark)).min();
            parse(text[..comment.unwrap_or(text.len())].trim().trim_matches(['"', '\'']))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Source, parse_conf};

    const FILE: &str = "# nightly\n[DEFAULT]\nnum_gets = 5\nnum_objects = 6\n\n [Bench]\n\
        auth: \"http://host/auth/v1.0\"\n\tKey = a #b=%%\nput_concurrency=3\nnum_objects = 70 ; was 7\n\
        lower_object_size = 1k\nupper_object_size = 2k\nurl =\ndelete = No\nlog-level = INFO\n[other]\nanything";

    #[test]
    fn a_conf_reads_as_people_write_it() {
        let (phases, conf) = parse_conf(&Source::new("f", FILE)).unwrap();
        assert_eq!((phases.objects, phases.gets, phases.put_users, phases.get_users), (70, 5, 3, 10));
        assert_eq!((phases.sizes, phases.delete, phases.containers), (1024..=2048, false, 20));
        assert_eq!((conf.key.as_deref(), conf.storage_url), (Some("a #b=%"), None));
        assert_eq!(conf.auth_url.unwrap().target(), "/auth/v1.0");
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (right, wrong, expected) in [
            ("=3", "=many", "line 9: put_concurrency: \"many\" isn't a whole number"),
            ("put_concurrency", "put_concurency", "line 9: \"put_concurency\" isn't a known key"),
            ("= 1k", "= 3k", "line 11: lower_object_size: the lower size, 3072, is above"),
            ("url =", "url", "line 13: expected NAME = VALUE"),
            ("url =", "key = c", "line 13: key is already set on line 8"),
            ("url =", "use_proxy = no", "line 13: use_proxy: going straight"),
            ("url =", "object_sources = /nowhere", "line 13: object_sources: can't read /nowhere"),
            ("= No", "= maybe", "line 14: delete: \"maybe\" is neither"),
            ("[DEFAULT]", "", "line 3: a [bench] line must come first"),
            ("Bench", "bnech", "has no [bench] section"),
        ] {
            let message =
                parse_conf(&Source::new("f", &FILE.replace(right, wrong))).err().unwrap().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
