//! Storage classes, which are the storage policies in S3's spelling: `STANDARD_IA` names `standard-ia`.

use std::borrow::Cow;

use apus_service::Service;
use apus_store::{Attributes, Policy, PolicyId};

use crate::error::{Result, code};

pub const HEADER: &str = "x-amz-storage-class";
/// Whichever policy the bucket has.
const STANDARD: &str = "STANDARD";

fn policy_named(policies: &[Policy], name: &str) -> Option<PolicyId> {
    let name = name.replace('_', "-");
    policies.iter().find(|policy| !policy.retired && policy.is_named(&name)).map(|policy| policy.id)
}

/// `None` for the bucket's own.
pub fn named(policies: &[Policy], class: &str) -> Result<Option<PolicyId>> {
    let unknown =
        code(400, "InvalidStorageClass", "A storage class is STANDARD, or the name of a storage policy.");
    match class {
        STANDARD => Ok(None),
        _ => Ok(Some(policy_named(policies, class).ok_or(unknown)?)),
    }
}

/// The policy that a new bucket's `LocationConstraint` names, alone or as Ceph's `REGION:POLICY`. Any region will do.
pub fn in_location(policies: &[Policy], location: &str) -> Result<Option<PolicyId>> {
    let Some((_, name)) = location.split_once(':') else { return Ok(policy_named(policies, location)) };
    let unknown =
        code(400, "InvalidLocationConstraint", "What follows the colon must name a storage policy.");
    Ok(Some(policy_named(policies, name).ok_or(unknown)?))
}

/// Set if the object has a class other than `STANDARD`.
pub fn own(service: &Service, attributes: &Attributes) -> Option<String> {
    Some(service.policy(attributes.own_policy()?)?.name.to_ascii_uppercase().replace('-', "_"))
}

pub fn of(service: &Service, attributes: &Attributes) -> Cow<'static, str> {
    own(service, attributes).map_or(STANDARD.into(), Cow::Owned)
}
