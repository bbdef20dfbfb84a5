//! A bucket's versions, read a page at a time and handed out a key at a time.

use std::collections::VecDeque;
use std::time::UNIX_EPOCH;

use apus_client::s3::{Client, Cursor, Version};

use super::plan::Row;
use crate::remote::{Result, insistently};
use crate::time::Time;

const PAGE_VERSIONS: usize = 1000;

pub struct Listing<'a> {
    side: &'a Client,
    bucket: &'a str,
    has_versions: bool,
    page: VecDeque<Version>,
    next: Option<Cursor>,
}

impl<'a> Listing<'a> {
    /// Without `has_versions` it lists the current objects.
    pub fn new(side: &'a Client, bucket: &'a str, has_versions: bool) -> Self {
        Self { side, bucket, has_versions, page: VecDeque::new(), next: Some(Cursor::default()) }
    }

    /// For a bucket that doesn't exist yet.
    pub fn emptied_if(self, is_empty: bool) -> Self {
        Self { next: self.next.filter(|_| !is_empty), ..self }
    }

    /// The next key of either listing, with its versions in each, the newest first.
    pub async fn next_beside(&mut self, other: &mut Self) -> Result<Option<(String, [Vec<Row>; 2])>> {
        tokio::try_join!(self.fill(), other.fill())?;
        let firsts = self.page.front().into_iter().chain(other.page.front());
        let Some(key) = firsts.map(|version| &version.key).min().cloned() else { return Ok(None) };
        let rows = [self.take(&key).await?, other.take(&key).await?];
        Ok(Some((key, rows)))
    }

    async fn fill(&mut self) -> Result<()> {
        // A page may be empty, and not the last.
        while self.page.is_empty()
            && let Some(from) = &self.next
        {
            let page = match self.has_versions {
                true => insistently(|| self.side.versions((self.bucket, ""), from, PAGE_VERSIONS)).await?,
                false => insistently(|| self.side.objects(self.bucket, from)).await?,
            };
            (self.page, self.next) = (page.versions.into(), page.next);
        }
        Ok(())
    }

    async fn take(&mut self, key: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        while let Some(version) = self.page.pop_front_if(|version| version.key == key) {
            rows.push(row(version));
            self.fill().await?;
        }
        Ok(rows)
    }
}

fn row(Version { id, is_latest, is_marker, modified, timestamp, is_kept, etag, size, .. }: Version) -> Row {
    // The first release of Apus shows no exact times, but its ids are such.
    let stamp = timestamp.as_deref().unwrap_or(&id);
    let exact = Time::from_stamp(stamp).filter(|time| time.to_string() == stamp);
    let time = exact.unwrap_or_else(|| modified.duration_since(UNIX_EPOCH).unwrap_or_default().into());
    let etag = if is_marker { String::new() } else { etag };
    Row { id, time, is_exact: exact.is_some(), is_latest, is_marker, is_kept, etag, size }
}
