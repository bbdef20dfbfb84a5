//! A bucket in another store. Apus keeps a version's id and time, and any other store gets what S3 can say.

use std::sync::Arc;

use apus_client::s3::{self, At, Upload, announce_md5, keep_version, tagging_header};
use apus_client::{Content, Headers};
use apus_gateway::escaped_name;
use apus_service::Opened;
use apus_service::feed::REDIRECT;
use apus_store::{Etag, Lock, Retention, RetentionMode};

use super::outgoing::{Likeness, Outgoing, tags_of};
use crate::endpoints::Endpoint;
use crate::outcome::{Failure, Result};
use crate::source::Source;

const REPLICA: &str = "x-amz-apus-replica";
const MODE: &str = "x-amz-object-lock-mode";
const UNTIL: &str = "x-amz-object-lock-retain-until-date";
const LEGAL_HOLD: &str = "x-amz-object-lock-legal-hold";

pub(crate) struct RemoteBucket {
    pub endpoint: Arc<Endpoint<s3::Client>>,
    name: String,
    pub is_apus: bool,
}

impl RemoteBucket {
    /// Finds out what kind of store it is in, and that it keeps versions: an overwrite there would destroy one.
    pub async fn open(endpoint: Arc<Endpoint<s3::Client>>, name: String) -> Result<Self> {
        let (client, mut headers) = (&endpoint.link, Headers::default());
        headers.set(REPLICA, 0);
        let asking = async {
            let mut answer = client
                .send("GET", (At::bucket(&name), &[("versioning", "")]), headers, Content::None)
                .await?;
            Ok::<_, s3::Error>((client.document(&mut answer).await?, answer.headers.text(REPLICA).is_some()))
        };
        let (versioning, is_apus) = asking
            .await
            .map_err(|error| Failure::Retry(format!("asking for the versioning of {name}: {error}")))?;
        match versioning.text_of("Status") {
            Some("Enabled") => Ok(Self { endpoint, name, is_apus }),
            _ => Err(Failure::Retry(format!("the remote's bucket {name} needs versioning to be enabled"))),
        }
    }

    /// Gives the id by which the copy can be reached.
    pub(super) async fn put(&self, source: &Source, outgoing: &Outgoing<'_>) -> Result<String> {
        let (client, at, version) =
            (&self.endpoint.link, At::key(&self.name, outgoing.name), &outgoing.version);
        let mut headers = self.describe(outgoing);
        if self.is_apus {
            keep_version(&mut headers, version.created, Some(&version.s3_version()));
        }
        outgoing.storage_class.iter().for_each(|class| headers.set("x-amz-storage-class", class));
        let written = match (&outgoing.opened, outgoing.parts(&source.service).await?) {
            (None, _) => client.delete(at, headers.only(&["x-amz-apus-"])).await?,
            (Some(opened), parts) if parts.is_empty() => {
                outgoing.md5().iter().for_each(|md5| announce_md5(&mut headers, md5.0));
                client.put(at, headers, source.content(opened, 0..opened.size).await?).await?
            }
            (Some(opened), parts) => {
                let id = client.begin_upload(at, headers).await?;
                let written = Box::pin(self.put_parts((source, opened), Upload { at, id: &id }, parts)).await;
                if written.is_err() {
                    let _ = client.abort_upload(Upload { at, id: &id }).await;
                }
                written?
            }
        };
        match written.version.filter(|id| id != "null") {
            _ if self.is_apus => Ok(version.created.to_string()),
            Some(id) => Ok(id),
            None => Err(Failure::Retry(format!("the remote's bucket {} made no version", self.name))),
        }
    }

    async fn put_parts(
        &self,
        (source, opened): (&Source, &Opened),
        upload: Upload<'_>,
        parts: Vec<(std::ops::Range<u64>, Option<Etag>)>,
    ) -> Result<s3::Written> {
        let (client, mut etags) = (&self.endpoint.link, Vec::new());
        for (number, (range, md5)) in (1..).zip(parts) {
            let mut headers = Headers::default();
            md5.iter().for_each(|md5| announce_md5(&mut headers, md5.0));
            etags.push(
                client.put_part((upload, number), headers, source.content(opened, range).await?).await?,
            );
        }
        Ok(client.complete_upload(upload, &etags).await?)
    }

