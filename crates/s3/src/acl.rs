//! S3's access lists, between headers or XML and their stored form.

use apus_auth::rights::{Grantee, Permission, S3Acl};
use apus_gateway::header::Headers;
use apus_gateway::{Body, Response};
use apus_service::acl::across::Origin;
use http::HeaderMap;

use crate::call::Call;
use crate::document::Element;
use crate::error::{Code, INVALID_REQUEST, Result, code, invalid_argument};
use crate::payload::Payload;
use crate::xml::Writer;
use crate::{limits, reply};

const MALFORMED: Code =
    code(400, "MalformedACLError", "An ACL has at most 100 grants, each with a grantee and a permission.");
const GRANTS_MAX: usize = 100;
const ID_BYTES_MAX: usize = 256;
const PERMISSIONS: [(Permission, &str); 5] = [
    (Permission::Read, "READ"),
    (Permission::Write, "WRITE"),
    (Permission::ReadAcp, "READ_ACP"),
    (Permission::WriteAcp, "WRITE_ACP"),
    (Permission::FullControl, "FULL_CONTROL"),
];

/// What `x-amz-acl` or the `x-amz-grant-` headers ask for.
pub fn requested(headers: &HeaderMap, owner: &str, bucket_owner: &str) -> Result<Option<S3Acl>> {
    let mut grants = Vec::new();
    for (name, value) in headers {
        let Some(permission) = name.as_str().strip_prefix("x-amz-grant-") else { continue };
        let permission = permission_named(&permission.replace('-', "_"))?;
        for text in String::from_utf8_lossy(value.as_bytes()).split(',') {
            let (kind, value) = text.split_once('=').unwrap_or(("", text));
            grants.push((permission, grantee(kind.trim(), value.trim().trim_matches(['"', '\'']))?));
        }
    }
    match (headers.text(const { http::HeaderName::from_static("x-amz-acl") }), grants.is_empty()) {
        (None, true) => Ok(None),
        (None, false) => bounded(grants).map(Some),
        (Some(name), true) => canned(name, owner, bucket_owner).map(Some),
        (Some(_), false) => Err(INVALID_REQUEST.saying("Send either a canned ACL or grants, not both.")),
    }
}

/// The ACL of a `PUT ?acl`.
pub async fn receive(
    call: &Call<'_>,
    body: Body,
    owner: &str,
    bucket_owner: &str,
) -> Result<(S3Acl, Origin)> {
    let (document, _loan) = Payload::new(call, body)?.into_bytes(limits::DOCUMENT_BYTES).await?;
    match (requested(&call.headers, owner, bucket_owner)?, document.is_empty()) {
        (Some(acl), true) => Ok((acl, Origin::Stated)),
        (None, false) => Ok((parse(&document)?, Origin::Edited)),
        (Some(_), false) => {
            Err(code(400, "UnexpectedContent", "Send an ACL in headers or in the body, not both.").into())
        }
        (None, true) => {
            Err(code(400, "MissingSecurityHeader", "Send an ACL in x-amz-acl, or in the body.").into())
        }
    }
}

/// The answer to a `GET ?acl`.
pub fn show(acl: &S3Acl, owner: &str) -> Response {
    reply::document("AccessControlPolicy", |xml| {
        xml.user("Owner", owner);
        xml.element("AccessControlList", |xml| {
            acl.0.iter().for_each(|grant| xml.element("Grant", |xml| write(grant, xml)))
        });
    })
}

fn permission_named(name: &str) -> Result<Permission> {
    Ok(PERMISSIONS.iter().find(|(_, own)| own.eq_ignore_ascii_case(name)).ok_or(MALFORMED)?.0)
}

fn grantee(kind: &str, value: &str) -> Result<Grantee> {
    match kind.to_ascii_lowercase().as_str() {
        "id" if (1..=ID_BYTES_MAX).contains(&value.len()) => Ok(Grantee::User(value.to_owned())),
        "uri" if [Grantee::EVERYONE, Grantee::SIGNED_IN, Grantee::LOG_DELIVERY].contains(&value) => {
            Ok(Grantee::Group(value.to_owned()))
        }
        _ => Err(invalid_argument(kind, value, "A grantee is an id such as ACCOUNT:USER, or a group's URI.")),
    }
}

fn canned(name: &str, owner: &str, bucket_owner: &str) -> Result<S3Acl> {
    let [everyone, signed_in, log] = [Grantee::EVERYONE, Grantee::SIGNED_IN, Grantee::LOG_DELIVERY]
        .map(|uri| Grantee::Group(uri.to_owned()));
    let user = Grantee::User(bucket_owner.to_owned());
    let more = match name {
        // Amazon's own machines are no readers here.
        "private" | "aws-exec-read" => vec![],
        "public-read" => vec![(Permission::Read, everyone)],
        "public-read-write" => vec![(Permission::Read, everyone.clone()), (Permission::Write, everyone)],
        "authenticated-read" => vec![(Permission::Read, signed_in)],
        "bucket-owner-read" | "bucket-owner-full-control" if owner == bucket_owner => vec![],
        "bucket-owner-read" => vec![(Permission::Read, user)],
        "bucket-owner-full-control" => vec![(Permission::FullControl, user)],
        "log-delivery-write" => vec![(Permission::Write, log.clone()), (Permission::ReadAcp, log)],
        _ => return Err(invalid_argument("x-amz-acl", name, "No canned ACL has this name.")),
    };
    Ok(S3Acl([S3Acl::private(owner).0, more].concat()))
}

fn parse(document: &[u8]) -> Result<S3Acl> {
    let policy = Element::parse(document, "AccessControlPolicy").map_err(|_| MALFORMED)?;
    let grant = |grant: &Element| {
        let permission = permission_named(grant.word("Permission").unwrap_or_default())?;
        let mut ways = grant.child("Grantee").ok_or(MALFORMED)?.children.iter();
        let way = ways.find(|child| child.name != "DisplayName").ok_or(MALFORMED)?;
        Ok((permission, grantee(&way.name, way.text.trim())?))
    };
    bounded(
        policy.child("AccessControlList").ok_or(MALFORMED)?.all("Grant").map(grant).collect::<Result<_>>()?,
    )
}

fn bounded(grants: Vec<(Permission, Grantee)>) -> Result<S3Acl> {
    if grants.len() > GRANTS_MAX { Err(MALFORMED.into()) } else { Ok(S3Acl(grants)) }
}

fn write((permission, grantee): &(Permission, Grantee), xml: &mut Writer) {
    let typed = |kind| format!(r#" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="{kind}""#);
    match grantee {
        Grantee::User(id) => xml.element_with("Grantee", &typed("CanonicalUser"), |xml| {
            xml.text("ID", id);
            xml.text("DisplayName", id);
        }),
        Grantee::Group(uri) => xml.element_with("Grantee", &typed("Group"), |xml| xml.text("URI", uri)),
    }
    xml.text("Permission", PERMISSIONS[*permission as usize].1);
}
