//! Between two Apus sites. `tools/moving` has real Swift at one end.

use serde_json::json;

use super::{Relay, drained, failure, launch, make_synced, two_sites, verify};
use crate::harness::{Node, S3, eventually, noise};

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

/// Two sites that both hold these objects, and can't reach each other any more.
fn parted_sites(names: &[&str]) -> [(Node, Relay); 2] {
    let mut sites = two_sites("store = { upkeep_interval = '100ms', grace = '3s' }");
    sites.iter().for_each(|(node, _)| make_synced(node, "c", true));
    names.iter().for_each(|name| drop(sites[0].0.client().put(format!("/c/{name}")).body("old").expect(201)));
    for site in [0, 1] {
        drained(&sites[site].0);
    }
    // A restart ends the connections that are open.
    for (node, relay) in &mut sites {
        relay.lead_to(None);
        node.restart();
    }
    sites
}

/// The first site's changes travel first.
fn rejoin(sites: &[(Node, Relay); 2]) {
    for site in [0, 1, 0] {
        sites[1 - site].1.lead_to(Some(&sites[1 - site].0));
        drained(&sites[site].0);
    }
}

#[test]
fn a_change_of_a_stale_copys_metadata_undoes_no_later_write_or_deletion() {
    let (large, names) = (noise(1, 200_000), ["small", "large", "gone", "expiring"]);
    let sites = parted_sites(&names);
    let [stale, fresh] = sites.each_ref().map(|(node, _)| node.client());
    for (name, body) in [("small", &b"new"[..]), ("large", &large), ("expiring", b"new")] {
        fresh.put(format!("/c/{name}")).body(body).expect(201);
    }
    fresh.delete("/c/gone").expect(204);
    for name in names {
        let life = if name == "expiring" { "1" } else { "9999" };
        let post = stale.post(format!("/c/{name}")).header("X-Delete-After", life);
        post.header("X-Object-Meta-Bird", "martin").expect(202);
    }
    let count = || stale.head("/c").expect(204).header("X-Container-Object-Count").to_owned();
    eventually("one has expired and is removed", || (count() == "3").then_some(()));
    // The stale site's changes get there first.
    rejoin(&sites);
    for client in [&stale, &fresh] {
        for (name, body) in [("small", &b"new"[..]), ("large", &large), ("expiring", b"new")] {
            let read = client.get(format!("/c/{name}")).expect(200);
            assert!(read.body == body && read.find_header("X-Delete-At").is_none(), "{name}: {read:?}");
        }
        client.head("/c/gone").expect(404);
    }
}

#[test]
fn an_expiry_ends_the_other_copy_only_if_that_was_not_changed_later() {
    let names = ["lifted", "untouched"];
    let sites = parted_sites(&names);
    // The other site shows its times in whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let [expiring, keeping] = sites.each_ref().map(|(node, _)| node.client());
    for name in names {
        expiring.post(format!("/c/{name}")).header("X-Delete-After", "1").expect(202);
    }
    keeping.post("/c/lifted").header("X-Remove-Delete-At", "x").expect(202);
    let count = || expiring.head("/c").expect(204).header("X-Container-Object-Count").to_owned();
    eventually("their rows are gone", || (count() == "0").then_some(()));
    rejoin(&sites);
    for client in [&expiring, &keeping] {
        assert_eq!(client.get("/c/lifted").expect(200).text(), "old");
        client.head("/c/untouched").expect(404);
    }
}

#[test]
fn metadata_follows_bytes_that_were_renamed_or_came_in_parts() {
    let [(here, _), (there, _)] = two_sites("");
    make_synced(&there, "photos", false);
    make_synced(&here, "photos", true);
    let (s3, near, far) = (S3::new(&here), here.client(), there.client());
    near.put("/photos/a").body("older").expect(201);
    near.put("/photos/b").body("newer").expect(201);
    s3.upload_part("/photos/parts", "part").1.expect(200);
    drained(&here);
    s3.with("PUT", "/photos/b?renameObject", &[("x-amz-rename-source", "/photos/a")], "").expect(200);
    drained(&here);
    for (path, text) in [("/photos/b", "older"), ("/photos/parts", "part")] {
        near.post(path).header("X-Object-Meta-Bird", "martin").expect(202);
        drained(&here);
        let read = far.get(path).expect(200);
        assert_eq!((&*read.text(), read.header("X-Object-Meta-Bird")), (text, "martin"));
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
