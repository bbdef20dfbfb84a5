use super::*;
use crate::s3_acl::S3Acl;
use crate::{Acls, Identity, Reseller};
use apus_iam::Action as Named;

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
    const TABLE: [(Operation, bool, &str); 44] = [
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
        (Operation::GetBucketSetting(Named::GetBucketCORS),  false, "OOOg.........."),
        (Operation::PutBucketSetting(Named::PutBucketCORS), false, "OOOg.........."),
    (Operation::GetBucketSetting(Named::GetBucketPolicy), false, "OOO..........."),
    (Operation::PutBucketSetting(Named::PutBucketPolicy), false, "OOO..........."),
    (Operation::PutBucketSetting(Named::PutBucketPublicAccessBlock), false, "OOO..........."),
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
        (Operation::PutBucketSetting(Named::PutBucketObjectLockConfiguration), false, "OOO..........."),
        (Operation::GetObjectRetention, false, "OOO.....S....."),
        (Operation::GetObjectLegalHold, false, "OOO.....S....."),
        (Operation::PutObjectRetention, false, "OOO..........."),
        (Operation::PutObjectLegalHold, false, "OOO..........."),
        (Operation::BypassGovernance,  false, "OOO..........."),
        (Operation::ReplicateObject,   false, "OOO..........."),
        (Operation::ReplicateDelete,   false, "OOO..........."),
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
        "another container's URL" => Credentials::Signed { account: "AUTH_shop", container: Some("other") },
        _ => Credentials::Known(&identity),
    };
    let [bucket_acl, object_acl] = ["bucket grantee", "object grantee"].map(|id| S3Acl::private(id).encode());
    let account =
        r#"{"admin": ["account admin"], "read-write": ["account writer"], "read-only": ["account reader"]}"#;
    let facts = Facts {
        account: "AUTH_shop",
        container: Some("photos"),
        grants: Grants {
            acls: Acls {
                account: Some(account),
                read: Some("container reader"),
                write: Some("container writer"),
                ..Acls::default()
            },
            bucket_acl: Some(&bucket_acl),
            object_acl: Some(&object_acl),
            policy: None,
        },
        is_history,
        ..Facts::default()
    };
    let resellers = Resellers::new(vec![Reseller { prefix: "AUTH".into(), require_group: None }]).unwrap();
    match resellers.judge(credentials, operation, &facts).outcome {
        Ok(Standing::Delegate) => 'd',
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
