//! Events in Amazon's JSON.

use std::fmt::{self, Display, Write};

use apus_store::feed::{Event, Notice, Queued};

use crate::targets::quote_path;

/// The bucket that events are of.
pub struct Source<'a> {
    pub region: &'a str,
    pub account: &'a str,
    pub bucket: &'a str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    Amazon,
    /// An event's name keeps its `s3:`, and a message repeats its first record's name and key.
    Minio,
    /// MinIO's for a listener, in which keys aren't encoded.
    #[serde(skip)]
    Listener,
}

/// Text as a JSON string.
struct Json<'a>(&'a str);

impl Display for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
            true => serde_json::Value::from(self.0).fmt(formatter),
            false => write!(formatter, "\"{}\"", self.0),
        }
    }
}

impl Source<'_> {
    /// One line. It is written without a tree of values, which would cost as much as the PUT that it tells of.
    pub fn message(&self, events: &[Queued], dialect: Dialect) -> String {
        let mut text = String::with_capacity(700 * events.len());
        text.push('{');
        if let (Dialect::Minio | Dialect::Listener, Some(Queued { event, .. })) = (dialect, events.first()) {
            let key = format!("{}/{}", self.bucket, event.name);
            let _ = write!(text, r#""EventName":"{}","Key":{},"#, event.kind.name(), Json(&key));
        }
        text.push_str(r#""Records":["#);
        let arn = format!("arn:aws:s3:::{}", self.bucket);
        let (name, owner, arn) = (Json(self.bucket), Json(self.account), Json(&arn));
        let bucket = format!(r#"{{"name":{name},"ownerIdentity":{{"principalId":{owner}}},"arn":{arn}}}"#);
        for (queued, notice) in events.iter().filter_map(|it| Some((it, it.event.notice.as_ref()?))) {
            text.push_str(if text.ends_with('[') { "" } else { "," });
            // Writing to a string can't fail.
            let _ = self.record(&mut text, (queued, notice), (&bucket, dialect));
        }
        text + "]}"
    }

    fn record(
        &self,
        text: &mut String,
        (queued, notice): (&Queued, &Notice),
        (bucket, dialect): (&str, Dialect),
    ) -> fmt::Result {
        let Event { kind, name, .. } = &queued.event;
        let Notice { rule, sequence, version, etag, size, actor } = notice;
        let event =
            if dialect == Dialect::Amazon { kind.name().trim_start_matches("s3:") } else { kind.name() };
        let time = jiff::Timestamp::from_millisecond(queued.since.since_epoch().as_millis() as i64)
            .unwrap_or_default();
        let (region, user, client) = (Json(self.region), Json(&actor.user), Json(&actor.client));
        write!(
            text,
            r#"{{"eventVersion":"2.1","eventSource":"aws:s3","awsRegion":{region},"eventTime":"{time:.3}","#
        )?;
        write!(text, r#""eventName":"{event}","userIdentity":{{"principalId":{user}}},"#)?;
        write!(text, r#""requestParameters":{{"sourceIPAddress":{client}}},"responseElements":{{}},"#)?;
        write!(
            text,
            r#""s3":{{"s3SchemaVersion":"1.0","configurationId":{},"bucket":{bucket},"#,
            Json(rule)
        )?;
        match dialect {
            Dialect::Listener => write!(text, r#""object":{{"key":{},"#, Json(name))?,
            _ => write!(text, r#""object":{{"key":"{}","#, quote_path(name))?,
        }
        if !kind.is_removal() && !kind.is_marker() {
            write!(text, r#""size":{size},"eTag":{},"#, Json(etag))?;
        }
        if let Some(version) = version {
            write!(text, r#""versionId":{},"#, Json(version))?;
        }
        write!(text, r#""sequencer":"{:016X}"}}}}}}"#, sequence.ticks())
    }
}
