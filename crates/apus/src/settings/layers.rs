//! Lays variables over a TOML file, and traces each mistake to the line or variable that holds it.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::shape::Shape;
use super::spelling::likely;

pub(super) const VARIABLE_PREFIX: &str = "APUS_";

pub(super) fn variable_for(setting: &str) -> String {
    format!("{VARIABLE_PREFIX}{}", setting.replace(['.', '-'], "_").to_uppercase())
}

/// Settings that lie in two types. A section, or a list of them, may have some keys in each.
pub(super) struct Split<A, B> {
    pub first: A,
    pub second: B,
    /// Where a key that only the second type has is set, if any is.
    pub beyond_first: Option<String>,
}

/// Reads settings from the text of a file and from `APUS_*` variables, which win. `other_variables` are those
/// that have a meaning without being settings.
pub(super) fn read<A: DeserializeOwned, B: DeserializeOwned>(
    file: Option<(&Path, &str)>,
    variables: &[(String, String)],
    other_variables: &[String],
) -> Result<Split<A, B>> {
    let shapes = [Shape::of::<A>(), Shape::of::<B>()];
    let shape = shapes[0].clone().joined(shapes[1].clone());
    let mut layers = Layers { settings: shape.settings(), origins: Vec::new() };
    let mut table = match file {
        Some((path, text)) => layers.read_file(path, text, &shape)?,
        None => DeTable::new(),
    };
    for (name, text) in variables.iter().filter(|(name, _)| !other_variables.contains(name)) {
        layers.read_variable(name, text, &mut table, other_variables)?;
    }
    let mut left_out = Vec::new();
    let first = layers.part(table.clone(), &shapes[0], &mut left_out)?;
    let beyond_first = left_out.first().map(|&origin| layers.origins[origin].clone());
    Ok(Split { first, second: layers.part(table, &shapes[1], &mut left_out)?, beyond_first })
}

/// Drops the keys that `shape` lacks, and notes their origins.
fn narrow(value: &mut DeValue<'_>, shape: &Shape, left_out: &mut Vec<usize>) {
    match (value, shape) {
        (DeValue::Table(table), Shape::Section(fields)) => narrow_table(table, fields, left_out),
        (DeValue::Array(items), Shape::List(item)) => {
            items.iter_mut().for_each(|value| narrow(value.get_mut(), item, left_out));
        }
        _ => {}
    }
}

fn narrow_table(table: &mut DeTable<'_>, fields: &[(&str, Shape)], left_out: &mut Vec<usize>) {
    for (key, mut value) in std::mem::take(table) {
        match fields.iter().find(|field| field.0 == key.get_ref()) {
            Some((_, shape)) => {
                narrow(value.get_mut(), shape, left_out);
                table.insert(key, value);
            }
            None => left_out.push(value.span().start),
        }
    }
}

#[derive(Clone, Copy)]
enum Source<'a> {
    File { path: &'a Path, line_starts: &'a [usize] },
    Variable(&'a str),
}

impl Source<'_> {
    fn place(&self, offset: usize) -> String {
        match self {
            Source::File { path, line_starts } => {
                format!("{}, line {}", path.display(), line_starts.partition_point(|&start| start <= offset))
            }
            Source::Variable(name) => name.to_string(),
        }
    }

    fn origin(&self, offset: usize, setting: &str) -> String {
        match self {
            Source::File { .. } => format!("{}: `{setting}`", self.place(offset)),
            Source::Variable(name) => name.to_string(),
        }
    }
}

struct Layers<'s> {
    settings: Vec<(String, &'s Shape)>,
    /// Where each value comes from. Once checked, a value's span is an index into this, which the errors of
    /// deserializing then carry.
    origins: Vec<String>,
}

