//! ssbench's scenario files.

use std::fmt::Display;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::json_line::line_of;
use crate::source::Source;
use crate::values;
use crate::workload::{Class, Scenario};

const MAX_CLASSES: usize = 100;
const MAX_INITIAL_FILES: u64 = 100_000_000;
const CLASS_KEYS: &[&str] = &["name", "size_min", "size_max", "crud_profile"];
const KEYS: &[&str] = &[
    "name",
    "sizes",
    "initial_files",
    "crud_profile",
    "operation_count",
    "run_seconds",
    "user_count",
    "container_base",
    "container_count",
    "container_concurrency",
    "delete_after",
    "policy",
];

pub fn parse_scenario(source: &Source) -> Result<Scenario> {
    ensure!(!source.text.trim().is_empty(), "{} is empty", source.name);
    let value = serde_json::from_str(&source.text).map_err(|error| syntax_fault(source, &error))?;
    let root = Node { source, path: Vec::new(), value: &value };
    root.check_keys(KEYS)?;
    Ok(Scenario {
        name: root.optional("name", |name| Ok(name.to_owned()))?.unwrap_or_else(|| source.stem()),
        classes: classes(&root)?,
        users: root.optional("user_count", values::users)?,
        operations: root.optional("operation_count", values::count)?.filter(|count| *count > 0),
        duration: root.optional("run_seconds", values::time)?.filter(|time| !time.is_zero()),
        container_base: root.optional("container_base", values::name)?.unwrap_or_else(|| "ssbench".into()),
        containers: root.optional("container_count", values::containers)?.unwrap_or(100),
        container_concurrency: root.optional("container_concurrency", values::users)?.unwrap_or(10),
        delete_after: root.optional("delete_after", values::whole_seconds)?,
        policy: root.optional("policy", values::name)?,
        keep_objects: false,
    })
}

fn syntax_fault(source: &Source, error: &serde_json::Error) -> anyhow::Error {
    let line = source.text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.as_bytes().get(error.column().saturating_sub(1)..).unwrap_or_default();
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let advice = match String::from_utf8_lossy(rest).chars().next() {
        _ if source.text.to_lowercase().contains("[bench]") => "; a conf file is for `apus bench phases`",
        _ if cause == "trailing comma" => "; remove the comma before this bracket",
        _ if error.is_eof() => "; the file ends too soon",
        Some('/' | '#') => "; JSON has no comments",
        Some('\'' | '“' | '”' | '‘') => "; JSON takes only straight double quotes",
        Some('\u{a0}') => "; this is a no-break space, so type a plain one",
        _ if cause.starts_with("expected `,`") => "; is a comma missing before this?",
        _ if cause == "expected value" && error.column() == 1 => "; a scenario starts with {",
        _ if cause == "expected value" => "; write a number in digits, or text in double quotes",
        _ => "",
    };
    source.fault(error.line().max(1), format_args!("not JSON at column {}: {cause}{advice}", error.column()))
}

fn classes(root: &Node) -> Result<Vec<Class>> {
    let sizes = root.required("sizes")?;
    let nodes = sizes.items()?;
    if !(1..=MAX_CLASSES).contains(&nodes.len()) {
        return Err(sizes.fault(format_args!("must list from 1 to {MAX_CLASSES} size classes")));
    }
    let common_profile = root.get("crud_profile").map(|node| profile(&node)).transpose()?;
    let mut classes: Vec<Class> = Vec::new();
    for node in nodes {
        node.check_keys(CLASS_KEYS)?;
        let name = node.required("name")?.read(|name| {
            ensure!(classes.iter().all(|class| class.name != name), "two size classes are named {name:?}");
            Ok(name.to_owned())
        })?;
        let least = node.required("size_min")?.read(values::size)?;
        let most = node.required("size_max")?.read(|text| {
            let most = values::size(text)?;
            ensure!(most >= least, "{most} is below size_min, which is {least}");
            Ok(most)
        })?;
        let profile = node.get("crud_profile").map(|node| profile(&node)).transpose()?.or(common_profile);
        let profile =
            profile.ok_or_else(|| node.fault("has no crud_profile, and neither has the scenario"))?;
        classes.push(Class { name, sizes: least..=most, initial_files: 0, profile });
    }

    let initial_files = root.required("initial_files")?;
    for (name, node) in initial_files.entries()? {
        let Some(class) = classes.iter_mut().find(|class| class.name == name) else {
            let names: Vec<_> = classes.iter().map(|class| &class.name).collect();
            return Err(node.fault(format_args!("no size class has this name; there are {names:?}")));
        };
        class.initial_files = node.read(|text| values::whole(text, 0..=MAX_INITIAL_FILES))?;
    }
    classes.retain(|class| class.initial_files > 0);
    if classes.is_empty() {
        return Err(
            initial_files.fault("some class needs a count above zero, since the counts weigh the classes")
        );
    }
    Ok(classes)
}

fn profile(node: &Node) -> Result<[f64; 4]> {
    let weights = node.items()?.into_iter().map(|item| item.read(|text| values::decimal(text, 0.0..=1e9)));
    let weights: Option<[f64; 4]> = weights.collect::<Result<Vec<_>>>()?.try_into().ok();
    let weights = weights.filter(|weights| weights.iter().sum::<f64>() > 0.0);
    weights.ok_or_else(|| node.fault("must be four weights, not all zero: create, read, update, delete"))
}

