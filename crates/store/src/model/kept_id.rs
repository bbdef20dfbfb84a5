//! The id of a version that comes from another store.

use super::{Attributes, Object, VersionId};
use crate::{Error, Result, Timestamp};

/// Its key in the system metadata of what is not an object yet. No object has it.
const REQUEST: &str = "id-request";
/// Its key in an object's. The value starts with the object's own time, so it means nothing in a copy.
pub(crate) const MARK: &str = "kept-id";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeptId {
    /// It orders the name's versions, and is the id in Swift's API.
    pub time: Timestamp,
    /// What S3 calls the version in place of that: `null`, or an id in another store's own form.
    alias: Option<String>,
}

impl KeptId {
    /// The texts of [`Error::Invalid`] for a write that can't have its id.
    pub const TAKEN: &str = "The key has other content under this id, or without versioning a later object.";
    pub const NEEDS_VERSIONING: &str = "Only a bucket with versioning keeps versions; enable that first.";

    /// `shown` is the version's id in S3, if that isn't `time`.
    pub fn new(time: Timestamp, shown: Option<&str>) -> Result<Self> {
        let alias = shown.filter(|shown| *shown != time.to_string());
        if time == Timestamp::default() {
            return Err(Error::Invalid("a version's time is later than zero"));
        }
        if alias.is_some_and(|alias| alias != "null" && !Self::is_foreign(alias)) {
            return Err(Error::Invalid(
                "a version's id is its time, null, or from 24 to 255 visible ASCII characters",
            ));
        }
        Ok(Self { time, alias: alias.map(String::from) })
    }

    /// Whether it could be another store's id. A short one is more likely a slip.
    pub fn is_foreign(text: &str) -> bool {
        (24..=255).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_graphic())
            && text.parse::<VersionId>().is_err()
    }

    pub fn is_null(&self) -> bool {
        self.alias.as_deref() == Some("null")
    }

    /// Has the object that gets these attributes keep this id, also at the end of a multipart upload.
    pub fn request(&self, attributes: &mut Attributes) {
        attributes
            .system
            .set(REQUEST, format!("{} {}", self.time, self.alias.as_deref().unwrap_or_default()));
    }

    pub fn is_requested(attributes: &Attributes) -> bool {
        attributes.system.get(REQUEST).is_some()
    }

    /// Turns any request into the mark, and gives its time. A mark that came with copied attributes goes.
    pub(crate) fn take_request(attributes: &mut Attributes) -> Result<Option<Timestamp>> {
        attributes.system.remove(MARK);
        let Some(request) = attributes.system.remove(REQUEST) else { return Ok(None) };
        attributes.system.set(MARK, request);
        let (time, _) = read_mark(attributes).ok_or(Error::Invalid("a request for an id is malformed"))?;
        Ok(Some(time))
    }

    /// That of an object with these attributes, which was `created` then.
    pub(crate) fn of(attributes: &Attributes, created: Timestamp) -> Option<Self> {
        let (time, alias) = read_mark(attributes).filter(|(time, _)| *time == created)?;
        Some(Self { time, alias: Some(alias).filter(|alias| !alias.is_empty()).map(String::from) })
    }
}

fn read_mark(attributes: &Attributes) -> Option<(Timestamp, &str)> {
    let (time, alias) = attributes.system.text(MARK)?.split_once(' ')?;
    Some((time.parse().ok()?, alias))
}

impl Object {
    #[doc(hidden)]
    pub fn kept_id(&self) -> Option<KeptId> {
        KeptId::of(&self.attributes, self.created)
    }

    /// The id that it had in a store of another kind, by which S3 goes on knowing it.
    #[doc(hidden)]
    pub fn foreign_id(&self) -> Option<&str> {
        let (time, alias) = read_mark(&self.attributes)?;
        (time == self.created && !matches!(alias, "" | "null")).then_some(alias)
    }
}
