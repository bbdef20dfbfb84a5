//! `?notification`, and MinIO's `?events` for a client that listens.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use apus_gateway::{Body, Response};
use apus_iam::Action;
use apus_store::Metadata;
use apus_store::feed::{EventKinds, EventRule};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::HeaderValue;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

use crate::call::Call;
use crate::document::Element;
use crate::error::{INVALID_ARGUMENT, MALFORMED_XML, Result, invalid_argument};
use crate::payload::Payload;
use crate::{limits, reply, signature};

/// The key of the document in a bucket's system metadata.
const STORED: &str = "s3-notification";
const ROOT: &str = "NotificationConfiguration";
const RULES_MAX: usize = 100;
const ID_BYTES_MAX: usize = 255;
/// Each kind of rule, and the element that has its ARN. All lead to webhooks.
const FORMS: [(&str, &str); 3] = [
    ("QueueConfiguration", "Queue"),
    ("TopicConfiguration", "Topic"),
    ("CloudFunctionConfiguration", "CloudFunction"),
];
/// MinIO's clients skip it. It shows both ends that the other is still there.
const PING: &str = "{\"Records\":null}\n";
const PING_SECONDS_MAX: usize = 10;

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_reading(Action::GetBucketNotification).await?;
    let document = permit.container()?.properties.system.get(STORED).cloned();
    Ok(document.map_or_else(|| reply::document(ROOT, |_| {}), reply::xml))
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit_setting(Action::PutBucketNotification).await?;
    let (mut document, _loan) = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
    document.allow_only(&FORMS.map(|(name, _)| name))?;
    if document.children.len() > RULES_MAX {
        return Err(MALFORMED_XML.saying(format!("Notifications have at most {RULES_MAX} rules.")));
    }
    let mut webhooks = BTreeMap::<_, Vec<_>>::new();
    for (number, element) in (1..).zip(&mut document.children) {
        if element.word("Id").is_none_or(str::is_empty) {
            element.children.retain(|child| child.name != "Id");
            let id = Element { name: "Id".into(), text: format!("rule-{number}"), children: Vec::new() };
            element.children.insert(0, id);
        }
        let (name, rule) = parse_rule(element)?;
        webhooks.entry(name).or_default().push(rule);
    }
    let keep = |system: &mut Metadata| match document.children.is_empty() {
        true => drop(system.remove(STORED)),
        false => system.set(STORED, document.to_document()),
    };
    call.service().set_notifications(&permit, webhooks.into_iter().collect(), keep).await?;
    Ok(reply::ok())
}

/// With the name of its webhook.
fn parse_rule(element: &Element) -> Result<(String, EventRule)> {
    let (_, target) = FORMS.into_iter().find(|(name, _)| *name == element.name).ok_or(MALFORMED_XML)?;
    element.allow_only(&["Id", "Event", "Filter", target])?;
    if ["Id", "Filter", target].iter().any(|name| element.all(name).count() > 1) {
        return Err(MALFORMED_XML.saying(format!("A rule has one Id, one Filter and one {target}.")));
    }
    let arn = element.word(target).ok_or(MALFORMED_XML)?;
    let name = match Vec::from_iter(arn.split(':'))[..] {
        ["arn", "minio", "sqs", _, name, "webhook"] => name,
        ["arn", "aws", "sqs" | "sns", _, _, name] | ["arn", "aws", "lambda", _, _, "function", name] => name,
        _ => return Err(invalid_argument(target, arn, "Name a webhook as arn:aws:sqs:REGION::NAME.")),
    };
    let mut rule = EventRule { id: element.word("Id").unwrap_or_default().into(), ..EventRule::default() };
    for name in element.all("Event").map(|event| event.text.trim()) {
        let unknown =
            "Apus sends no such event. It tells of changes, and not of reads; give mc --event put,delete.";
        rule.kinds =
            rule.kinds.with(EventKinds::named(name).ok_or_else(|| invalid_argument("Event", name, unknown))?);
    }
    if rule.kinds == EventKinds::default() || rule.id.len() > ID_BYTES_MAX {
        return Err(
            MALFORMED_XML.saying(format!("A rule has an Event, and an Id of {ID_BYTES_MAX} bytes at most."))
        );
    }
    if let Some(filter) = element.child("Filter") {
        (rule.prefix, rule.suffix) = parse_filter(filter)?;
    }
    Ok((name.to_owned(), rule))
}

fn parse_filter(filter: &Element) -> Result<(String, String)> {
    filter.allow_once(&["S3Key"])?;
    let (mut prefix, mut suffix) = (None, None);
    for criterion in filter.children.iter().flat_map(|key| &key.children) {
        criterion.allow_once(&["Name", "Value"])?;
        let value = criterion.text_of("Value").unwrap_or_default().to_owned();
        let is_new = match criterion.word("Name").unwrap_or_default().to_ascii_lowercase().as_str() {
            "prefix" => prefix.replace(value).is_none(),
            "suffix" => suffix.replace(value).is_none(),
            _ => false,
        };
        if !is_new || criterion.name != "FilterRule" {
            return Err(
                INVALID_ARGUMENT.saying("A filter has one FilterRule named prefix, and one named suffix.")
            );
        }
    }
    Ok((prefix.unwrap_or_default(), suffix.unwrap_or_default()))
}

/// Answers with a line of JSON for each event, until the client leaves.
pub async fn listen(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_reading(Action::ListenBucketNotification).await?;
    // `mc watch` asks for reads too, unless it is told otherwise.
    let named =
        call.query.iter().filter(|(name, _)| *name == "events").filter_map(|it| EventKinds::named(it.1));
    let kinds = named.reduce(EventKinds::with).ok_or_else(|| {
        invalid_argument("events", call.query.text("events"), "Ask for changes, such as s3:ObjectCreated:*.")
    })?;
    let [prefix, suffix] = ["prefix", "suffix"].map(|name| call.query.text(name).to_owned());
    if prefix.len().max(suffix.len()) > limits::KEY_BYTES {
        return Err(INVALID_ARGUMENT.saying("A prefix or a suffix may have 1,024 bytes."));
    }
    let seconds = call.query.count("ping")?.unwrap_or(PING_SECONDS_MAX).clamp(1, PING_SECONDS_MAX);
    let rule = EventRule { id: "listener".into(), kinds, prefix, suffix };
    let access_key = signature::access_key(&call.headers, &call.query);
    let listening = call.service().listen((&call.requester, access_key, call), &permit, rule).await?;
    let lines = stream::try_unfold(listening, move |mut listening| async move {
        let lines = listening.next(Duration::from_secs(seconds as u64)).await.map_err(io::Error::other)?;
        Ok(lines.map(|lines| (if lines.is_empty() { Bytes::from(PING) } else { lines.into() }, listening)))
    });
    let mut response = Response::new(Body::from_stream(stream::iter([Ok(PING.into())]).chain(lines), None));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    Ok(response)
}
