//! `?lifecycle`. The store applies the rules.

use std::collections::BTreeSet;

use apus_gateway::header::Headers;
use apus_gateway::{Body, Response};
use apus_iam::Action;
use apus_store::{Expiration, Filter, Lifecycle, OldVersions, Rule, Timestamp};
use http::HeaderValue;
use md5::{Digest, Md5};

use super::transitions;
use crate::call::Call;
use crate::document::Element;
use crate::error::{INVALID_ARGUMENT, INVALID_REQUEST, MALFORMED_XML, Result, code, invalid_argument};
use crate::payload::Payload;
use crate::{limits, reply, time};

/// Says whether transitions pass over small objects. OpenTofu waits until it reads back what it sent.
const MINIMUM: &str = "x-amz-transition-default-minimum-object-size";
const USUAL_MINIMUM: &str = "all_storage_classes_128K";
const VARIES: &str = "varies_by_storage_class";
/// Ends a stored document that came with [`VARIES`].
const VARIES_NOTE: &[u8] = b"<!--varies_by_storage_class-->";

const ROOT: &str = "LifecycleConfiguration";
const RULES_MAX: usize = 1000;
const ACTIONS: [&str; 3] = ["Expiration", "NoncurrentVersionExpiration", "AbortIncompleteMultipartUpload"];
const CRITERIA: [&str; 4] = ["Prefix", "Tag", "ObjectSizeGreaterThan", "ObjectSizeLessThan"];

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let lifecycle =
        call.service().lifecycle(&call.admit_reading(Action::GetLifecycleConfiguration).await?).await?;
    let missing = code(404, "NoSuchLifecycleConfiguration", "The bucket has no lifecycle rules.");
    let stored = lifecycle.ok_or(missing)?.document;
    let (document, minimum) = match stored.strip_suffix(VARIES_NOTE) {
        Some(document) => (document, VARIES),
        None => (&*stored, USUAL_MINIMUM),
    };
    Ok(with_minimum(reply::xml(document), minimum))
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit_setting(Action::PutLifecycleConfiguration).await?;
    let (minimum, note) = match call.headers.text(MINIMUM) {
        None | Some("" | USUAL_MINIMUM) => (USUAL_MINIMUM, &[][..]),
        Some(VARIES) => (VARIES, VARIES_NOTE),
        Some(other) => {
            return Err(invalid_argument(MINIMUM, other, format!("It is {USUAL_MINIMUM} or {VARIES}.")));
        }
    };
    let (mut document, _loan) = Payload::new(call, body)?.into_xml(ROOT, 4 * limits::DOCUMENT_BYTES).await?;
    name_rules(&mut document);
    let rules = enabled_rules(&document)?;
    let transitions = transitions::enabled(&document, call.service().policies(), minimum == USUAL_MINIMUM)?;
    let lifecycle = Lifecycle { rules, document: [&document.to_document(), note].concat().into() };
    call.service().set_lifecycle(&permit, Some(lifecycle), transitions).await?;
    Ok(with_minimum(reply::ok(), minimum))
}

/// Each rule in force, with its ID.
pub fn named_rules(lifecycle: Lifecycle) -> Vec<(String, Rule)> {
    let elements = Element::parse(&lifecycle.document, ROOT).unwrap_or_default().children;
    let enabled = elements.iter().filter(|rule| rule.word("Status") == Some("Enabled"));
    let ids = enabled.map(|rule| rule.word("ID").unwrap_or_default().to_owned());
    ids.chain(std::iter::repeat(String::new())).zip(lifecycle.rules).collect()
}

/// Gives an ID to each rule that has none. Putting the same rules again gives the same IDs.
fn name_rules(document: &mut Element) {
    let is_nameless = |(_, rule): &(usize, &mut Element)| rule.word("ID").is_none_or(str::is_empty);
    for (index, rule) in document.children.iter_mut().enumerate().filter(is_nameless) {
        rule.children.retain(|child| child.name != "ID");
        let text =
            hex::encode(Md5::new_with_prefix(rule.to_document()).chain_update(index.to_string()).finalize());
        rule.children.insert(0, Element { name: "ID".to_owned(), text, children: Vec::new() });
    }
}

