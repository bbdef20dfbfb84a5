//! Gathers the facts of a place, and puts the question to the table of who may do what.

use apus_auth::Acls;
use apus_auth::Denial;
use apus_auth::rights::{Facts, Grants, Operation, Rule, S3Grant, Standing, Verdict};
use apus_store::{Account, Container, Found, Metadata, Object, Timestamp, VersionId};

use serde_json::json;

use crate::audit::Line;
use crate::conditions::{Asked, Conditions, ListingOf};
use crate::path::Place;
use crate::requester::{Protocol, Requester};
use crate::service::Service;
use crate::{acl, guards};

#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub requester: &'a Requester,
    pub operation: Operation,
    pub place: Place<'a>,
    pub found: &'a Found,
    /// The object or version that the operation is about, if it is there.
    pub object: Option<&'a Object>,
    pub version: Option<VersionId>,
    pub is_history: bool,
    pub asked: Asked<'a>,
    /// Whether a missing object ends the request, so that all there is to grant is the news of that.
    pub needs_object: bool,
}

impl<'a> Case<'a> {
    /// About the place itself, and no object there.
    pub fn new(requester: &'a Requester, operation: Operation, place: Place<'a>, found: &'a Found) -> Self {
        Self {
            requester,
            operation,
            place,
            found,
            object: None,
            version: None,
            is_history: false,
            asked: &(),
            needs_object: true,
        }
    }
}

impl Service {
    pub(crate) fn judge(&self, case: Case<'_>) -> Result<Standing, Denial> {
        self.weigh(case, |verdict| verdict.outcome)
    }

    /// Judges, and tells the audit log. It also says whether a statement of a policy granted it.
    pub(crate) fn decide(&self, case: Case<'_>) -> Result<(Standing, bool, Option<Line>), Denial> {
        let Case { requester, operation, place, version, is_history, .. } = case;
        self.weigh(case, |Verdict { outcome, rule }| {
            let line = requester.note(|| {
                json!({
                    "action": operation.action(version.is_some() || is_history).name(),
                    "account": &**place.account,
                    "container": place.container.map(|name| &**name),
                    "object": place.object.map(|name| &**name),
                    "version": version.map(|id| id.to_string()),
                    "allowed": outcome.is_ok(),
                    "rule": rule.to_string(),
                })
            });
            if outcome.is_err()
                && let Some(office) = self.office()
            {
                office.billing.denials.add(1);
            }
            Ok((outcome?, matches!(rule, Rule::Statement(..)), line))
        })
    }

    /// The verdict borrows from the bucket's policy, so it is only lent.
    pub(crate) fn weigh<T>(&self, case: Case<'_>, read: impl FnOnce(Verdict<'_>) -> T) -> T {
        let Case { requester, operation, place, found, object, version, is_history, asked, needs_object } =
            case;
        let account = found.account.as_ref().filter(|account| account.deleted.is_none());
        let container = found.container.as_ref();
        let policy = container.and_then(guards::policy);
        let mut grants = Grants {
            acls: Acls { referrer: requester.referrer.as_deref(), ..acl::stored(account, container) },
            policy: policy.as_deref(),
            ..Grants::default()
        };
        if let Some(container) =
            container.filter(|it| requester.protocol == Protocol::S3 && guards::has_acls(it))
        {
            grants.bucket_acl = s3_acl(&container.properties.system);
            grants.object_acl = object.and_then(|object| s3_acl(&object.attributes.system));
        }
        let delegation = requester.delegation.as_deref().filter(|_| requester.signed.is_none());
        let removal = delegation.and_then(|it| it.namesake_removed).map(Timestamp::from_ticks);
        let recent = removal.map(|removal| saved_since(removal, grants, (account, container, object)));
        let resellers = self.auth().resellers();
        let bare_account = policy.is_some() || delegation.is_some();
        let bare_account = if bare_account { resellers.without_prefix(place.account) } else { "" };
        let conditions = Conditions { requester, asked, account: bare_account, object, version };
        let facts = Facts {
            account: place.account,
            container: place.container.map(|name| &**name),
            object: place.object.map(|name| &**name),
            grants,
            is_history,
            names_version: version.is_some(),
            is_suspended: self.auth().is_suspended(place.account),
            block: container.and_then(|it| guards::public_block(&it.properties.system)).unwrap_or_default(),
            delegation,
            recent_grants: recent.as_ref(),
            conditions: Some(&conditions),
        };
        let verdict = resellers.judge(requester.credentials(), operation, &facts);
        let is_missing =
            needs_object && object.is_none() && matches!(operation.needs().s3_grant, S3Grant::OfObject(_));
        if !(is_missing && requester.protocol == Protocol::S3 && matches!(verdict.rule, Rule::NoGrant)) {
            return read(verdict);
        }
        // Whoever may read the bucket's objects, or list this name, may learn that it is missing.
        let conditions = Conditions { asked: &ListingOf(facts.object.unwrap_or_default()), ..conditions };
        let facts = Facts { is_history: false, names_version: false, conditions: Some(&conditions), ..facts };
        let mut others = [Operation::GetObject, Operation::ListObjects]
            .into_iter()
            .map(|other| resellers.judge(requester.credentials(), other, &facts));
        read(others.find(|other| other.outcome.is_ok()).unwrap_or(verdict))
    }
}

fn s3_acl(system: &Metadata) -> Option<&[u8]> {
    system.get(acl::S3_ACL).map(AsRef::as_ref)
}

/// Those of the grants that were saved after `removal`.
fn saved_since<'a>(
    removal: Timestamp,
    grants: Grants<'a>,
    (account, container, object): (Option<&Account>, Option<&Container>, Option<&Object>),
) -> Grants<'a> {
    let is_recent = |system, key, created| acl::saved(system, key).unwrap_or(created) > removal;
    let in_container = |key| container.is_some_and(|it| is_recent(&it.properties.system, key, it.created));
    let Grants { acls, bucket_acl, object_acl, policy } = grants;
    Grants {
        acls: Acls {
            account: acls.account.filter(|_| {
                account.is_some_and(|it| is_recent(&it.properties.system, acl::ACCOUNT, it.created))
            }),
            read: acls.read.filter(|_| in_container(acl::READ)),
            write: acls.write.filter(|_| in_container(acl::WRITE)),
            ..acls
        },
        bucket_acl: bucket_acl.filter(|_| in_container(acl::S3_ACL)),
        object_acl: object_acl
            .filter(|_| object.is_some_and(|it| is_recent(&it.attributes.system, acl::S3_ACL, it.created))),
        policy: policy.filter(|_| in_container(guards::POLICY)),
    }
}
