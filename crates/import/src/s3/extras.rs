//! What can change on a version once it is written: its tags, its ACL and its lock, and in some stores its metadata.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use apus_client::s3::{At, Client, Tags, tagging_header};

use super::bucket::{Bucket, Kind, head};
use super::verify::{METADATA, differing_header};
use crate::remote::{Content, Failure, Headers, Result, insistently};
use crate::time::Time;

const MODE: &str = "x-amz-object-lock-mode";
const UNTIL: &str = "x-amz-object-lock-retain-until-date";
const HOLD: &str = "x-amz-object-lock-legal-hold";
const TAG_COUNT: &str = "x-amz-tagging-count";
/// With the year 9999, beyond which no date can be written.
const LAST_MILLISECOND: u128 = 253_402_300_799_999;

/// Its mode and its end, rounded up to a millisecond, if that comes `after` a time.
fn retention(headers: &Headers, after: Time) -> Result<Option<(&str, String)>> {
    let Some((mode, until)) = headers.text(MODE).zip(headers.text(UNTIL)) else { return Ok(None) };
    let unreadable = |_| Failure::Other(format!("its retention ends at {until:?}, which is no date in UTC"));
    let until: SystemTime = humantime::parse_rfc3339_weak(until).map_err(unreadable)?;
    let millis = until.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().div_ceil(1_000_000);
    let until = Duration::from_millis(millis.min(LAST_MILLISECOND) as u64);
    Ok((Time::from(until) > after)
        .then(|| (mode, humantime::format_rfc3339_millis(UNIX_EPOCH + until).to_string())))
}

fn is_held(headers: &Headers) -> bool {
    headers.text(HOLD) == Some("ON")
}

/// `counts` says whether these headers would show it if there were any.
async fn tags(side: &Client, at: At<'_>, headers: &Headers, counts: bool) -> Result<Tags> {
    if counts && headers.text(TAG_COUNT).is_none_or(|count| count == "0") {
        return Ok(Tags::new());
    }
    match insistently(|| side.tags(at)).await {
        Err(failure) if failure.status() == Some(501) || failure.code() == "NoSuchTagSet" => Ok(Tags::new()),
        tags => tags,
    }
}

impl Bucket {
    /// A store leaves out of an object's headers what the caller may not read, which would pass for no tags or no lock.
    pub(super) async fn require_sight(&self) -> Result<()> {
        let has_lock = self.setting(&self.source, "object-lock").await?.is_some();
        for name in ["tagging", "retention", "legal-hold"].into_iter().take(if has_lock { 3 } else { 1 }) {
            let asked = insistently(|| self.source.setting(self.at("apus-import", None), name)).await;
            if asked.is_err_and(|failure| failure.status() == Some(403)) {
                return Err(Failure::Other(format!(
                    "the source's key may not read ?{name} of objects, which would be lost unseen; let it"
                )));
            }
        }
        Ok(())
    }

    /// Gives the destination's version of this `time` the source's metadata, and says whether that changes it.
    pub(super) async fn match_metadata(
        &self,
        ([there, here], time): ([At<'_>; 2], Time),
        [found, present]: [&Headers; 2],
    ) -> Result<bool> {
        let differs = differing_header([found, present]).is_some();
        if !differs || self.options.is_dry {
            return Ok(differs);
        }
        let mut headers = found.only(&METADATA);
        // The request replaces the tags too, which are compared later.
        let own = tags(&self.destination, here, present, true).await?;
        if !own.is_empty() {
            headers.set("x-amz-tagging", tagging_header(&own));
        }
        // It is taken only if it is the latest change by the destination's clock, whose date is rounded down.
        let date = present.text("date").and_then(Time::from_http_date).unwrap_or_else(Time::now);
        headers.set("x-amz-apus-replica", date.next().rounded_up());
        let id = time.to_string();
        let target = (self.at(here.key, Some(&id)), &[("replica", "")][..]);
        insistently(|| self.destination.send("PUT", target, headers.clone(), Content::Bytes(&[]))).await?;
        let amended = head(&self.destination, here, &[]).await?;
        if let Some(name) = differing_header([found, &amended]) {
            self.note(there.key, format!("the destination doesn't keep its {name} as it is"));
        }
        Ok(differing_header([present, &amended]).is_some())
    }

    /// The headers that give a version of this `time` what the source's has. `found` is of a GET, or else a HEAD.
    pub(super) async fn extras(
        &self,
        at: At<'_>,
        (found, is_get): (&Headers, bool),
        time: Time,
    ) -> Result<Headers> {
        let mut headers = found.only(&[HOLD]);
        headers.0.retain(|_, value| !value.is_empty());
        if let Some((mode, until)) = retention(found, time)? {
            headers.set(MODE, mode);
            headers.set(UNTIL, until);
        }
        let tags = tags(&self.source, at, found, is_get || self.kind != Kind::Other).await?;
        if !tags.is_empty() {
            headers.set("x-amz-tagging", tagging_header(&tags));
        }
        self.request_grants(self.grants(at).await?, &mut headers);
        Ok(headers)
    }

    /// Gives the destination's version the source's, and says whether that changes it. Without the two sides'
    /// `heads`, it has no lock.
    pub async fn match_extras(&self, places: [At<'_>; 2], heads: Option<[&Headers; 2]>) -> Result<bool> {
        let ([there, here], none, destination) = (places, Headers::default(), &self.destination);
        let [found, present] = heads.unwrap_or([&none; 2]);
        let wanted = tags(&self.source, there, found, heads.is_some() && self.kind != Kind::Other).await?;
        let has_other_tags = wanted != tags(destination, here, present, heads.is_some()).await?;
        let (now, has_other_hold) = (Time::now(), is_held(found) != is_held(present));
        let retained = retention(found, now)?;
        let has_other_retention = retained != retention(present, now)?;

        if has_other_hold && !self.options.is_dry {
            insistently(|| destination.put_legal_hold(here, is_held(found))).await?;
        }
        if has_other_tags && !self.options.is_dry {
            insistently(|| destination.put_tags(here, &wanted)).await?;
        }
        let has_other_acl = self.match_acl(places).await?;
        if has_other_retention && !self.options.is_dry {
            let retained = retained.as_ref().map(|(mode, until)| (*mode, until.as_str()));
            let put = insistently(|| destination.put_retention(here, retained, self.options.deletes)).await;
            put.map_err(|failure| {
                Failure::Other(format!(
                    "its retention differs, and {failure}; --delete shortens one in governance mode"
                ))
            })?;
        }
        Ok(has_other_tags || has_other_hold || has_other_retention || has_other_acl)
    }
}
