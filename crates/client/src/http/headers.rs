use std::collections::BTreeMap;

/// By name, whose ASCII letters are in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers(pub BTreeMap<String, Vec<u8>>);

impl Headers {
    pub fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.0.get(name)?).ok()
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string().replace(['\r', '\n'], " ").into_bytes());
    }

    /// Whether no name or value would break out of its line.
    pub(super) fn are_sendable(&self) -> bool {
        let is_name = |name: &str| !name.is_empty() && !name.contains(|it| it <= ' ' || it == ':');
        self.0.iter().all(|(name, value)| is_name(name) && !value.iter().any(|byte| b"\r\n\0".contains(byte)))
    }

    /// Those that are named. A name that ends in a hyphen is a prefix.
    pub fn only(&self, names: &[&str]) -> Self {
        let fits =
            |name: &str| names.iter().any(|&it| name == it || (it.ends_with('-') && name.starts_with(it)));
        Self(
            self.0
                .iter()
                .filter(|(name, _)| fits(name))
                .map(|(name, it)| (name.clone(), it.clone()))
                .collect(),
        )
    }
}

/// Passes `value` on unless it would break out of a header's line.
pub fn header_value<'a>(what: &str, value: &'a str) -> anyhow::Result<&'a str> {
    anyhow::ensure!(!value.contains(char::is_control), "{what} contains a line break or a control character");
    Ok(value)
}