impl Layers<'_> {
    fn note(&mut self, origin: String) -> std::ops::Range<usize> {
        self.origins.push(origin);
        self.origins.len() - 1..self.origins.len()
    }

    fn part<T: DeserializeOwned>(
        &mut self,
        mut table: DeTable<'_>,
        shape: &Shape,
        left_out: &mut Vec<usize>,
    ) -> Result<T> {
        if let Shape::Section(fields) = shape {
            narrow_table(&mut table, fields, left_out);
        }
        let root = Spanned::new(self.note("the settings".to_owned()), table);
        T::deserialize(toml::Deserializer::from(root)).map_err(|error| {
            match error.span().and_then(|span| self.origins.get(span.start)) {
                Some(origin) => anyhow!("{origin}: {}", error.message()),
                None => anyhow!("the settings: {}", error.message()),
            }
        })
    }

    fn read_file<'i>(&mut self, path: &Path, text: &'i str, shape: &Shape) -> Result<DeTable<'i>> {
        let line_starts: Vec<_> =
            [0].into_iter().chain(text.match_indices('\n').map(|it| it.0 + 1)).collect();
        let source = Source::File { path, line_starts: &line_starts };
        // The parser's own report quotes the line, which may hold a key.
        let table = DeTable::parse(text).map_err(|error| {
            anyhow!("{}: {}", source.place(error.span().map_or(0, |span| span.start)), error.message())
        })?;
        self.check_table(table.into_inner(), shape, "", source)
    }

    fn read_variable<'i>(
        &mut self,
        name: &str,
        text: &'i str,
        mut table: &mut DeTable<'i>,
        other_variables: &[String],
    ) -> Result<()> {
        let Some((setting, shape)) = self.settings.iter().find(|it| variable_for(&it.0) == name).cloned()
        else {
            return self.unknown_variable(name, other_variables);
        };
        let value = parse_variable(text, shape).map_err(|error| anyhow!("{name}: {error}"))?;
        let value = self.check(Spanned::new(0..0, value), shape, &setting, Source::Variable(name))?;
        let key = |name: &str| Spanned::new(value.span(), name.to_owned().into());
        let mut steps = setting.split('.');
        let last = key(steps.next_back().unwrap_or_default());
        for section in steps {
            let empty = Spanned::new(value.span(), DeValue::Table(DeTable::new()));
            match table.entry(key(section)).or_insert(empty).get_mut() {
                DeValue::Table(inner) => table = inner,
                _ => bail!("{name}: `{section}` is not a section"),
            }
        }
        table.insert(last, value);
        Ok(())
    }

    /// A variable that resembles none of ours may be another program's.
    fn unknown_variable(&self, name: &str, other_variables: &[String]) -> Result<()> {
        let known: Vec<_> = self.settings.iter().map(|it| variable_for(&it.0)).collect();
        let known = known.iter().chain(other_variables).filter_map(|it| it.strip_prefix(VARIABLE_PREFIX));
        match likely(name.trim_start_matches(VARIABLE_PREFIX), known) {
            Some(meant) => bail!("{name} is not a setting; did you mean {VARIABLE_PREFIX}{meant}?"),
            None => tracing::warn!("{name} is not a setting, and is ignored"),
        }
        Ok(())
    }

    fn check<'i>(
        &mut self,
        value: Spanned<DeValue<'i>>,
        shape: &Shape,
        setting: &str,
        source: Source,
    ) -> Result<Spanned<DeValue<'i>>> {
        let span = value.span();
        let origin = source.origin(span.start, setting);
        let checked = match (shape, value.into_inner()) {
            (Shape::Section(_) | Shape::Map(_), DeValue::Table(table)) => {
                DeValue::Table(self.check_table(table, shape, setting, source)?)
            }
            (Shape::Section(_) | Shape::Map(_), _) => bail!("{origin} must be a table, such as [{setting}]"),
            (Shape::List(item), value) => {
                let items = match value {
                    DeValue::Array(items) => items.into_iter().collect(),
                    single => vec![Spanned::new(span, single)],
                };
                let items = items.into_iter().map(|it| self.check(it, item, setting, source));
                DeValue::Array(items.collect::<Result<_>>()?)
            }
            // Said here because serde's message would quote the value, which may be a key.
            (Shape::Text, value) if !value.is_str() => bail!("{origin} must be text, in quotes"),
            (_, DeValue::Table(table)) => DeValue::Table(self.check_table(table, shape, setting, source)?),
            (_, DeValue::Array(items)) => {
                let items = items.into_iter().map(|it| self.check(it, &Shape::Other, setting, source));
                DeValue::Array(items.collect::<Result<_>>()?)
            }
            (_, value) => value,
        };
        Ok(Spanned::new(self.note(origin), checked))
    }

    fn check_table<'i>(
        &mut self,
        table: DeTable<'i>,
        shape: &Shape,
        section: &str,
        source: Source,
    ) -> Result<DeTable<'i>> {
        let dotted = |key: &str| if section.is_empty() { key.to_owned() } else { format!("{section}.{key}") };
        let mut checked = DeTable::new();
        for (key, value) in table {
            let setting = dotted(key.get_ref());
            let inner = match shape {
                Shape::Section(fields) => match fields.iter().find(|it| it.0 == key.get_ref()) {
                    Some((_, inner)) => inner,
                    None => {
                        let siblings: Vec<_> = fields.iter().map(|it| it.0).collect();
                        let advice = self.advice(key.get_ref(), &siblings);
                        bail!("{}: `{setting}` is not a setting; {advice}", source.place(key.span().start));
                    }
                },
                Shape::Map(inner) => inner,
                _ => &Shape::Other,
            };
            let value = self.check(value, inner, &setting, source)?;
            checked.insert(Spanned::new(value.span(), key.into_inner()), value);
        }
        Ok(checked)
    }

    fn advice(&self, key: &str, siblings: &[&str]) -> String {
        if let Some(meant) = likely(key, siblings.iter().copied()) {
            return format!("did you mean `{meant}`?");
        }
        match likely(key, self.settings.iter().map(|it| it.0.as_str())).map(|it| (it, it.rsplit_once('.'))) {
            Some((_, Some((section, meant)))) => format!("did you mean `{meant}`, under [{section}]?"),
            Some((meant, None)) => format!("did you mean `{meant}`, above the first [section]?"),
            None => format!("here they are `{}`", siblings.join("`, `")),
        }
    }
}

