//! Real clients with keys and policies.

use serde_json::json;

use super::{Scene, own_statement, policy};
use crate::clients::{assert_is_the_tree, plant_tree};
use crate::harness::output_of;
use crate::s3::clients::client;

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
