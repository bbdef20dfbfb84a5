//! Between two Apus sites. `tools/moving` has real Swift at one end.

use serde_json::json;

use super::{drained, failure, launch, make_synced, two_sites, verify};
use crate::harness::noise;

#[test]
fn two_containers_that_sync_both_ways_agree() {
    let sites = two_sites("").map(|(node, _)| node);
    let [near, far] = sites.each_ref().map(|node| node.client());
    make_synced(&sites[1], "c", true);
    make_synced(&sites[0], "c", true);
    let settle = || [0, 1, 0].map(|site| drained(&sites[site]));
    near.put("/c/a%20%C3%A9").header("X-Object-Meta-Bird", "swift").body(noise(1, 200_000)).expect(201);
    near.put("/c/link").header("X-Symlink-Target", "c/segment").expect(201);
    near.put("/c/gone").expect(201);
    far.put("/c/segment").body("segment").expect(201);
    far.put("/c/large?multipart-manifest=put").body(json!([{"path": "/c/segment"}]).to_string()).expect(201);
    near.put("/c/both").body("earlier").expect(201);
    far.put("/c/both").body("later").expect(201);
    settle();
    far.post("/c/a%20%C3%A9").header("X-Object-Meta-Bird", "martin").expect(202);
    far.delete("/c/gone").expect(204);
    settle();
    for (client, node) in [&near, &far].into_iter().zip(&sites) {
        let read = client.get("/c/a%20%C3%A9").expect(200);
        assert!(read.body == noise(1, 200_000) && read.header("X-Object-Meta-Bird") == "martin");
        let texts = ["link", "large", "both"].map(|name| client.get(format!("/c/{name}")).expect(200).text());
        assert_eq!(texts, ["segment", "segment", "later"]);
        client.head("/c/gone").expect(404);
        assert_eq!(verify(node, "c", &[]), json!({"compared": 5, "differing": 0, "mismatches": []}));
    }
}

#[test]
fn a_sync_needs_the_other_containers_key() {
    let [(here, _), (there, _)] = two_sites("");
    make_synced(&here, "c", true);
    let far = there.client();
    far.put("/c").header("X-Container-Sync-Key", "another").expect(201);
    here.client().put("/c/a").expect(201);
    assert!(failure(&here).contains("401"));
    far.head("/c/a").expect(404);
    far.post("/c").header("X-Container-Sync-Key", "shared").expect(204);
    drained(&here);
    far.head("/c/a").expect(200);
}

#[test]
fn a_container_can_only_name_a_cluster_of_the_operators() {
    let realm = "[[sync_realms]]\nname = 'REALM'\nkey = 'k'\nclusters = { OTHER = 'http://127.0.0.1:1/v1/' }";
    let node = launch(realm).start();
    let client = node.client();
    for target in ["//REALM/ELSE/a/c", "//ELSE/OTHER/a/c", "//REALM/OTHER/a", "http://127.0.0.1:2/v1/a/c"] {
        client.put("/c").header("X-Container-Sync-To", target).expect(400);
    }
    client.put("/c").header("X-Versions-Enabled", "true").expect(201);
    client.post("/c").header("X-Container-Sync-To", "//REALM/OTHER/a/c").expect(400);
    let realms = &node.anonymous().get("/info").expect(200).json()["container_sync"]["realms"];
    assert_eq!(realms, &json!({"REALM": {"clusters": {"OTHER": {}}}}));
}