fn with_minimum(mut response: Response, minimum: &'static str) -> Response {
    response.headers_mut().insert(MINIMUM, HeaderValue::from_static(minimum));
    response
}

pub async fn delete(call: &Call<'_>) -> Result<Response> {
    call.service()
        .set_lifecycle(&call.admit_setting(Action::PutLifecycleConfiguration).await?, None, Vec::new())
        .await?;
    Ok(reply::no_content())
}

/// Rules delete data, so nothing in them is ignored.
fn enabled_rules(document: &Element) -> Result<Vec<Rule>> {
    document.allow_only(&["Rule"])?;
    if !(1..=RULES_MAX).contains(&document.children.len()) {
        return Err(MALFORMED_XML.saying(format!("A lifecycle has from 1 to {RULES_MAX} rules.")));
    }
    let (mut rules, mut ids) = (Vec::new(), BTreeSet::new());
    for element in &document.children {
        if element.word("ID").is_some_and(|id| id.len() > 255 || !ids.insert(id)) {
            return Err(INVALID_ARGUMENT.saying("Each rule needs an ID of its own, of at most 255 bytes."));
        }
        let rule = rule(element)?;
        match element.word("Status") {
            Some("Enabled") => rules.push(rule),
            Some("Disabled") => {}
            _ => return Err(MALFORMED_XML.saying("A rule's Status is Enabled or Disabled.")),
        }
    }
    Ok(rules)
}

fn rule(element: &Element) -> Result<Rule> {
    // A rule may have any number of transitions, which are read apart.
    let mut element = element.clone();
    let children = element.children.len();
    element.children.retain(|child| ![transitions::CURRENT, transitions::OLD].contains(&&*child.name));
    let (element, has_transition) = (&element, element.children.len() < children);
    element.allow_once(&[&["ID", "Status", "Prefix", "Filter"][..], &ACTIONS].concat())?;
    let [expiration, old_versions, uploads] = ACTIONS.map(|name| element.child(name));
    if expiration.or(old_versions).or(uploads).is_none() && !has_transition {
        return Err(INVALID_REQUEST.saying("A rule needs at least one action."));
    }
    let mut rule = Rule { filter: filter(element)?, ..Rule::default() };
    if let Some(action) = expiration {
        match &action.children[..] {
            [only] if only.name == "Days" => {
                rule.expiration = Some(Expiration::AfterDays(days(action, "Days")?))
            }
            [only] if only.name == "Date" => {
                rule.expiration = Some(Expiration::At(midnight(only.text.trim())?))
            }
            [only] if only.name == "ExpiredObjectDeleteMarker" => {
                rule.removes_lone_markers = action.value(&only.name)? == Some(true);
            }
            _ => {
                return Err(
                    MALFORMED_XML.saying("Expiration has one of Days, Date and ExpiredObjectDeleteMarker.")
                );
            }
        }
    }
    if let Some(action) = old_versions {
        action.allow_once(&["NoncurrentDays", "NewerNoncurrentVersions"])?;
        let kept = action.value("NewerNoncurrentVersions")?.unwrap_or(0);
        rule.old_versions = Some(OldVersions { days: days(action, "NoncurrentDays")?, kept });
    }
    rule.upload_days = uploads.map(|action| days(action, "DaysAfterInitiation")).transpose()?;
    let by_prefix = Filter { prefix: rule.filter.prefix.clone(), ..Filter::default() };
    if (rule.upload_days.is_some() || rule.removes_lone_markers) && rule.filter != by_prefix {
        return Err(
            INVALID_REQUEST.saying("Unfinished uploads and delete markers can be selected by prefix only.")
        );
    }
    Ok(rule)
}

