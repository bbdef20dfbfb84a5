//! Which buckets, objects or users a statement is about.

use crate::action::Target;
use crate::invalid::{Invalid, Result};
use crate::key::Facts;
use crate::pattern::{Pattern, Patterns};

#[derive(Debug)]
pub(crate) enum Resource {
    Everything,
    /// `BUCKET` or `BUCKET/KEY`. An account has the empty name.
    Stored(Pattern),
    /// `ACCOUNT:user/USER`.
    User(Pattern),
}

impl Resource {
    pub fn read(text: &str, patterns: &mut Patterns) -> Result<Self> {
        let fields = Vec::from_iter(text.splitn(5, ':'));
        match fields[..] {
            ["*"] => Ok(Self::Everything),
            ["arn", "aws" | "*", "s3", "" | "*", rest] if rest.starts_with(':') || rest.starts_with("*:") => {
                Ok(Self::Stored(patterns.read(rest.split_once(':').unwrap_or_default().1, true)?))
            }
            ["arn", "aws" | "*", "iam", "" | "*", rest] => Ok(Self::User(patterns.read(rest, true)?)),
            _ => Err(Invalid::new(format!(
                "{text:.100} is none of *, arn:aws:s3:::BUCKET, arn:aws:s3:::BUCKET/KEY and \
                 arn:aws:iam::ACCOUNT:user/USER"
            ))),
        }
    }

    pub fn covers(&self, target: Target, name: &str, facts: &dyn Facts) -> bool {
        match (self, target) {
            (Self::Everything, _) => true,
            (Self::Stored(pattern), Target::Account | Target::Bucket | Target::Object)
            | (Self::User(pattern), Target::User | Target::Session) => pattern.matches(name, facts),
            _ => false,
        }
    }

    /// Whether it can be this bucket, or an object in it.
    pub fn may_be_in(&self, bucket: &str, target: Target) -> bool {
        match (self, target) {
            (Self::Everything, Target::Bucket | Target::Object) => true,
            (Self::Stored(pattern), Target::Bucket) => pattern.matches(bucket, &Named(bucket)),
            (Self::Stored(pattern), Target::Object) => pattern.may_start_with(&format!("{bucket}/")),
            _ => false,
        }
    }
}

/// Gives every variable one value.
struct Named<'a>(&'a str);

impl Facts for Named<'_> {
    fn get(&self, _: &crate::Key) -> crate::Fact<'_> {
        Some(self.0).into()
    }
}
