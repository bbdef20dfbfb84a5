//! `?replication`

use apus_gateway::{Body, Place, Response};
use apus_iam::Action;
use apus_service::Operation;
use apus_store::feed::{ReplicaBucket, ReplicationRule};
use apus_store::{Metadata, Timestamp, Versioning};

use super::lifecycle;
use crate::address::bucket_name;
use crate::call::Call;
use crate::document::Element;
use crate::error::{
    INVALID_ARGUMENT, INVALID_REQUEST, MALFORMED_XML, NO_SUCH_BUCKET, NOT_IMPLEMENTED, Result, code,
    invalid_argument,
};
use crate::payload::Payload;
use crate::{limits, reply, signature};

/// The key of the document in a bucket's system metadata.
const STORED: &str = "s3-replication";
const ROOT: &str = "ReplicationConfiguration";
const RULES_MAX: usize = 100;
const RULE_ELEMENTS: [&str; 10] = [
    "ID",
    "Priority",
    "Prefix",
    "Filter",
    "Status",
    "Destination",
    "DeleteMarkerReplication",
    "DeleteReplication",
    "ExistingObjectReplication",
    "SourceSelectionCriteria",
];

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_reading(Action::GetReplicationConfiguration).await?;
    let missing = code(404, "ReplicationConfigurationNotFoundError", "The bucket has no such configuration.");
    Ok(reply::xml(permit.container()?.properties.system.get(STORED).cloned().ok_or(missing)?))
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit_setting(Action::PutReplicationConfiguration).await?;
    let (document, _loan) = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
    document.allow_only(&["Role", "Rule"])?;
    let mut elements = Vec::from_iter(document.all("Rule"));
    if !(1..=RULES_MAX).contains(&elements.len()) || document.all("Role").count() != 1 {
        return Err(
            MALFORMED_XML.saying(format!("Replication has one Role, and from 1 to {RULES_MAX} rules."))
        );
    }
    if permit.container()?.versioning != Versioning::Enabled {
        return Err(INVALID_REQUEST.saying("Replication needs versioning; enable that first."));
    }
    elements.sort_by_key(|rule| std::cmp::Reverse(rule.value::<i64>("Priority").ok().flatten()));
    let mut destinations: Vec<(ReplicaBucket, Vec<ReplicationRule>)> = Vec::new();
    for element in elements {
        let (name, rule) = parse_rule(element, call.service().now())?;
        let bucket = match document.word("Role").unwrap_or_default() {
            role if role.starts_with("arn:aws:iam:") => local_bucket(call, name, &rule).await?,
            remote => ReplicaBucket::Remote { remote: remote.into(), name: name.into() },
        };
        // A disabled rule keeps its destination's receipts, so that enabling it sends only what is new.
        let enabled = is_enabled(element)?.then_some(rule);
        match destinations.iter_mut().find(|(known, _)| *known == bucket) {
            Some((_, rules)) => rules.extend(enabled),
            None => destinations.push((bucket, Vec::from_iter(enabled))),
        }
    }
    let keep = |system: &mut Metadata| system.set(STORED, document.to_document());
    let access_key = signature::access_key(&call.headers, &call.query);
    call.service().set_replication((&call.requester, access_key, &permit), destinations, keep).await?;
    Ok(reply::ok())
}

pub async fn delete(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_setting(Action::PutReplicationConfiguration).await?;
    let forget = |system: &mut Metadata| drop(system.remove(STORED));
    call.service().set_replication((&call.requester, None, &permit), Vec::new(), forget).await?;
    Ok(reply::no_content())
}

/// With the name of its destination's bucket.
fn parse_rule(element: &Element, now: Timestamp) -> Result<(&str, ReplicationRule)> {
    element.allow_once(&RULE_ELEMENTS)?;
    element.value::<i64>("Priority")?;
    let switch =
        |parent: Option<&Element>, name| parent.and_then(|it| it.child(name)).map(is_enabled).transpose();
    if switch(Some(element), "DeleteReplication")? == Some(true) {
        return Err(
            NOT_IMPLEMENTED.saying("Deleting a version is never passed on; disable DeleteReplication.")
        );
    }
    let criteria = element.child("SourceSelectionCriteria");
    criteria.map(|it| it.allow_once(&["ReplicaModifications", "SseKmsEncryptedObjects"])).transpose()?;
    if [switch(criteria, "ReplicaModifications")?, switch(criteria, "SseKmsEncryptedObjects")?]
        .contains(&Some(false))
    {
        return Err(NOT_IMPLEMENTED
            .saying("A rule takes changed replicas and encrypted objects; leave the criteria out."));
    }
    let destination = element.child("Destination").ok_or(MALFORMED_XML)?;
    destination.allow_once(&["Bucket", "StorageClass"])?;
    let arn = destination.word("Bucket").unwrap_or_default();
    let name = arn
        .strip_prefix("arn:aws:s3:::")
        .filter(|name| !matches!(*name, "" | "." | "..") && !name.contains('/'));
    let name =
        name.ok_or_else(|| invalid_argument("Bucket", arn, "Name the destination as arn:aws:s3:::BUCKET."))?;
    let rule = ReplicationRule {
        id: element.word("ID").unwrap_or_default().into(),
        filter: lifecycle::filter(element)?,
        // As on Amazon, a rule in the older form, which has no Filter, takes them unasked.
        takes_markers: switch(Some(element), "DeleteMarkerReplication")?
            .unwrap_or(element.child("Filter").is_none()),
        since: (switch(Some(element), "ExistingObjectReplication")? == Some(false)).then_some(now),
        storage_class: destination
            .word("StorageClass")
            .filter(|it| !matches!(*it, "" | "STANDARD"))
            .map(String::from),
    };
    if rule.takes_markers && !rule.filter.tags.is_empty() {
        return Err(INVALID_REQUEST
            .saying("Delete markers have no tags, so a rule that filters by tags can't take them."));
    }
    Ok((name, rule))
}

fn is_enabled(element: &Element) -> Result<bool> {
    match element.word("Status") {
        Some(status @ ("Enabled" | "Disabled")) => Ok(status == "Enabled"),
        _ => Err(MALFORMED_XML.saying(format!("The Status of {} is Enabled or Disabled.", element.name))),
    }
}

/// Each delivery is authorized again. This only tells the rule's creator at once what would fail later.
async fn local_bucket(call: &Call<'_>, name: &str, rule: &ReplicationRule) -> Result<ReplicaBucket> {
    if rule.storage_class.is_some() {
        return Err(INVALID_ARGUMENT.saying("Within this store, replicas get their bucket's storage class."));
    }
    let found = call.find((&bucket_name(name)?, None)).await?;
    let container = found.container.as_ref().ok_or(NO_SUCH_BUCKET)?;
    let place = Place { account: &container.account, container: Some(&container.name), object: None };
    let may_ask =
        call.service().may((&call.requester, call), Operation::GetBucketVersioning, place, &found).is_ok();
    if may_ask && container.versioning != Versioning::Enabled {
        return Err(INVALID_REQUEST.saying("The destination needs versioning; enable that first."));
    }
    Ok(ReplicaBucket::Local { account: container.account.clone(), name: container.name.clone() })
}
