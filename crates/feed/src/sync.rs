//! Container sync: sending a name's present state in Swift's protocol. Its bytes and its metadata each go with their own
//! time, so the later bytes win, whatever was done to the metadata of older ones.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use apus_client::{Answer, Content, Headers, Pool};
use apus_gateway::unescaped_name;
use apus_service::targets::{Realm, SyncRequest, quote_path};
use apus_service::{View, acl};
use apus_store::feed::{EventKind, Queued, SyncTarget};
use apus_store::{Found, Kind, Object, ObjectName, SEGMENT_PREFIX, Timestamp};
use bytes::Bytes;

use crate::endpoints::Endpoint;
use crate::outcome::{Difference, Failure, Result, is_about_the_object};
use crate::source::{Source, container_in};

/// A larger object is asked after first, since it may have come from there.
const UNASKED_BYTES_MAX: u64 = 64 << 10;
const AS_STORED: View = View { follows_links: false, joins_segments: false };

pub(crate) struct Syncer {
    pub source: Source,
    pub endpoint: Arc<Endpoint<Pool>>,
    pub realm: Realm,
    pub target: SyncTarget,
}

impl Syncer {
    /// The events are all of one name.
    pub async fn deliver(&self, name: &ObjectName, events: &[Queued]) -> Result<()> {
        let found = self.source.find(name).await?;
        let (key, events) = (key_in(&found)?, events.iter().map(|queued| &queued.event));
        let Some(object) = found.object.as_ref().filter(|it| !it.is_expired(self.source.store.now())) else {
            // Without its deletion's event there is no time to send, and that event is still to come.
            let removals = events.filter(|it| it.kind.is_removal());
            let ends = removals.map(|it| (it.kind.ends_all_up_to(it.created, it.time), it));
            let Some((mut time, last)) = ends.max_by_key(|(time, _)| *time) else { return Ok(()) };
            // An expiry that ran out before it could be sent ends these bytes there too, unless they changed later.
            if last.kind == EventKind::Expiry
                && last.time > last.created
                && self.is_unchanged_since(last.time, name, &key).await?
            {
                time = last.created.after(last.created);
            }
            let answer = self.send("DELETE", (name, &key, time), Headers::default(), Content::None).await?;
            return require(answer, &[404, 409]).await.map(drop);
        };
        let is_amended = object.modified > object.created;
        let asks = is_amended || object.size > UNASKED_BYTES_MAX;
        let there =
            if asks { self.look(name, &key, object.created).await? } else { None }.unwrap_or_default();
        // Apus shows the time of its bytes, and Swift that of its metadata.
        let (time, etag) = (time_in(&there), etag_in(&there));
        let mut has_bytes = time == Some(object.created) || etag == object.etag.to_string();
        if !has_bytes || time < Some(object.created) {
            // The ETag of parts is lost on the way.
            has_bytes |= matches!(object.kind, Kind::Multipart(_))
                && there.text("content-length") == Some(&object.size.to_string());
            has_bytes |= self.put((name, &key), object, &found).await?;
        }
        if is_amended && has_bytes {
            let mut headers = describe(object);
            headers.0.retain(|name, _| !name.starts_with("x-symlink-") && name != "x-static-large-object");
            headers.set("x-backend-data-timestamp", object.created);
            let answer =
                self.send("POST", (name, &key, object.modified), headers, Content::Bytes(&[])).await?;
            // Swift changes a link, and then points to its target.
            require(answer, &[307, 404, 409]).await?;
        }
        Ok(())
    }

    /// `Last-Modified` is rounded up, so a change within the same second counts as later.
    async fn is_unchanged_since(&self, time: Timestamp, name: &ObjectName, key: &[u8]) -> Result<bool> {
        let there = self.look(name, key, time).await?.unwrap_or_default();
        let modified = there.text("last-modified").and_then(|date| httpdate::parse_http_date(date).ok());
        Ok(modified.is_some_and(|modified| modified <= UNIX_EPOCH + time.since_epoch()))
    }

    /// Says whether the bytes were taken, which they aren't unless they are the later.
    async fn put(&self, (name, key): (&ObjectName, &[u8]), object: &Object, found: &Found) -> Result<bool> {
        let service = &self.source.service;
        let requester = service.as_container_sync(self.source.path.clone());
        let mut permit = self.source.admit_reading(&requester, (name, None), found.clone()).await?;
        let opened = service.open(&requester, &mut permit, AS_STORED).await?;
        let content = self.source.content(&opened, 0..opened.size).await?;
        let answer = self.send("PUT", (name, key, object.created), describe(object), content).await?;
        Ok(require(answer, &[409]).await?.status == 201)
    }

