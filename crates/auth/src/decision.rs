//! Who may do what, in both APIs. The first row that applies decides.
//!
//! | The caller | May | As |
//! |---|---|---|
//! | has a temporary URL or a signed form | list, and use current objects, as far as its key reaches | guest |
//! | has credentials that were rejected | nothing | |
//! | is an owner by Swift's rules, which are in `access` | what those allow | owner |
//! | uses S3, and is in the S3 ACL that the operation names | what that grants | grantee |
//! | is a guest by Swift's rules | what those allow, but nothing about an ACL | guest |
//! | is signed in | list its buckets, and ask a bucket's location | guest |
//!
//! A container's ACL, of either kind, doesn't reach an object's history: overwriting or deleting an object
//! takes it from the container's guests.

use crate::operation::{Operation, S3Grant};
use crate::s3_acl::S3Acl;
use crate::{Access, Acls, Denial, Grant, Identity, Level, Resellers};

#[derive(Clone, Copy, Debug)]
pub enum Credentials<'a> {
    Anonymous,
    Rejected,
    Known(&'a Identity),
    /// A signature by the key of an account, or of one of its containers.
    Signed {
        account: &'a str,
        container: Option<&'a str>,
    },
}

/// What is known of the place that a caller asks about.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts<'a> {
    pub account: &'a str,
    pub container: Option<&'a str>,
    pub acls: Acls<'a>,
    /// S3's ACLs as they are stored. They grant nothing in Swift's API, and are left out there.
    pub bucket_acl: Option<&'a [u8]>,
    pub object_acl: Option<&'a [u8]>,
    /// Whether the request reaches an old version, or removes any for good.
    pub is_history: bool,
}

/// Why a caller may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// May also see and set ACLs and keys.
    Owner,
    /// By an S3 ACL. It owns the objects that it makes.
    Grantee,
    /// It owns nothing and sets no ACL, so all its rights end with the ACL that gave them.
    Guest,
}

