//! Carrying out one step of a name's plan.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use crate::bridge::{Crossing, is_indirect};
use crate::listing::Row;
use crate::plan::Step;
use crate::remote::{Answer, Content, Failure, Headers, Result, if_found, patiently, quote};
use crate::run::Run;
use crate::time::Time;

const METADATA: [&str; 10] = [
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "expires",
    "x-delete-at",
    "x-object-manifest",
    "x-object-meta-",
    "x-robots-tag",
];
const LINK: [&str; 3] = ["x-symlink-target", "x-symlink-target-account", "x-symlink-target-etag"];
const AS_STORED: &str = "symlink=get&multipart-manifest=get";
const LARGE: &str = "x-static-large-object";
const EXPIRY: &str = "x-delete-at";
const TIMESTAMP: &str = "x-timestamp";
/// `+segments`, quoted.
pub const PARTS_ENDING: &str = "%2Bsegments";
pub const OVERTAKEN: &str = "the destination has a later write, and is left as it is";

/// One name on both sides.
pub struct Object<'a> {
    pub run: &'a Run,
    /// Quoted, from the account on.
    pub path: &'a str,
    /// Whether the destination's container has versions, and takes them under their ids.
    pub keeps_versions: bool,
}

impl Object<'_> {
    pub async fn take(&self, step: &Step) -> Result<()> {
        let Run { destination, tally, .. } = self.run;
        match step {
            Step::Copy(row) if row.is_marker => {
                // With no object to hide, the answer is 404 although the marker was added.
                let headers = self.stamped(Headers::default(), row, row.modified);
                if_found(destination.change("DELETE", self.path, &headers).await)?;
                tally.copied.fetch_add(1, Relaxed);
            }
            Step::Copy(row) => patiently(|| self.copy(row)).await?,
            Step::Refresh { row, old } => self.refresh(row, old).await?,
            // Swift goes on listing a version as the latest for a while after its name has expired.
            Step::Restore(_) if !self.is_at_source(None).await? => {}
            Step::Restore(row) => {
                destination.change("PUT", &self.at(row.version, ""), &Headers::default()).await?;
                if let Some(found) = self.describe(row).await?.filter(|found| found.text(EXPIRY).is_some()) {
                    self.post(row, &found).await?;
                }
                tally.updated.fetch_add(1, Relaxed);
            }
            Step::Remove(version) => {
                let path = match version {
                    None if self.keeps_versions => format!("{}?version-id=null", self.path),
                    version => self.at(*version, ""),
                };
                if_found(destination.change("DELETE", &path, &Headers::default()).await)?;
                tally.deleted.fetch_add(1, Relaxed);
            }
        }
        Ok(())
    }

    /// Whether the source has this version, or with `None` a current object, whatever its listing says.
    pub async fn is_at_source(&self, version: Option<Time>) -> Result<bool> {
        Ok(if_found(self.run.source.head(&self.at(version, AS_STORED)).await)?.is_some())
    }

    /// The version of the source's current object, if it has such an object.
    pub async fn current_at_source(&self) -> Result<Option<Option<Time>>> {
        let found = if_found(self.run.source.head(&self.at(None, AS_STORED)).await)?;
        Ok(found.map(|found| found.text("x-object-version-id").and_then(Time::from_stamp)))
    }

    async fn copy(&self, row: &Row) -> Result<()> {
        let Run { source, destination, tally, .. } = self.run;
        let stored = self.at(row.version, AS_STORED);
        let Some(answer) = if_found(source.get(&stored).await)? else { return self.gone(row) };
        let mut found = answer.headers.clone();
        let is_in_force = self.complete(row, &mut found).await?;
        if has_expired(&found) || !(is_in_force || self.keeps_versions) {
            return self.gone(row);
        }
        let modified = modified(row, &found);
        let crossing = self.crossing(row);
        let crossed = match &crossing {
            Some(crossing) => crossing.copy(&found, self.version_of(row).unwrap_or(modified)).await?,
            None => None,
        };
        // No write of a link or a manifest takes tags or an ACL. It gets its own time only once it has those, so that
        // the next pass sees it if this one ends in between.
        let unamended =
            crossing.filter(|_| crossed.is_none() && (is_indirect(&found) || found.text(LARGE).is_some()));
        let written = if unamended.is_some() { modified.previous() } else { modified };
        let size = match crossed {
            Some(size) => size,
            None => self.write((row, written), &found, answer).await?,
        };
        if let Some(crossing) = unamended {
            crossing.amend(&found).await?;
        }
        if self.version_of(row).unwrap_or(written) < modified {
            self.post(row, &found).await?;
        }
        if !is_in_force {
            destination
                .change("DELETE", &format!("{}?version-id=null", self.path), &Headers::default())
                .await?;
        }
        tally.copied.fetch_add(1, Relaxed);
        tally.bytes.fetch_add(size, Relaxed);
        Ok(())
    }

    fn crossing(&self, row: &Row) -> Option<Crossing> {
        Some(self.run.bridge.as_ref()?.crossing(self.path, self.version_of(row)))
    }

    /// Writes the source's `answer` in Swift's API, and gives the number of bytes that this moved.
    async fn write(&self, (row, time): (&Row, Time), found: &Headers, mut answer: Answer) -> Result<u64> {
        let Run { source, destination, tally, is_to_apus, .. } = self.run;
        let (mut path, mut manifest, mut size) =
            (self.path.to_owned(), None, answer.length().unwrap_or(row.bytes));
        let mut headers = found.only(&[&METADATA[..], &LINK].concat());
        let etag = found.text("etag").unwrap_or_default().trim_matches('"');
        let is_md5 = etag.len() == 32 && etag.bytes().all(|byte| byte.is_ascii_hexdigit());

        if found.text(LARGE).is_some() {
            let raw = self.at(row.version, &format!("{AS_STORED}&format=raw"));
            size += self.copy_parts(&raw).await?;
            if *is_to_apus {
                // Stored as it is, a manifest keeps its own ETag, and needs no segment to be there yet.
                headers.set(LARGE, "true");
                headers.set("etag", etag);
            } else {
                manifest = Some(source.document(&raw).await?);
                path += "?multipart-manifest=put";
            }
        } else if found.text(LINK[0]).is_some() {
            // An ETag beside a link's target would be taken for the target's.
        } else if is_md5 {
            headers.set("etag", etag);
        } else {
            tally.note(self.path, "its ETag at the source is no MD5, so only its length was checked");
        }

        let content = manifest.as_deref().map_or(Content::Relayed(&mut answer), Content::Bytes);
        let mut written = destination.send("PUT", &path, &self.stamped(headers, row, time), content).await?;
        written.bytes(1 << 20).await?;
        Ok(size)
    }

    /// The parts of Apus's multipart uploads can be read under segments' names, but are in no listing. It gives their size.
    async fn copy_parts(&self, raw_manifest: &str) -> Result<u64> {
        let Run { source, destination, tally, is_from_apus: true, .. } = self.run else { return Ok(0) };
        let mut names = self.path.split('/');
        let (account, container) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
        let holder = format!("{account}/{container}{PARTS_ENDING}");
        let segments: Vec<Value> = serde_json::from_slice(&source.document(raw_manifest).await?)
            .map_err(|error| Failure::Other(format!("its manifest can't be read: {error}")))?;
        let paths =
            segments.iter().filter_map(|it| Some(format!("{account}{}", quote(it["path"].as_str()?))));
        let parts = Vec::from_iter(paths.filter(|path| path.starts_with(&format!("{holder}/"))));
        if parts.is_empty() || if_found(source.head(&holder).await)?.is_some() {
            return Ok(0);
        }
        destination.change("PUT", &holder, &Headers::default()).await?;
        let mut size = 0;
        for path in parts {
            let mut part = source.get(&path).await?;
            let headers = part.headers.only(&["content-type", "etag"]);
            size += part.length().unwrap_or_default();
            destination.send("PUT", &path, &headers, Content::Relayed(&mut part)).await?;
        }
        tally.note(self.path, "it becomes a static large object, which has another ETag in S3");
        Ok(size)
    }

    async fn refresh(&self, row: &Row, old: &Row) -> Result<()> {
        let Some(found) = self.describe(row).await? else { return self.gone(row) };
        let modified = modified(row, &found);
        if modified < old.modified && self.version_of(row).is_none() {
            return Err(Failure::Other(OVERTAKEN.into()));
        }
        if modified <= old.modified {
            self.run.tally.unchanged.fetch_add(1, Relaxed);
            return Ok(());
        }
        let has_same_bytes = found.text("etag").map(|etag| etag.trim_matches('"')) == Some(&old.fingerprint);
        let crossing = self.crossing(row);
        // Parts that crossed whole needn't do so again for a change of tags.
        let has_same_parts =
            crossing.is_some() && found.text(LARGE).is_some() && row.fingerprint == old.fingerprint;
        if !has_same_bytes && !has_same_parts && self.version_of(row).is_none() {
            return patiently(|| self.copy(row)).await;
        }
        if let Some(crossing) = crossing {
            // A change of tags gives it the present time, after which no later pass would look at its metadata.
            self.post_at(row, &found, old.modified).await?;
            crossing.amend(&found).await?;
        }
        self.post(row, &found).await?;
        self.run.tally.updated.fetch_add(1, Relaxed);
        Ok(())
    }

    /// The source's headers for a row, unless it has gone.
    async fn describe(&self, row: &Row) -> Result<Option<Headers>> {
        let path = self.at(row.version, AS_STORED);
        let Some(mut found) = if_found(self.run.source.head(&path).await)? else { return Ok(None) };
        self.complete(row, &mut found).await?;
        Ok(Some(found).filter(|found| !has_expired(found)))
    }

    /// Adds what the view of an object as it is stored leaves out. False if the row claims to be the latest
    /// version of a name that has expired.
    async fn complete(&self, row: &Row, found: &mut Headers) -> Result<bool> {
        if found.text(LARGE).is_some() {
            // Only this view has the object's own type in place of JSON's, and Swift fails a HEAD of it.
            let raw = self.at(row.version, &format!("{AS_STORED}&format=raw"));
            let answer = patiently(|| self.run.source.get(&raw)).await?;
            found.0.extend(answer.headers.only(&["content-type"]).0);
        }
        // Expiry belongs to the name, so Swift shows it on the link to the latest version and on no version.
        if row.version.is_some() && row.is_latest {
            let link = if_found(self.run.source.head(&self.at(None, "symlink=get")).await)?;
            let Some(link) = link.filter(|link| !has_expired(link)) else { return Ok(false) };
            found.0.extend(link.only(&[EXPIRY]).0);
        }
        Ok(true)
    }

    async fn post(&self, row: &Row, found: &Headers) -> Result<()> {
        self.post_at(row, found, modified(row, found)).await
    }

    async fn post_at(&self, row: &Row, found: &Headers, time: Time) -> Result<()> {
        let mut headers = found.only(&METADATA);
        if self.run.is_to_apus {
            headers.set(TIMESTAMP, time);
        }
        self.run.destination.change("POST", &self.at(self.version_of(row), ""), &headers).await
    }

    /// Adds what makes Apus keep a write's time, which is also a version's id.
    fn stamped(&self, mut headers: Headers, row: &Row, modified: Time) -> Headers {
        if self.run.is_to_apus {
            headers.set(TIMESTAMP, self.version_of(row).unwrap_or(modified));
        }
        if self.keeps_versions {
            headers.set("x-import-versioned", row.version.is_some());
        }
        headers
    }

    fn version_of(&self, row: &Row) -> Option<Time> {
        row.version.filter(|_| self.keeps_versions)
    }

    /// Listed, but deleted or expired since. A version that is left out would break its history.
    fn gone(&self, row: &Row) -> Result<()> {
        if let Some(id) = self.version_of(row) {
            return Err(Failure::Other(format!("the source lists version {id}, and answers 404 for it")));
        }
        self.run.tally.miss(self.path);
        Ok(())
    }

    fn at(&self, version: Option<Time>, query: &str) -> String {
        let version = version.map(|id| format!("version-id={id}"));
        let query =
            Vec::from_iter(version.as_deref().into_iter().chain(Some(query).filter(|it| !it.is_empty())));
        if query.is_empty() { self.path.to_owned() } else { format!("{}?{}", self.path, query.join("&")) }
    }
}

/// The listing was read first, so the object is at least as new as it says.
fn modified(row: &Row, found: &Headers) -> Time {
    found.text(TIMESTAMP).and_then(Time::from_stamp).unwrap_or_default().max(row.modified)
}

fn has_expired(found: &Headers) -> bool {
    found.text(EXPIRY).and_then(Time::from_stamp).is_some_and(|expiry| expiry <= Time::now())
}
