//! What a release stored opens in every later one. A fixture is a stopped node's data folder, and never
//! changes: a new format gets a new one, with the same objects.

use std::fs::{self, File};

use crate::harness::{Launch, output_of, repository};

const FIXTURES: [&str; 1] = ["format-1.tar.gz"];

fn assert_whole(launch: &Launch) {
    assert!(output_of(&mut launch.beside("check").command()).contains("all is sound"));
    let mut node = launch.start();
    let client = node.client();
    let container = client.head("/things").expect(204);
    assert_eq!(container.header("X-Container-Meta-Colour"), "blue");
    assert_eq!(container.header("X-Container-Read"), ".r:*");
    assert_eq!(container.header("X-Container-Object-Count"), "6");

    let small = client.head("/things/small").expect(200);
    assert_eq!(small.header("X-Object-Meta-Shape"), "round");
    assert_eq!((small.header("X-Delete-At"), small.header("Content-Type")), ("4102444800", "text/x-small"));
    for (name, text) in [
        ("small", "small"),
        ("large", &"large ".repeat(200_000)),
        ("manifest", "smallsmall"),
        ("dynamic", "small"),
        ("link", "small"),
        ("parts", "one part"),
    ] {
        assert!(client.get(format!("/things/{name}")).expect(200).text() == text, "{name}");
    }

    let versions = client.get("/kept?versions&format=json").expect(200).json();
    let read = |index: usize| {
        client
            .get(format!("/kept/name?version-id={}", versions[index]["version_id"].as_str().unwrap()))
            .send()
    };
    assert_eq!((&*read(0).text(), read(1).status, &*read(2).text()), ("second", 404, "first"));
    node.anonymous().ask_for_token("photos:alice", "alices-key-for-a-fixture").expect(200);
    client.put("/kept/new").body("bytes").expect(201);
    node.kill();
}

#[test]
fn a_data_folder_of_each_format_opens_whole_and_can_be_salvaged() {
    for fixture in FIXTURES {
        for loses_catalog in [false, true] {
            let launch = Launch::serve();
            let file = File::open(repository().join("crates/apus/tests/fixtures").join(fixture)).unwrap();
            tar::Archive::new(flate2::read::GzDecoder::new(file)).unpack(launch.path(".")).unwrap();
            if loses_catalog {
                fs::remove_dir_all(launch.path("apus-data/catalog")).unwrap();
                output_of(&mut launch.beside("salvage").command());
            }
            assert_whole(&launch);
        }
    }
}