impl Resellers {
    #[doc(hidden)]
    pub fn judge(
        &self,
        credentials: Credentials<'_>,
        operation: Operation,
        facts: &Facts<'_>,
    ) -> Result<Standing, Denial> {
        let needs = operation.needs();
        let caller = match credentials {
            Credentials::Signed { account, container } => {
                let is_covered =
                    account == facts.account && (container.is_none() || container == facts.container);
                let is_usual = needs.level == Level::Object
                    || matches!(operation, Operation::ListObjects | Operation::HeadBucket);
                return (is_covered && is_usual && !facts.is_history)
                    .then_some(Standing::Guest)
                    .ok_or(Denial::Anonymous);
            }
            Credentials::Rejected => return Err(Denial::Anonymous),
            Credentials::Anonymous => None,
            Credentials::Known(identity) => Some(identity),
        };
        let access = Access { account: facts.account, level: needs.level, action: needs.action };
        let acls =
            || if facts.is_history { Acls { read: None, write: None, ..facts.acls } } else { facts.acls };
        let by_swift = self.decide(caller, access, acls);
        if by_swift == Ok(Grant::Owner) {
            return Ok(Standing::Owner);
        }
        let s3_acl = match needs.s3_grant {
            S3Grant::OfBucket(wanted) if !facts.is_history => facts.bucket_acl.zip(Some(wanted)),
            S3Grant::OfObject(wanted) => facts.object_acl.zip(Some(wanted)),
            S3Grant::OfBucket(_) | S3Grant::None => None,
        };
        if s3_acl
            .is_some_and(|(acl, wanted)| S3Acl::decode(acl).is_some_and(|acl| acl.allows(caller, wanted)))
        {
            return Ok(Standing::Grantee);
        }
        // Clients ask these before anything else.
        let is_introduction =
            caller.is_some() && matches!(operation, Operation::ListBuckets | Operation::GetBucketLocation);
        match by_swift {
            Ok(_) if operation.is_about_acl() => Err(Denial::Forbidden),
            Err(denial) if !is_introduction => Err(denial),
            _ => Ok(Standing::Guest),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Reseller, ResellerRole};

    /// The columns of the table.
    const CALLERS: [&str; 14] = [
        "reseller admin",
        "owner",
        "account admin",
        "account writer",
        "account reader",
        "container writer",
        "container reader",
        "bucket grantee",
        "object grantee",
        "stranger",
        "anonymous",
        "rejected owner",
        "temporary URL",
        "another container's URL",
    ];

    /// For each caller: owner, S3's grantee, guest or none. The flag says whether it is about history.
    #[rustfmt::skip]
    const TABLE: [(Operation, bool, &str); 33] = [
        (Operation::HeadAccount,       false, "OOOgg........."),
        (Operation::ListContainers,    false, "OOOgg........."),
        (Operation::ListBuckets,       false, "OOOggggggg...."),
        (Operation::CreateAccount,     false, "O............."),
        (Operation::UpdateAccount,     false, "OOO..........."),
        (Operation::DeleteAccount,     false, "O............."),
        (Operation::HeadBucket,        false, "OOOgg.gS....g."),
        (Operation::GetBucketLocation, false, "OOOggggSgg...."),
        (Operation::ListObjects,       false, "OOOgg.gS....g."),
        (Operation::ListVersions,      false, "OOOgg.gS......"),
        (Operation::ListUploads,       false, "OOOgg.gS......"),
        (Operation::CreateBucket,      false, "OOOg.........."),
        (Operation::DeleteBucket,      false, "OOOg.........."),
        (Operation::GetBucketSetting,  false, "OOOg.........."),
        (Operation::PutBucketSetting,  false, "OOOg.........."),
        (Operation::GetBucketAcl,      false, "OOO....S......"),
        (Operation::PutBucketAcl,      false, "OOO....S......"),
        (Operation::GetObject,         false, "OOOgg.g.S...g."),
        (Operation::GetObjectTagging,  false, "OOOgg.g.S...g."),
        (Operation::GetObjectAcl,      false, "OOO.....S....."),
        (Operation::PutObject,         false, "OOOg.g.S....g."),
        (Operation::UpdateObject,      false, "OOOg.g......g."),
        (Operation::PutObjectTagging,  false, "OOOg.g.S....g."),
        (Operation::PutObjectAcl,      false, "OOO.....S....."),
        (Operation::DeleteObject,      false, "OOOg.g.S....g."),
        (Operation::ListParts,         false, "OOOg.g.S....g."),
        (Operation::AbortUpload,       false, "OOOg.g.S....g."),
        (Operation::GetObject,         true,  "OOOgg...S....."),
        (Operation::GetObjectAcl,      true,  "OOO.....S....."),
        (Operation::PutObjectAcl,      true,  "OOO.....S....."),
        (Operation::PutObjectTagging,  true,  "OOOg.........."),
        (Operation::DeleteObject,      true,  "OOOg.........."),
        (Operation::RestoreVersion,    true,  "OOOg.........."),
    ];

    fn standing(caller: &str, operation: Operation, is_history: bool) -> char {
        let identity = Identity {
            name: caller.into(),
            groups: vec![caller.into()],
            accounts: Vec::from_iter((caller == "owner").then(|| "AUTH_shop".into())),
            reseller: if caller == "reseller admin" { ResellerRole::Admin } else { ResellerRole::None },
            ..Identity::default()
        };
        let credentials = match caller {
            "anonymous" => Credentials::Anonymous,
            "rejected owner" => Credentials::Rejected,
            "temporary URL" => Credentials::Signed { account: "AUTH_shop", container: Some("photos") },
            "another container's URL" => {
                Credentials::Signed { account: "AUTH_shop", container: Some("other") }
            }
            _ => Credentials::Known(&identity),
        };
        let [bucket_acl, object_acl] =
            ["bucket grantee", "object grantee"].map(|id| S3Acl::private(id).encode());
        let account = r#"{"admin": ["account admin"], "read-write": ["account writer"], "read-only": ["account reader"]}"#;
        let facts = Facts {
            account: "AUTH_shop",
            container: Some("photos"),
            acls: Acls {
                account: Some(account),
                read: Some("container reader"),
                write: Some("container writer"),
                ..Acls::default()
            },
            bucket_acl: Some(&bucket_acl),
            object_acl: Some(&object_acl),
            is_history,
        };
        let resellers =
            Resellers::new(vec![Reseller { prefix: "AUTH".into(), require_group: None }]).unwrap();
        match resellers.judge(credentials, operation, &facts) {
            Ok(Standing::Owner) => 'O',
            Ok(Standing::Grantee) => 'S',
            Ok(Standing::Guest) => 'g',
            Err(_) => '.',
        }
    }

    #[test]
    fn each_caller_may_do_what_the_table_says() {
        for (operation, is_history, expected) in TABLE {
            let found = String::from_iter(CALLERS.map(|caller| standing(caller, operation, is_history)));
            assert_eq!(found, expected, "{operation:?}, history: {is_history}");
        }
    }
}
