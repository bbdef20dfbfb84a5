//! Listings, read a page at a time and handed out a name at a time.

use std::collections::VecDeque;

use serde::Deserialize;

use crate::remote::{Failure, Result, quote};
use crate::time::Time;

const MARKER_TYPE: &str = "application/x-deleted;swift_versions_deleted=1";

/// A container, an object or one version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// `None` for what isn't kept as a version.
    pub version: Option<Time>,
    pub modified: Time,
    pub bytes: u64,
    /// Equal for equal content: the ETag, and where a link points.
    pub fingerprint: String,
    pub is_latest: bool,
    pub is_marker: bool,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    bytes: u64,
    #[serde(default)]
    hash: String,
    #[serde(default)]
    content_type: String,
    last_modified: Option<String>,
    slo_etag: Option<String>,
    symlink_path: Option<String>,
    #[serde(default)]
    version_symlink: bool,
    version_id: Option<String>,
    is_latest: Option<bool>,
}

impl Entry {
    fn into_row(self) -> Result<Row> {
        let unreadable =
            |text: &str| Failure::Other(format!("a listing gives {text:?} as a time or a version"));
        let version = self.version_id.as_deref().filter(|id| *id != "null");
        let modified = self.last_modified.as_deref();
        let modified = modified.map(|text| Time::from_listing(text).ok_or_else(|| unreadable(text)));
        let etag = self.slo_etag.as_deref().unwrap_or(&self.hash).trim_matches('"');
        let link = self.symlink_path.as_deref().filter(|_| !self.version_symlink).unwrap_or_default();
        Ok(Row {
            version: version.map(|id| Time::from_stamp(id).ok_or_else(|| unreadable(id))).transpose()?,
            modified: modified.transpose()?.unwrap_or_default(),
            bytes: self.bytes,
            fingerprint: format!("{etag}{link}"),
            is_latest: self.is_latest.unwrap_or(true),
            is_marker: version.is_some() && self.content_type == MARKER_TYPE,
        })
    }
}

/// `fetch` reads a page, given its path and query.
pub struct Listing<F> {
    fetch: F,
    path: String,
    with_versions: bool,
    entries: VecDeque<Entry>,
    /// The last name and version that were read.
    marker: Option<(String, Option<String>)>,
    has_ended: bool,
    /// The last name that a page began inside of.
    split_name: Option<String>,
}

impl<F: Fn(String) -> Page, Page: Future<Output = Result<Vec<u8>>>> Listing<F> {
    pub fn new(path: &str, with_versions: bool, fetch: F) -> Self {
        let path = path.to_owned();
        Self {
            fetch,
            path,
            with_versions,
            entries: VecDeque::new(),
            marker: None,
            has_ended: false,
            split_name: None,
        }
    }

    /// For what doesn't exist yet.
    pub fn emptied_if(self, is_empty: bool) -> Self {
        Self { has_ended: is_empty, ..self }
    }

    /// Whether the rows of the name that was just handed out came from several pages.
    pub fn was_split(&self, name: &str) -> bool {
        self.split_name.as_deref() == Some(name)
    }

    async fn peek(&mut self) -> Result<Option<&str>> {
        if self.entries.is_empty() && !self.has_ended {
            let mut path =
                format!("{}?format=json{}", self.path, if self.with_versions { "&versions" } else { "" });
            if let Some((name, version)) = &self.marker {
                path += &format!("&marker={}", quote(name));
                path.extend(version.iter().map(|id| format!("&version_marker={}", quote(id))));
            }
            let page = (self.fetch)(path).await?;
            if !page.is_empty() {
                let unreadable = |error| Failure::Other(format!("a listing can't be read: {error}"));
                self.entries = serde_json::from_slice(&page).map_err(unreadable)?;
            }
            let next = self.entries.back().map(|last| (last.name.clone(), last.version_id.clone()));
            // Out of order, the two sides can't be compared, and an object could be deleted by mistake.
            let names =
                self.marker.iter().map(|(name, _)| name).chain(self.entries.iter().map(|it| &it.name));
            if !names.is_sorted() || (next.is_some() && next == self.marker) {
                return Err(Failure::Other("a listing is not in the order of its names".into()));
            }
            let first = self.entries.front().map(|entry| &entry.name);
            if first.is_some() && first == self.marker.as_ref().map(|(name, _)| name) {
                self.split_name = first.cloned();
            }
            (self.has_ended, self.marker) = (next.is_none(), next);
        }
        Ok(self.entries.front().map(|entry| entry.name.as_str()))
    }

    async fn take(&mut self, name: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        while self.peek().await? == Some(name) {
            rows.extend(self.entries.pop_front().map(Entry::into_row).transpose()?);
        }
        Ok(rows)
    }

    /// The next name of either listing, with its rows in each.
    pub async fn next_beside<G: Fn(String) -> Other, Other: Future<Output = Result<Vec<u8>>>>(
        &mut self,
        other: &mut Listing<G>,
    ) -> Result<Option<(String, Vec<Row>, Vec<Row>)>> {
        let (here, there) = tokio::try_join!(self.peek(), other.peek())?;
        let Some(name) = here.into_iter().chain(there).min().map(str::to_owned) else { return Ok(None) };
        let (here, there) = (self.take(&name).await?, other.take(&name).await?);
        Ok(Some((name, here, there)))
    }
}
