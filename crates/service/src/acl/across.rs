//! Each API shows what the other's ACL opens, and closes it.
//!
//! The two don't mean the same: Swift's read ACL opens objects, and S3's READ on a bucket only its listing. So an
//! ACL that is read and written back leaves each entry in the API that it came from, and widens nothing.

use apus_auth::rights::{Grantee, Permission, S3Acl};
use apus_store::Metadata;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::{READ, S3_ACL, WRITE, s3_acl};

/// In one of Swift's ACLs as it is shown, the entries after this one stand for grants of S3's.
pub const S3_MARK: &str = ".s3";

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'%');

/// One of a container's two ACLs in Swift.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Read,
    Write,
}

/// How an ACL came to S3's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// In headers, which ask for each grant outright.
    Stated,
    /// As a document, which may repeat what was shown.
    Edited,
}

impl Side {
    const BOTH: [Self; 2] = [Self::Read, Self::Write];

    pub fn key(self) -> &'static str {
        [READ, WRITE][self as usize]
    }

    /// S3's permissions that it shows and closes. The first is the one that it is shown as.
    fn permissions(self) -> [Permission; 2] {
        [[Permission::Read, Permission::ReadAcp], [Permission::Write, Permission::WriteAcp]][self as usize]
    }

    fn shows(self, permission: Permission) -> bool {
        permission == Permission::FullControl || self.permissions().contains(&permission)
    }

    fn entries(self, system: &Metadata) -> impl Iterator<Item = &str> {
        system.text(self.key()).unwrap_or_default().split(',').filter(|entry| !entry.is_empty())
    }

    fn store(self, system: &mut Metadata, entries: String) {
        if entries.is_empty() { drop(system.remove(self.key())) } else { system.set(self.key(), entries) }
    }

    /// How Swift's ACLs spell a grantee. No write ACL may have a referrer.
    fn spell(self, grantee: &Grantee) -> Vec<String> {
        match grantee {
            Grantee::User(id) => {
                let entry = utf8_percent_encode(id, ESCAPED).to_string();
                vec![entry.strip_prefix('.').map(|rest| format!("%2E{rest}")).unwrap_or(entry)]
            }
            Grantee::Group(uri) => match (uri.as_str(), self) {
                (Grantee::EVERYONE, Self::Read) => vec![".r:*".into(), ".rlistings".into()],
                (Grantee::EVERYONE, Self::Write) => vec!["*".into()],
                (Grantee::SIGNED_IN, _) => vec!["*:*".into()],
                _ => Vec::new(),
            },
        }
    }

    /// The entries that stand for the S3 ACL's grants to others than `owner`.
    fn borrowed(self, system: &Metadata, owner: &str) -> Vec<String> {
        let grants = s3_acl(system).map(|acl| acl.0).unwrap_or_default();
        let shown =
            grants.iter().filter(|(permission, grantee)| self.shows(*permission) && !is_user(grantee, owner));
        without_repeats(shown.flat_map(|(_, grantee)| self.spell(grantee)))
    }
}

/// A bucket's ACL as S3 shows it.
pub fn shown_in_s3(system: &Metadata, owner: &str) -> S3Acl {
    let mut acl = s3_acl(system).unwrap_or_else(|| S3Acl::private(owner));
    for side in Side::BOTH {
        for entry in side.entries(system).filter(|entry| *entry != ".rlistings" && !entry.starts_with(".r:-"))
        {
            let grant = (side.permissions()[0], grantee_of(entry));
            if !covers(&acl, &grant) {
                acl.0.push(grant);
            }
        }
    }
    acl
}