pub(super) fn filter(rule: &Element) -> Result<Filter> {
    let criteria = match (rule.text_of("Prefix"), rule.child("Filter")) {
        (prefix, None) => {
            return Ok(Filter { prefix: prefix.unwrap_or_default().to_owned(), ..Filter::default() });
        }
        (None, Some(filter)) if filter.children.len() <= 1 => filter.child("And").unwrap_or(filter),
        _ => return Err(MALFORMED_XML.saying("A rule has one Prefix or one Filter; join criteria with And.")),
    };
    criteria.allow_once(&CRITERIA)?;
    if !criteria.text.trim().is_empty() {
        return Err(MALFORMED_XML.saying("A filter's prefix goes inside Prefix."));
    }
    let tag =
        |tag: &Element| Some((tag.text_of("Key")?.to_owned(), tag.text_of("Value").unwrap_or("").to_owned()));
    Ok(Filter {
        prefix: criteria.text_of("Prefix").unwrap_or_default().to_owned(),
        tags: criteria.all("Tag").map(tag).collect::<Option<_>>().ok_or(MALFORMED_XML)?,
        larger_than_bytes: criteria.value("ObjectSizeGreaterThan")?,
        smaller_than_bytes: criteria.value("ObjectSizeLessThan")?,
    })
}

pub(super) fn midnight(date: &str) -> Result<Timestamp> {
    let seconds = time::parse_iso(date).filter(|seconds| seconds % 86_400 == 0);
    seconds
        .map(Timestamp::from_seconds)
        .ok_or_else(|| INVALID_ARGUMENT.saying("Date must be a midnight in UTC."))
}

fn days(action: &Element, name: &str) -> Result<u32> {
    let days = action.word(name).and_then(|text| text.parse().ok()).filter(|days| *days > 0);
    days.ok_or_else(|| INVALID_ARGUMENT.saying(format!("{name} must be a positive integer.")))
}

#[cfg(test)]
mod tests {
    use super::{Element, Expiration, Filter, OldVersions, Result, Rule, enabled_rules};

    fn read(rule: &str) -> Result<Vec<Rule>> {
        let text = format!("<L><Rule><Status>Enabled</Status>{rule}</Rule></L>");
        enabled_rules(&Element::parse(text.as_bytes(), "L")?)
    }

    #[test]
    fn every_part_of_a_rule_reaches_the_store() {
        let rules = read(
            "<Filter><And><Prefix>a </Prefix><Tag><Key>k</Key><Value>v</Value></Tag>\
             <ObjectSizeLessThan>9</ObjectSizeLessThan></And></Filter><Expiration><Days>3</Days></Expiration>\
             <NoncurrentVersionExpiration><NoncurrentDays>2</NoncurrentDays>\
             <NewerNoncurrentVersions>4</NewerNoncurrentVersions></NoncurrentVersionExpiration>",
        );
        let (prefix, tags) = ("a ".into(), vec![("k".into(), "v".into())]);
        let expected = Rule {
            filter: Filter { prefix, tags, larger_than_bytes: None, smaller_than_bytes: Some(9) },
            expiration: Some(Expiration::AfterDays(3)),
            old_versions: Some(OldVersions { days: 2, kept: 4 }),
            ..Rule::default()
        };
        assert_eq!(rules.unwrap(), [expected]);
    }

    #[test]
    fn a_rule_that_could_be_read_too_widely_is_refused() {
        for selection in [
            "<Filter><prefix>a</prefix></Filter>",
            "<Filter>a</Filter>",
            "<Filters><Prefix>a</Prefix></Filters>",
            "<Prefix>a</Prefix><Filter/>",
            "<Prefix/><Prefix>a</Prefix>",
            "<Filter><Prefix>a</Prefix><Tag><Key>k</Key></Tag></Filter>",
        ] {
            assert!(
                read(&format!("{selection}<Expiration><Days>1</Days></Expiration>")).is_err(),
                "{selection}"
            );
        }
        assert!(read("<Expiration><Days>0</Days></Expiration>").is_err());
    }
}
