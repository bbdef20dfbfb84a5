//! Text with wildcards and variables.

use std::borrow::Cow;

use crate::invalid::{Invalid, Result};
use crate::key::{Fact, Facts, Key};

/// Matching reads what follows a pattern's first `*` again and again. A policy has this many such bytes at most.
const COST_MAX: usize = 2048;
const VARIABLE_COST: usize = 32;

#[derive(Debug)]
pub(crate) struct Pattern(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Text(String),
    /// `?`
    One,
    /// `*`
    Any,
    /// With the text that stands in for a missing value. Wildcards in either are plain text.
    Variable(Key, Option<String>),
}

/// Reads the patterns of one policy.
pub(crate) struct Patterns {
    has_variables: bool,
    cost: usize,
}

impl Patterns {
    pub fn new(has_variables: bool) -> Self {
        Self { has_variables, cost: 0 }
    }

    pub fn read(&mut self, text: &str, has_wildcards: bool) -> Result<Pattern> {
        if !self.has_variables && text.contains("${") {
            return Err(Invalid::new(format!(
                "the variable in {text:.100} needs \"Version\": \"2012-10-17\""
            )));
        }
        let pattern = Pattern::read(text, has_wildcards)?;
        let repeated = pattern.0.iter().skip_while(|piece| !matches!(piece, Piece::Any)).skip(1);
        self.cost += repeated.map(Piece::cost).sum::<usize>();
        if self.cost > COST_MAX {
            return Err(Invalid::new(format!(
                "a policy's patterns have at most {COST_MAX} bytes after their first *, taken together"
            )));
        }
        Ok(pattern)
    }
}

impl Piece {
    fn cost(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::One | Self::Any => 1,
            Self::Variable(_, default) => VARIABLE_COST + default.as_ref().map_or(0, String::len),
        }
    }

    /// What stands between `${` and `}`.
    fn variable(inside: &str) -> Result<Self> {
        if matches!(inside, "*" | "?" | "$") {
            return Ok(Self::Text(inside.to_owned()));
        }
        let (name, default) =
            inside.split_once(',').map_or((inside, None), |(name, rest)| (name, Some(rest)));
        let unquoted = |text: &str| Some(text.trim().strip_prefix('\'')?.strip_suffix('\'')?.to_owned());
        let unquoted = |text| unquoted(text).ok_or_else(|| Invalid::new("write a default as ${KEY, 'text'}"));
        let key = Key::named(name.trim())?;
        if !key.is_variable() {
            return Err(Invalid::new(format!(
                "{name:.100} can be tested in a condition, and is no variable"
            )));
        }
        Ok(Self::Variable(key, default.map(unquoted).transpose()?))
    }

    /// `None` for a wildcard, and for a variable without a value.
    fn text<'a>(&'a self, facts: &'a dyn Facts) -> Option<Cow<'a, str>> {
        match self {
            Self::Text(text) => Some(text.into()),
            Self::Variable(key, default) => match facts.get(key) {
                Fact::One(value) => Some(value),
                _ => default.as_deref().map(Cow::from),
            },
            Self::One | Self::Any => None,
        }
    }
}

impl Pattern {
    pub fn read(mut text: &str, has_wildcards: bool) -> Result<Self> {
        let mut pieces = Vec::new();
        while let Some(first) = text.chars().next() {
            let piece;
            (piece, text) = match (text.strip_prefix("${"), first) {
                (Some(rest), _) => {
                    let unclosed = || Invalid::new(format!("the variable {text:.100} lacks its }}"));
                    let (inside, rest) = rest.split_once('}').ok_or_else(unclosed)?;
                    (Piece::variable(inside)?, rest)
                }
                (_, '*') if has_wildcards => (Piece::Any, &text[1..]),
                (_, '?') if has_wildcards => (Piece::One, &text[1..]),
                _ => (Piece::Text(first.into()), &text[first.len_utf8()..]),
            };
            match (pieces.last_mut(), piece) {
                (Some(Piece::Text(last)), Piece::Text(more)) => *last += &more,
                (Some(Piece::Any), Piece::Any) => {}
                (_, piece) => pieces.push(piece),
            }
        }
        Ok(Self(pieces))
    }

    /// A variable without a value matches nothing.
    pub fn matches(&self, text: &str, facts: &dyn Facts) -> bool {
        let (mut pieces, mut rest) = (&self.0[..], text);
        // Only the last `*` ever has to give way: what follows it, and the text that it has not taken.
        let mut star: Option<(&[Piece], &str)> = None;
        loop {
            let step = match pieces {
                [] if rest.is_empty() => return true,
                [] => None,
                [Piece::Any] => return true,
                [Piece::Any, Piece::Text(end)] => return rest.ends_with(end.as_str()),
                [Piece::Any, after @ ..] => Some((after, star.insert((after, rest)).1)),
                [Piece::One, after @ ..] => past_one(rest).map(|rest| (after, rest)),
                [piece, after @ ..] => {
                    let Some(wanted) = piece.text(facts) else { return false };
                    rest.strip_prefix(&*wanted).map(|rest| (after, rest))
                }
            };
            let retry = || Some(*star.insert(star.and_then(|(after, rest)| Some((after, past_one(rest)?)))?));
            let Some(next) = step.or_else(retry) else { return false };
            (pieces, rest) = next;
        }
    }

    /// The text of a pattern that has no wildcard.
    pub fn expanded(&self, facts: &dyn Facts) -> Option<String> {
        self.0.iter().map(|piece| piece.text(facts)).collect()
    }

    pub fn is_fixed(&self) -> bool {
        self.0.iter().all(|piece| matches!(piece, Piece::Text(_)))
    }

    /// Whether it can match some text that starts with `start`.
    pub fn may_start_with(&self, mut start: &str) -> bool {
        for piece in &self.0 {
            start = match piece {
                Piece::Any | Piece::Variable(..) => return true,
                Piece::One => past_one(start).unwrap_or_default(),
                Piece::Text(text) => match start.strip_prefix(text) {
                    Some(rest) => rest,
                    None => return text.starts_with(start),
                },
            };
        }
        start.is_empty()
    }
}

fn past_one(text: &str) -> Option<&str> {
    let mut characters = text.chars();
    characters.next().map(|_| characters.as_str())
}