    pub async fn compare(&self, name: &ObjectName, object: &Object) -> Result<Option<Difference>> {
        let key = key_in(&self.source.find(name).await?)?;
        let Some(there) = self.look(name, &key, object.modified).await? else {
            return Ok(Some(Difference::Missing));
        };
        let is_plain = object.kind == Kind::Plain && object.attributes.system.get(SEGMENT_PREFIX).is_none();
        let metadata = |headers: &Headers| {
            let mut items = headers.only(&["x-object-meta-"]).0;
            items.retain(|_, value| !value.is_empty());
            items
        };
        Ok(if is_plain && etag_in(&there) != object.etag.to_string() {
            Some(Difference::Bytes)
        } else if metadata(&there) != metadata(&describe(object)) {
            Some(Difference::Attributes)
        } else {
            time_in(&there).is_none_or(|time| time < object.created).then_some(Difference::NotCurrent)
        })
    }

    /// The headers of what the other cluster has under this name.
    async fn look(&self, name: &ObjectName, key: &[u8], time: Timestamp) -> Result<Option<Headers>> {
        let answer = self.send("HEAD", (name, key, time), Headers::default(), Content::None).await?;
        let mut answer = require(answer, &[404]).await?;
        Ok(answer.is_success().then(|| std::mem::take(&mut answer.headers)))
    }

    async fn send(
        &self,
        method: &str,
        (name, container_key, time): (&ObjectName, &[u8], Timestamp),
        mut headers: Headers,
        content: Content<'_>,
    ) -> Result<Answer> {
        let (pool, SyncTarget { account, container, .. }) = (&self.endpoint.link, &self.target);
        let path =
            format!("{}/{}", pool.site.url.base_path(), quote_path(&format!("{account}/{container}/{name}")));
        let (timestamp, nonce) = (time.to_string(), format!("{:032x}", fastrand::u128(..)));
        let request =
            SyncRequest { method, path: &path, timestamp: &timestamp, nonce: &nonce, container_key };
        headers.set("x-container-sync-auth", self.realm.sign(&request));
        headers.set("x-timestamp", timestamp);
        let query = if method == "HEAD" { "?symlink=get&multipart-manifest=get" } else { "" };
        Ok(pool.send(method, &(path + query), &headers, content).await?)
    }
}

fn key_in(found: &Found) -> Result<Bytes> {
    let key = container_in(found)?.properties.system.get(acl::SYNC_KEY).cloned();
    key.ok_or_else(|| Failure::Retry("the container has no X-Container-Sync-Key".into()))
}

fn etag_in(headers: &Headers) -> &str {
    headers.text("etag").unwrap_or_default().trim_matches('"')
}

fn time_in(headers: &Headers) -> Option<Timestamp> {
    headers.text("x-timestamp")?.split('_').next()?.parse().ok()
}

/// Fails unless the answer is a success, or has one of the `harmless` statuses.
async fn require(mut answer: Answer, harmless: &[u16]) -> Result<Answer> {
    let (status, excerpt) = (answer.status, answer.excerpt().await);
    if answer.is_success() || harmless.contains(&status) {
        return Ok(answer);
    }
    let hint =
        if status == 401 { " Both containers need the same key, and both clusters the realm's." } else { "" };
    let cause = format!("the other cluster answered {status}. {excerpt}{hint}");
    // It is also Swift's answer under a full quota.
    Err(if is_about_the_object(status) && !excerpt.contains("quota") {
        Failure::Final(cause)
    } else {
        Failure::Retry(cause)
    })
}

/// The headers of a PUT that makes the same object, a link or a manifest too.
fn describe(object: &Object) -> Headers {
    let (attributes, mut headers) = (&object.attributes, Headers::default());
    if !attributes.content_type.is_empty() {
        headers.set("content-type", &attributes.content_type);
    }
    for (prefix, items) in [("", &attributes.headers), ("x-object-meta-", &attributes.user)] {
        for (name, value) in items.iter() {
            let name = String::from_utf8(unescaped_name(name)).unwrap_or_else(|_| name.into());
            headers.0.insert(format!("{prefix}{name}"), value.to_vec());
        }
    }
    attributes.expires.iter().for_each(|seconds| headers.set("x-delete-at", seconds));
    headers
        .0
        .extend(attributes.system.get(SEGMENT_PREFIX).map(|it| ("x-object-manifest".into(), it.to_vec())));
    match &object.kind {
        Kind::Plain => headers.set("etag", object.etag),
        Kind::Manifest(_) => {
            headers.set("etag", object.etag);
            headers.set("x-static-large-object", "True");
        }
        Kind::Symlink(link) => {
            headers.set("x-symlink-target", quote_path(&format!("{}/{}", link.container, link.object)));
            link.account
                .iter()
                .for_each(|account| headers.set("x-symlink-target-account", quote_path(account)));
            if let Some(pinned) = &link.pinned {
                headers.set("x-symlink-target-etag", pinned.etag);
                headers.set("x-symlink-target-bytes", pinned.size);
            }
        }
        // The ETag of parts is no MD5 of their bytes.
        Kind::Multipart(_) | Kind::DeleteMarker => {}
    }
    headers
}