/// A value that knows where it stands in the file.
struct Node<'a> {
    source: &'a Source,
    path: Vec<String>,
    value: &'a Value,
}

impl<'a> Node<'a> {
    fn child(&self, step: impl Display, value: &'a Value) -> Self {
        Self { source: self.source, path: [&self.path[..], &[step.to_string()]].concat(), value }
    }

    fn line(&self) -> usize {
        line_of(&self.source.text, &self.path)
    }

    fn fault(&self, cause: impl Display) -> anyhow::Error {
        let place = if self.path.is_empty() { "the scenario".into() } else { self.path.join(".") };
        self.source.fault(self.line(), format_args!("{place}: {cause}"))
    }

    fn items(&self) -> Result<Vec<Self>> {
        let items = self.value.as_array().ok_or_else(|| self.fault("must be a list, in [ ]"))?;
        Ok(items.iter().enumerate().map(|(index, item)| self.child(index, item)).collect())
    }

    fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        let entries = self.value.as_object().ok_or_else(|| self.fault("must be an object, in { }"))?;
        Ok(entries.iter().map(|(key, value)| (key.as_str(), self.child(key, value))).collect())
    }

    fn check_keys(&self, known: &[&str]) -> Result<()> {
        let is_known = |key: &str| known.iter().any(|name| name.eq_ignore_ascii_case(key));
        let mut unknown = self.entries()?.into_iter().filter(|(key, _)| !is_known(key));
        unknown.try_for_each(|(key, node)| self.source.unknown_key(key, known, || node.line()))
    }

    /// A null counts as absent.
    fn get(&self, wanted: &str) -> Option<Self> {
        let (key, value) =
            self.value.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted))?;
        (!value.is_null()).then(|| self.child(key, value))
    }

    fn required(&self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.fault(format_args!("{key:?} is missing or null")))
    }

    fn optional<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(|node| node.read(parse)).transpose()
    }

    /// A number may be in quotes or not.
    fn read<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        match self.value {
            Value::String(text) => parse(text).map_err(|cause| self.fault(cause)),
            Value::Number(number) => parse(&number.to_string()).map_err(|cause| self.fault(cause)),
            _ => Err(self.fault("must be a number or text")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Source, parse_scenario};

    const FILE: &str = r#"{
        "sizes": [
            {"name": "small", "size_min": 10, "size_max": 20},
            {"name": "large", "size_min": "1M", "size_max": 2e6,
             "crud_profile": [1, 0, 0, 0]},
            {"name": "unused", "size_min": 1, "size_max": 1}
        ],
        "initial_files": {"small": 9,
            "large": 1},
        "crud_profile": [3, 4, 2, 2.5],
        "User_Count": 7, "run_seconds": null, "comment": "none"
    }"#;

    #[test]
    fn classes_inherit_the_profile_and_the_defaults_are_ssbenchs() {
        let scenario = parse_scenario(&Source::new("mix.scenario", FILE)).unwrap();
        let classes = scenario.classes.iter().map(|it| (it.sizes.clone(), it.initial_files, it.profile));
        let expected = [(10..=20, 9, [3.0, 4.0, 2.0, 2.5]), (1 << 20..=2_000_000, 1, [1.0, 0.0, 0.0, 0.0])];
        assert_eq!(classes.collect::<Vec<_>>(), expected);
        assert_eq!((scenario.name.as_str(), scenario.users, scenario.duration), ("mix", Some(7), None));
        let containers =
            (scenario.container_base.as_str(), scenario.containers, scenario.container_concurrency);
        assert_eq!(containers, ("ssbench", 100, 10));
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (right, wrong, expected) in [
            ("20}", "5}", "line 3: sizes.0.size_max: 5 is below size_min"),
            ("\"size_min\": 1,", "", "line 6: sizes.2: \"size_min\" is missing"),
            ("\"unused\"", "\"small\"", "line 6: sizes.2.name: two size classes"),
            ("[1, 0, 0, 0]", "[1, 0, 0]", "line 5: sizes.1.crud_profile: must be four weights"),
            ("2.5", "-1", "line 10: crud_profile.3: \"-1\" isn't a number"),
            ("\"large\": 1", "\"lrage\": 1", "line 9: initial_files.lrage: no size class"),
            (": 7", ": 0", "line 11: User_Count: \"0\" isn't a whole number from 1"),
            ("run_seconds", "run_second", "line 11: \"run_second\" isn't a known key; did you mean"),
            ("1}\n", "1},\n", "line 7: not JSON at column 9: trailing comma"),
            ("2.5],", "2.5], // writes", "line 10: not JSON at column 41: key must be a string; JSON has no"),
        ] {
            for line_end in ["\n", "\r\n", "\r"] {
                let source = Source::new("f", &FILE.replace(right, wrong).replace('\n', line_end));
                let message = parse_scenario(&source).err().unwrap().to_string();
                assert!(message.contains(expected), "{message}");
            }
        }
    }
}
