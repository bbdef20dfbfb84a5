use percent_encoding::percent_decode_str;

use crate::refusal::{Refusal, Result};

/// A request's decoded parameters. Of several with one name, the last counts.
#[derive(Clone, Debug, Default)]
pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn parse(query: &str) -> Result<Self> {
        let decode = |text: &str| String::from_utf8(percent_decode_str(&text.replace('+', " ")).collect());
        let pair = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let invalid = |_| Refusal::bad_request(format!("\"{name}\" parameter not valid UTF-8"));
            Ok((decode(name).map_err(invalid)?, decode(value).map_err(invalid)?))
        };
        query.split('&').filter(|pair| !pair.is_empty()).map(pair).collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn non_empty(&self, name: &str) -> Option<&str> {
        self.get(name).filter(|value| !value.is_empty())
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(crate::header::is_true)
    }

    /// The prefix of the folder that `path` names.
    pub fn folder(&self) -> Option<String> {
        self.get("path").map(|path| match path {
            "" => String::new(),
            path => format!("{}/", path.trim_end_matches('/')),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn retain(&mut self, names: &[&str]) {
        self.0.retain(|(name, _)| names.contains(&name.as_str()));
    }
}
