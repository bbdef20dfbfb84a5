//! Swift's configuration files, as sections whose options are used up one by one.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use ini::{Ini, ParseOption};

#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    /// As Swift reads them, which is with any comment that follows a value.
    pub options: BTreeMap<String, String>,
    /// The same without those comments.
    pub bare: BTreeMap<String, String>,
}

/// A value whose option's name has one of these may well hold what looks like a comment.
const VERBATIM: [&str; 3] = ["password", "secret", "cross_domain_policy"];

/// A comment starts with `#` or `;` after a space.
fn uncommented(text: &str) -> &str {
    let comment = [" #", " ;", "\t#", "\t;"].iter().filter_map(|mark| text.find(mark)).min();
    text[..comment.unwrap_or(text.len())].trim_end()
}

/// Stands between the lines of one value while the INI parser has them.
const LINE_BREAK: char = '\u{1}';

/// Reads a file, or as Swift does every `.conf` of a folder, into `sections`.
pub fn read(path: &Path, sections: &mut Vec<Section>) -> Result<()> {
    let unreadable = || format!("cannot read {}", path.display());
    if path.is_dir() {
        let entries = path.read_dir().with_context(unreadable)?.map(|entry| Ok(entry?.path()));
        let mut files = entries.collect::<Result<Vec<_>>>()?;
        files.retain(|file| file.is_file() && file.extension().is_some_and(|ending| ending == "conf"));
        files.sort();
        return files.iter().try_for_each(|file| read(file, sections));
    }
    parse(&std::fs::read_to_string(path).with_context(unreadable)?, sections).with_context(unreadable)
}

pub fn parse(text: &str, sections: &mut Vec<Section>) -> Result<()> {
    // Python skips comments and blank lines even within a value that goes on over several lines.
    let is_content = |line: &&str| !line.trim_start().starts_with(['#', ';']) && !line.trim().is_empty();
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (mut clean, mut indent) = (String::new(), None);
    for (index, line) in text.lines().enumerate().filter(|(_, it)| is_content(it)) {
        let depth = line.len() - line.trim_start().len();
        if indent.is_some_and(|indent| depth > indent) {
            clean.push(LINE_BREAK);
        } else if let Some((name, _)) = line.trim().strip_prefix('[').and_then(|it| it.split_once(']')) {
            // Python ignores what follows a section's name, such as a comment.
            clean += &format!("\n[{name}]");
            indent = None;
            continue;
        } else if line.contains(['=', ':']) && !clean.is_empty() {
            (clean, indent) = (clean + "\n", Some(depth));
        } else {
            return Err(anyhow!("line {} is neither a [section] nor a `name = value` within one", index + 1));
        }
        clean += line.trim();
    }
    let options = ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
    for (name, properties) in &Ini::load_from_str_opt(&clean, options).map_err(|error| anyhow!(error.msg))? {
        let Some(name) = name else { continue };
        let position = sections.iter().position(|section| section.name == name).unwrap_or_else(|| {
            sections.push(Section { name: name.to_owned(), ..Section::default() });
            sections.len() - 1
        });
        for (key, value) in properties {
            let (section, value) = (&mut sections[position], value.replace("%%", "%"));
            let lines = Vec::from_iter(value.split(LINE_BREAK));
            section.options.insert(key.to_owned(), lines.join(" ").trim().to_owned());
            let bare = Vec::from_iter(lines.into_iter().map(uncommented));
            section.bare.insert(key.to_owned(), bare.join(" ").trim().to_owned());
        }
    }
    Ok(())
}

impl Section {
    /// An option's value, unless it is empty.
    pub fn take(&mut self, key: &str) -> Option<String> {
        let plain = self.remove(key);
        self.remove(&format!("set {key}")).or(plain).filter(|value| !value.is_empty())
    }

    fn remove(&mut self, key: &str) -> Option<String> {
        let whole = self.options.remove(key)?;
        let is_verbatim = VERBATIM.iter().any(|word| key.contains(word));
        Some(self.bare.remove(key).filter(|_| !is_verbatim).unwrap_or(whole))
    }

    /// Every option whose name starts so, with the rest of its name.
    pub fn take_prefixed(&mut self, prefix: &str) -> Vec<(String, String)> {
        let taken = self.options.extract_if(.., |key, _| key.starts_with(prefix));
        taken
            .map(|(key, whole)| (key[prefix.len()..].to_owned(), self.bare.remove(&key).unwrap_or(whole)))
            .collect()
    }

    /// A list that is separated by commas.
    pub fn take_list(&mut self, key: &str) -> Option<Vec<String>> {
        let is_stated = self.options.contains_key(key);
        let text = self.take(key).unwrap_or_default();
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        is_stated.then(|| items.map(str::to_owned).collect())
    }

    pub fn take_switch(&mut self, key: &str) -> Option<bool> {
        self.take(key).map(|value| is_true(&value))
    }

    pub fn take_number(&mut self, key: &str) -> Result<Option<f64>> {
        self.take(key).map(|value| self.number(key, &value)).transpose()
    }

    pub fn number(&self, key: &str, value: &str) -> Result<f64> {
        let number = value.parse().ok().filter(|number| (0.0..1e18).contains(number));
        number.with_context(|| format!("[{}] {key} must be a number of 0 or more, not {value:?}", self.name))
    }

    /// Swift's own name for what the section loads, such as `tempauth`. `None` if it isn't Swift's.
    pub fn kind(&self) -> Option<String> {
        let loader = ["use", "paste.filter_factory", "paste.app_factory"]
            .iter()
            .find_map(|it| self.options.get(*it))?;
        let loader = uncommented(loader).to_lowercase().replace('-', "_");
        if loader.contains("keystonemiddleware") && loader.contains("auth_token") {
            return Some("authtoken".into());
        }
        let module = || {
            loader.trim_start_matches("call:").strip_prefix("swift.")?.split(':').next()?.rsplit('.').next()
        };
        loader.strip_prefix("egg:swift#").or_else(module).map(str::to_owned)
    }
}

pub fn is_true(value: &str) -> bool {
    ["true", "1", "yes", "on", "t", "y"].contains(&value.to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_comment_may_follow_a_sections_name_but_is_part_of_a_value() {
        let mut sections = Vec::new();
        super::parse("[filter:a] # see [b]\r\nkey = x #y\r\n[b]; old\r\nkey = z\r\n", &mut sections).unwrap();
        let found = Vec::from_iter(sections.iter().map(|it| format!("{} {}", it.name, it.options["key"])));
        assert_eq!(found, ["filter:a x #y", "b z"]);
    }
}
