use std::fmt::Display;

/// Why a policy is refused. It names the part.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub(crate) String);

pub(crate) type Result<T> = std::result::Result<T, Invalid>;

impl Invalid {
    pub(crate) fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }

    pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let name = String::from_iter(name.chars().take(100));
        let lower = name.to_lowercase();
        let slips = known.map(|known| (strsim::osa_distance(&lower, &known.to_lowercase()), known));
        Self(match slips.filter(|(slips, _)| *slips <= 2).min() {
            Some((_, meant)) => format!("Apus knows no {what} {name:?}; did you mean {meant:?}?"),
            None => format!("Apus knows no {what} {name:?}, and can't enforce it; leave it out"),
        })
    }

    pub(crate) fn within(self, part: impl Display) -> Self {
        Self(format!("{part}: {}", self.0))
    }
}