/// Makes `wanted` the bucket's ACL. Entries of Swift's that it leaves out are removed.
pub(crate) fn set_in_s3(system: &mut Metadata, owner: &str, wanted: &S3Acl, origin: Origin) {
    let mut stored = wanted.clone();
    if origin == Origin::Edited {
        let (own, shown) =
            (s3_acl(system).unwrap_or_else(|| S3Acl::private(owner)), shown_in_s3(system, owner));
        stored.0.retain(|grant| covers(&own, grant) || !shown.0.contains(grant));
    }
    for side in Side::BOTH {
        let is_kept = |entry: &&str| covers(wanted, &(side.permissions()[0], grantee_of(entry)));
        side.store(system, Vec::from_iter(side.entries(system).filter(is_kept)).join(","));
    }
    system.set(S3_ACL, stored.encode());
}

/// One of a container's ACLs as Swift shows it. It is empty if nothing is open.
pub fn shown_in_swift(system: &Metadata, owner: &str, side: Side) -> String {
    let (own, mut borrowed) = (Vec::from_iter(side.entries(system)), side.borrowed(system, owner));
    borrowed.retain(|entry| !own.contains(&entry.as_str()));
    let mark = (!borrowed.is_empty()).then_some(S3_MARK);
    Vec::from_iter(own.iter().copied().chain(mark).chain(borrowed.iter().map(String::as_str))).join(",")
}

/// Makes `wanted`, which is clean, one of the container's ACLs. Grants of S3's that it leaves out are removed.
pub fn set_in_swift(system: &mut Metadata, owner: &str, side: Side, wanted: &str) {
    let entries = Vec::from_iter(wanted.split(','));
    let mut own = entries.clone();
    if entries.contains(&S3_MARK) {
        let borrowed = side.borrowed(system, owner);
        let is_borrowed =
            |entry: &str| borrowed.iter().any(|it| it == entry) && side.entries(system).all(|it| it != entry);
        own.retain(|entry| *entry != S3_MARK && !is_borrowed(entry));
    }
    side.store(system, own.join(","));

    let Some(S3Acl(grants)) = s3_acl(system) else { return };
    let what_is_left = |(permission, grantee): (Permission, Grantee)| {
        let is_kept = !side.shows(permission)
            || is_user(&grantee, owner)
            || side.spell(&grantee).iter().all(|entry| entries.contains(&entry.as_str()));
        let left = match permission {
            _ if is_kept => vec![permission],
            Permission::FullControl => Side::BOTH[1 - side as usize].permissions().to_vec(),
            _ => Vec::new(),
        };
        left.into_iter().map(move |permission| (permission, grantee.clone()))
    };
    system.set(S3_ACL, S3Acl(grants.into_iter().flat_map(what_is_left).collect()).encode());
}

/// Everyone but `owner` who is in an object's S3 ACL, as Swift spells them. It is empty if nobody is.
pub fn object_grantees(system: &Metadata, owner: &str) -> String {
    let grants = s3_acl(system).map(|acl| acl.0).unwrap_or_default();
    let others = grants.iter().filter(|(_, grantee)| !is_user(grantee, owner));
    without_repeats(others.filter_map(|(_, grantee)| Side::Read.spell(grantee).into_iter().next())).join(",")
}

/// Whom one of Swift's entries is about. Anyone can send any `Referer`, so a referrer is everyone.
fn grantee_of(entry: &str) -> Grantee {
    match entry {
        "*:*" => Grantee::Group(Grantee::SIGNED_IN.into()),
        _ if entry == ".rlistings" || entry.starts_with(".r:") => Grantee::Group(Grantee::EVERYONE.into()),
        name => Grantee::User(percent_decode_str(name).decode_utf8_lossy().into_owned()),
    }
}

fn covers(acl: &S3Acl, (permission, grantee): &(Permission, Grantee)) -> bool {
    acl.0.iter().any(|(given, to)| to == grantee && [*permission, Permission::FullControl].contains(given))
}

fn is_user(grantee: &Grantee, name: &str) -> bool {
    matches!(grantee, Grantee::User(id) if id == name)
}

fn without_repeats(entries: impl Iterator<Item = String>) -> Vec<String> {
    entries.fold(Vec::new(), |mut kept, entry| {
        kept.extend((!kept.contains(&entry)).then_some(entry));
        kept
    })
}
