//! Real clients with keys and policies.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::{Scene, own_statement, policy};
use crate::clients::{assert_is_the_tree, plant_tree};
use crate::harness::output_of;
use crate::s3::clients::{client, run};

const THIRTY_DAYS: &str = "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule>\
    <DefaultRetention><Mode>COMPLIANCE</Mode><Days>30</Days></DefaultRetention></Rule></ObjectLockConfiguration>";

#[test]
fn mc_takes_a_key_in_a_url_and_opens_a_bucket() {
    let scene = Scene::start();
    let key = scene.key(json!({}));
    let mc = |arguments: &str| {
        let host = format!("http://{}:{}@{}", key.id, key.secret, scene.node.address());
        output_of(client(&scene.node, "mc").env("MC_HOST_apus", host).args(arguments.split(' ')))
    };
    let status = |name: &str| scene.node.anonymous().get(format!("/files/{name}")).send().status;
    mc("anonymous set download apus/files/open");
    assert!(mc("anonymous get apus/files/open").contains("download"));
    assert_eq!([status("open/a"), status("secret/a")], [200, 403]);
    mc("anonymous set public apus/files");
    scene.node.anonymous().put("/files/dropped").body("bytes").expect(200);
    mc("anonymous set none apus/files/open");
    mc("anonymous set none apus/files");
    assert_eq!(status("open/a"), 403);
}

#[test]
fn restic_backs_up_with_a_key_that_can_delete_no_version() {
    let scene = Scene::start();
    scene.owner.swift.put("/backups").header("X-Versions-Enabled", "true").expect(201);
    let rights = json!([
        own_statement("Allow", "s3:*", "backups*"),
        own_statement("Deny", "s3:DeleteObjectVersion", "*")
    ]);
    let key = scene.key(json!({"bucket": "backups", "policy": policy(rights)}));
    plant_tree(&scene.node);
    for arguments in ["init", "backup tree", "check", "restore latest --target restored"] {
        let secrets = [("AWS_ACCESS_KEY_ID", &key.id), ("AWS_SECRET_ACCESS_KEY", &key.secret)];
        output_of(client(&scene.node, "restic").envs(secrets).args(arguments.split(' ')));
    }
    assert_is_the_tree(&scene.node, "restored/tree");
    let version = key.s3.request("HEAD", "/backups/config").expect(200).header("x-amz-version-id").to_owned();
    key.s3.request("DELETE", format!("/backups/config?versionId={version}")).expect(403);
    key.swift.delete(format!("/backups/config?version-id={version}")).expect(403);
    key.swift.post("/backups").header("X-Versions-Enabled", "false").expect(403);
}

/// The recipe in `docs/recipes/immutable-backups.md`.
#[test]
fn an_owners_key_cannot_destroy_a_locked_backup_of_restics() {
    let scene = Scene::start();
    let (node, owner) = (&scene.node, &scene.owner);
    owner.s3.with("PUT", "/backups", &[("x-amz-bucket-object-lock-enabled", "true")], []).expect(200);
    owner.s3.with("PUT", "/backups?object-lock", &[], THIRTY_DAYS).expect(200);
    let actions =
        ["s3:ListBucket", "s3:GetBucketLocation", "s3:GetObject", "s3:PutObject", "s3:DeleteObject"];
    let rights = json!({"Effect": "Allow", "Action": actions, "Resource": "*"});
    let key = scene.key(json!({"bucket": "backups", "policy": policy(rights)}));
    plant_tree(node);
    for arguments in ["init", "backup tree"] {
        let secrets = [("AWS_ACCESS_KEY_ID", &key.id), ("AWS_SECRET_ACCESS_KEY", &key.secret)];
        output_of(client(node, "restic").envs(secrets).args(arguments.split(' ')));
    }
    let backed_up = output_of(Command::new("date").args(["-u", "+%FT%TZ"]));
    // S3's times are whole seconds.
    std::thread::sleep(Duration::from_millis(1100));

    let versions = owner.swift.get("/backups?versions").expect(200).json();
    for version in versions.as_array().unwrap() {
        let path = format!("/backups/{}", version["name"].as_str().unwrap());
        let id = version["version_id"].as_str().unwrap();
        let in_s3 = format!("{path}?versionId={id}");
        key.s3.request("DELETE", &in_s3).expect(403);
        // The others are the markers that restic left in removing its own locks.
        if version["bytes"].as_u64() != Some(0) {
            let bypass = [("x-amz-bypass-governance-retention", "true")];
            owner
                .s3
                .with("PUT", format!("{path}?retention&versionId={id}"), &bypass, "<Retention/>")
                .expect(403);
            owner.s3.with("DELETE", &in_s3, &bypass, []).expect(403);
            owner.swift.delete(format!("{path}?version-id={id}")).expect(403);
            owner.swift.put(&path).body("ransom").expect(201);
            owner.swift.delete(&path).expect(204);
        }
    }
    owner.s3.request("DELETE", "/backups").expect(409);
    owner.s3.request("GET", "/backups/config").expect(404);

    run(node, "rclone", &format!("copy --s3-version-at {} :s3:backups rescued", backed_up.trim()));
    run(node, "restic", "-r rescued restore latest --target restored");
    assert_is_the_tree(node, "restored/tree");
}