    pub(super) async fn amend(&self, outgoing: &Outgoing<'_>, id: &str) -> Result<()> {
        let (client, at) = (&self.endpoint.link, At::key(&self.name, outgoing.name).version(id));
        let amending = async {
            if self.is_apus {
                return client
                    .send("PUT", (at, &[("replica", "")]), self.describe(outgoing), Content::Bytes(&[]))
                    .await
                    .map(drop);
            }
            client.put_tags(at, &tags_of(&outgoing.attributes)).await?;
            if let Some(is_on) = outgoing.lock.legal_hold {
                client.put_legal_hold(at, is_on).await?;
            }
            if let Some(Retention { mode, until_millis }) = outgoing.lock.retention {
                client.put_retention(at, Some((mode.name(), &date(until_millis))), false).await?;
            }
            Ok(())
        };
        amending.await.map_err(|error| match error.code() {
            "NoSuchKey" | "NoSuchVersion" => Failure::Gone,
            // It is how a store refuses to change a version that is locked.
            "AccessDenied" => Failure::Final(error.to_string()),
            _ => error.into(),
        })
    }

    /// Whether the current object is the copy with this id, or a second one that a crash has left.
    pub(super) async fn is_current(&self, outgoing: &Outgoing<'_>, id: &str) -> Result<bool> {
        let current = self.endpoint.link.head(At::key(&self.name, outgoing.name)).await?.unwrap_or_default();
        let etag = current.text("etag").unwrap_or_default().trim_matches('"');
        Ok(current.text("x-amz-version-id") == Some(id) || etag == outgoing.version.s3_etag())
    }

    /// Only if it `may_be_current` does it find out whether it is.
    pub(super) async fn look(&self, name: &str, id: &str, may_be_current: bool) -> Result<Option<Likeness>> {
        let (client, key) = (&self.endpoint.link, At::key(&self.name, name));
        let headers =
            match client.send("HEAD", (key.version(id), &[]), Headers::default(), Content::None).await {
                Ok(mut answer) => std::mem::take(&mut answer.headers),
                Err(error) if error.status() == Some(404) => return Ok(None),
                Err(error) if error.status() == Some(405) => {
                    return Ok(Some(Likeness { is_marker: true, ..Likeness::default() }));
                }
                Err(error) => return Err(error.into()),
            };
        let current = if may_be_current { client.head(key).await? } else { None };
        let text = |name| headers.text(name).unwrap_or_default();
        let has_tags = !matches!(text("x-amz-tagging-count"), "" | "0");
        let until =
            text(UNTIL).parse::<jiff::Timestamp>().ok().and_then(|it| it.as_millisecond().try_into().ok());
        let own = headers.0.iter().filter_map(|(name, value)| {
            let name = escaped_name(name.strip_prefix("x-amz-meta-")?.as_bytes());
            Some((String::from_utf8(name).ok()?, value.clone()))
        });
        let user = own.collect();
        Ok(Some(Likeness {
            is_marker: false,
            is_current: current
                .is_some_and(|it| it.text("x-amz-version-id") == headers.text("x-amz-version-id")),
            size: text("content-length").parse().unwrap_or_default(),
            etag: text("etag").trim_matches('"').into(),
            content_type: text("content-type").into(),
            user,
            lock: Lock {
                retention: RetentionMode::named(text(MODE))
                    .zip(until)
                    .map(|(mode, until_millis)| Retention { mode, until_millis }),
                legal_hold: headers.text(LEGAL_HOLD).map(|status| status == "ON"),
            },
            tags: if has_tags { client.tags(key.version(id)).await? } else { s3::Tags::new() },
        }))
    }

    fn describe(&self, outgoing: &Outgoing<'_>) -> Headers {
        let (Outgoing { attributes, lock, version, .. }, mut headers) = (outgoing, Headers::default());
        if !attributes.content_type.is_empty() {
            headers.set("content-type", &attributes.content_type);
        }
        for (prefix, items) in [("", &attributes.headers), ("x-amz-meta-", &attributes.user)] {
            headers.0.extend(items.iter().map(|(name, value)| (format!("{prefix}{name}"), value.to_vec())));
        }
        headers.0.extend(
            attributes.system.get(REDIRECT).map(|it| ("x-amz-website-redirect-location".into(), it.to_vec())),
        );
        let tags = tags_of(attributes);
        if !tags.is_empty() {
            headers.set("x-amz-tagging", tagging_header(&tags));
        }
        if let Some(Retention { mode, until_millis }) = lock.retention {
            headers.set(MODE, mode.name());
            headers.set(UNTIL, date(until_millis));
        }
        lock.legal_hold.iter().for_each(|&is_on| headers.set(LEGAL_HOLD, if is_on { "ON" } else { "OFF" }));
        if self.is_apus {
            headers.set(REPLICA, version.stamp());
            attributes.expires.iter().for_each(|seconds| headers.set("x-delete-at", seconds));
        }
        headers
    }
}

fn date(millis: u64) -> String {
    let time = i64::try_from(millis).ok().and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
    format!("{:.3}", time.unwrap_or(jiff::Timestamp::MAX))
}
