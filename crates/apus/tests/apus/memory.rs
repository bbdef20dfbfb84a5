//! Requests whose size the client chooses.

use crate::harness::{Launch, Node, race};
use crate::uploads::peak_memory_bytes;

/// A tar archive, which is the quickest way to many objects.
pub fn empty_files(names: impl Iterator<Item = String>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for name in names {
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        archive.append_data(&mut header, name, &[][..]).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn listings_keep_only_their_text_in_memory() {
    let node = Launch::serve().env("APUS_STORE_CACHE_SIZE", "0").start();
    let client = node.client();
    client.put("/c").expect(201);
    let extract = client
        .put("/c?extract-archive=tar")
        .body(empty_files((0..3000).map(|number| format!("{number:04}"))));
    (0..16)
        .fold(extract, |put, item| put.header(&format!("X-Object-Meta-{item}"), "v".repeat(250)))
        .expect(200);

    let before = peak_memory_bytes(&node);
    let listings = race(16, |_| client.get("/c?format=json").expect(200));
    assert!(listings.iter().all(|listing| listing.json().as_array().unwrap().len() == 3000));
    assert_eq!(listings[0].header("Content-Length"), listings[0].body.len().to_string());
    // The objects of all sixteen would take over 350 MiB.
    assert!((peak_memory_bytes(&node) - before) >> 20 < 128);
}

#[test]
fn a_strangers_long_list_of_deletions_is_refused_unread() {
    let node = Node::start();
    let delete = node.anonymous().post("/v1/AUTH_test?bulk-delete").header("Content-Length", 30 << 20);
    let report = delete.header("Accept", "application/json").begin().unwrap().response().unwrap();
    assert_eq!(report.json()["Response Status"], "401 Unauthorized");
}
