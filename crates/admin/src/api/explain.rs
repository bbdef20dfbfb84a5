//! What would decide a request.

use std::collections::BTreeMap;

use apus_gateway::Place;
use apus_iam::{Action, Key};
use apus_service::{Protocol, Requester, Supposed};
use apus_store::{AccountName, ContainerName, ObjectName};
use serde::{Deserialize, Serialize};

use super::{Refusal, Result};
use crate::shared::Shared;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    /// A user or an access key. Without one it is a stranger.
    pub who: Option<String>,
    pub action: String,
    /// `BUCKET` or `BUCKET/KEY`. It is empty for the account.
    pub resource: String,
    /// As in its storage URL. Without one, the bucket is looked for as S3 would.
    pub account: Option<String>,
    pub through_swift: bool,
    /// Condition keys and their values.
    pub conditions: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Explanation {
    pub allowed: bool,
    pub rule: String,
    pub account: String,
}

pub(super) async fn explain(admin: &Shared, caller: &Requester, question: Question) -> Result<Explanation> {
    let action = Action::named(&question.action).map_err(Refusal::bad_request)?;
    let facts =
        question.conditions.into_iter().map(|(name, value)| Key::named(&name).map(|key| (key, value)));
    let facts: Vec<_> = facts.collect::<std::result::Result<_, _>>().map_err(Refusal::bad_request)?;
    let resource = question.resource.trim_start_matches("arn:aws:s3:::").trim_start_matches("s3://");
    let (bucket, key) = resource.split_once('/').unwrap_or((resource, ""));
    let mut bucket = (!bucket.is_empty()).then(|| ContainerName::new(bucket)).transpose()?;
    let key = (!key.is_empty()).then(|| ObjectName::new(key)).transpose()?;

    let who = question.who.as_deref();
    let home =
        who.and_then(|who| admin.node.auth.credentials(who)).map(|(_, identity)| identity.home.clone());
    let found = match bucket.as_ref().filter(|_| question.account.is_none()) {
        Some(name) => admin.service.find_bucket(home.as_deref(), (name, None), false).await?,
        None => None,
    };
    let account = match found.and_then(|found| found.container) {
        Some(container) => {
            bucket = Some(container.name);
            container.account
        }
        None => AccountName::new(&question.account.or(home).ok_or_else(|| {
            Refusal::bad_request(
                "no such user or key can sign in, or strangers find no such bucket; name its account",
            )
        })?)?,
    };
    let place = Place { account: &account, container: bucket.as_ref(), object: key.as_ref() };
    let protocol = if question.through_swift { Protocol::Swift } else { Protocol::S3 };
    let (allowed, rule) =
        admin.service.explain(caller, Supposed { who, action, place, protocol, facts: &facts }).await?;
    Ok(Explanation { allowed, rule, account: account.to_string() })
}