/// A variable's text as the value that its setting calls for. Only tables need TOML's syntax.
fn parse_variable<'i>(text: &'i str, shape: &Shape) -> Result<DeValue<'i>> {
    let trimmed = text.trim();
    let as_toml = || match DeValue::parse(trimmed) {
        Ok(value) => Ok(value.into_inner()),
        Err(error) => Err(anyhow!("{}; this variable is written as a TOML value", error.message())),
    };
    Ok(match shape {
        Shape::Text => DeValue::String(text.into()),
        Shape::Switch => DeValue::Boolean(match trimmed.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => true,
            "false" | "no" | "off" | "0" => false,
            _ => bail!("{text:?} is neither true nor false"),
        }),
        Shape::List(item) if !trimmed.starts_with(['[', '{']) => {
            let items = text.split(',').map(str::trim).filter(|it| !it.is_empty());
            let items = items.map(|it| Ok(Spanned::new(0..0, parse_variable(it, item)?)));
            DeValue::Array(items.collect::<Result<_>>()?)
        }
        Shape::List(_) | Shape::Map(_) | Shape::Section(_) => as_toml()?,
        Shape::Other => as_toml().unwrap_or_else(|_| DeValue::String(trimmed.into())),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::path::{Path, PathBuf};
    use std::time::Duration;

    use bytesize::ByteSize;
    use serde::Deserialize;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Sample {
        data: Vec<PathBuf>,
        secret: Option<String>,
        repair: Repair,
        users: Vec<User>,
        limits: BTreeMap<String, User>,
    }

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Repair {
        #[serde(with = "humantime_serde")]
        delay: Duration,
        batch_size: ByteSize,
        workers: u8,
        enabled: bool,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct User {
        key: String,
    }

    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Later {
        users: Vec<Nickname>,
        motto: String,
    }

    #[derive(Deserialize)]
    struct Nickname {
        nickname: Option<String>,
    }

    #[test]
    fn a_second_type_takes_its_keys_from_the_same_sections() {
        let split = split("[[users]]\nkey = 'k'\nnickname = 'n'", &[("APUS_MOTTO", "up")]).unwrap();
        assert_eq!((&*split.first.users[0].key, split.second.users[0].nickname.as_deref()), ("k", Some("n")));
        assert_eq!(split.second.motto, "up");
        assert!(split.beyond_first.is_some());
        let beyond = |file| self::split(file, &[]).unwrap().beyond_first;
        assert_eq!(beyond("[[users]]\nkey = 'k'"), None);
        assert_eq!(
            beyond("[[users]]\nkey = 'k'\nnickname = 'n'").unwrap(),
            "a.toml, line 3: `users.nickname`"
        );
    }

    fn read(file: &str, variables: &[(&str, &str)]) -> Result<Sample, String> {
        split(file, variables).map(|split| split.first)
    }

    fn split(file: &str, variables: &[(&str, &str)]) -> Result<super::Split<Sample, Later>, String> {
        let variables: Vec<_> = variables.iter().map(|it| (it.0.to_owned(), it.1.to_owned())).collect();
        super::read(Some((Path::new("a.toml"), file)), &variables, &["APUS_CONFIG".to_owned()])
            .map_err(|error| error.to_string())
    }

    #[test]
    fn every_kind_of_setting_has_a_variable() {
        let variables = [
            ("APUS_DATA", "/a, /b c"),
            ("APUS_SECRET", "12345"),
            ("APUS_REPAIR_DELAY", "1h 30m"),
            ("APUS_REPAIR_BATCH_SIZE", "4 MiB"),
            ("APUS_REPAIR_WORKERS", "7"),
            ("APUS_REPAIR_ENABLED", "Yes"),
            ("APUS_USERS", r#"[{ key = "a,b" }]"#),
            ("APUS_LIMITS", r#"{ x = { key = "k" } }"#),
        ];
        let delay = Duration::from_secs(5400);
        let expected = Sample {
            data: vec!["/a".into(), "/b c".into()],
            secret: Some("12345".to_owned()),
            repair: Repair { delay, batch_size: ByteSize(4 << 20), workers: 7, enabled: true },
            users: vec![User { key: "a,b".to_owned() }],
            limits: [("x".to_owned(), User { key: "k".to_owned() })].into(),
        };
        assert_eq!(read("", &variables), Ok(expected));
    }

    #[test]
    fn a_variable_replaces_one_setting_and_leaves_its_section() {
        let file = "data = ['/a', '/b']\n[repair]\nworkers = 1\nenabled = true";
        let sample = read(file, &[("APUS_REPAIR_WORKERS", "2"), ("APUS_DATA", "/c")]).unwrap();
        assert_eq!((sample.repair.workers, sample.repair.enabled), (2, true));
        assert_eq!(sample.data, [Path::new("/c")]);
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_any_other() {
        let sample = read("\u{feff}data = '/a'\r\n\r\n[repair]\r\nworkers = 3\r\n", &[]).unwrap();
        assert_eq!((sample.data, sample.repair.workers), (vec!["/a".into()], 3));
    }

    #[test]
    fn a_mistake_in_the_file_is_traced_to_its_line() {
        for (file, message) in [
            ("\n[repair]\ndealy = '1s'", "line 3: `repair.dealy` is not a setting; did you mean `delay`?"),
            ("[repiar]", "line 1: `repiar` is not a setting; did you mean `repair`?"),
            ("workers = 1", "line 1: `workers` is not a setting; did you mean `workers`, under [repair]?"),
            ("[repair]\ndata = '/a'", "did you mean `data`, above the first [section]?"),
            ("[[users]]\nkye = 'a'", "line 2: `users.kye` is not a setting; did you mean `key`?"),
            ("[limits.x]\ncolour = 'a'", "line 2: `limits.x.colour` is not a setting; here they are `key`"),
            ("\n[[users]]", "line 2: `users`: missing field `key`"),
            ("[repair]\n\nworkers = 300", "line 3: `repair.workers`: invalid value: integer `300`"),
            ("[repair]\ndelay = 'soon'", "line 2: `repair.delay`: invalid value: string \"soon\""),
            ("repair = 1", "line 1: `repair` must be a table, such as [repair]"),
        ] {
            let error = read(file, &[]).unwrap_err();
            assert!(error.starts_with("a.toml, line") && error.contains(message), "{error}");
        }
    }

    #[test]
    fn a_mistake_in_a_variable_is_traced_to_it() {
        for (name, value, message) in [
            (
                "APUS_REPAIR_DEALY",
                "1s",
                "APUS_REPAIR_DEALY is not a setting; did you mean APUS_REPAIR_DELAY?",
            ),
            ("APUS_CONFG", "a", "APUS_CONFG is not a setting; did you mean APUS_CONFIG?"),
            ("APUS_REPAIR_WORKERS", "many", "APUS_REPAIR_WORKERS: invalid type: string \"many\""),
            ("APUS_REPAIR_ENABLED", "maybe", "APUS_REPAIR_ENABLED: \"maybe\" is neither true nor false"),
        ] {
            let error = read("[repair]\nworkers = 1", &[(name, value)]).unwrap_err();
            assert!(error.starts_with(message), "{error}");
        }
    }

    #[test]
    fn variables_of_other_programs_are_let_be() {
        let variables = [("APUS_SERVICE_HOST", "a"), ("APUS_PORT", "b"), ("APUS_CONFIG", "c")];
        assert_eq!(read("", &variables), Ok(Sample::default()));
    }

    #[test]
    fn a_mistyped_secret_is_not_repeated() {
        for file in ["secret = 271828", "secret = \"271828", "secret = a271828", "[[users]]\nkey = 271828"] {
            let error = read(file, &[]).unwrap_err();
            assert!(error.starts_with("a.toml, line") && !error.contains("271828"), "{error}");
        }
    }
}
