use std::sync::mpsc;

use serde_json::{Value, json};

use super::{FORMATS, NEWEST, contents, label_version, unpack};
use crate::harness::mock::{Mock, answer};
use crate::harness::{Cluster, Launch, Overseen, S3, eventually, kinds, md5_hex, output_of};

fn unpacked(fixture: &str) -> Launch {
    let launch = Launch::serve();
    unpack(fixture, &launch.path("."));
    launch
}

fn run(launch: &Launch, command: &str) -> String {
    let (name, arguments) = command.split_once(' ').unwrap_or((command, ""));
    output_of(&mut launch.beside(name).args(arguments.split_whitespace()).command())
}

fn status(launch: &Launch) -> Value {
    serde_json::from_str(&run(launch, "status --json")).unwrap()
}

/// The catalog's, and the label's.
fn levels(launch: &Launch) -> [u64; 2] {
    [status(launch)["level"].as_u64().unwrap(), label_version(&launch.path("apus-data"))]
}

fn lose_catalog_and_salvage(launch: &Launch) {
    launch.lose_catalog("apus-data");
    run(launch, "salvage");
    assert!(run(launch, "check").contains("all is sound"));
}

#[test]
fn a_node_of_each_format_opens_whole_before_and_after_finish() {
    for format in FORMATS {
        let launch = unpacked(&format!("format-{format}-node"));
        assert!(run(&launch, "check").contains("all is sound"));
        let mut node = launch.start();
        contents::assert_whole(&node);
        contents::unfinished_upload(&node);
        run(&launch, "upgrade status");
        node.restart();
        assert_eq!(levels(&launch), [format; 2]);
        assert_eq!(launch.path("apus-data/catalog-log").exists(), format > 1);
        assert_eq!(kinds(&status(&launch)["warnings"]).contains(&"upgrade_unfinished"), format < NEWEST);

        for _ in 0..2 {
            assert!(run(&launch, "upgrade finish").contains("The upgrade is finished"));
            // The fixture has been switched off since it was made.
            run(&launch, "clock accept");
            assert_eq!((levels(&launch), &status(&launch)["warnings"]), ([NEWEST; 2], &json!([])));
            contents::assert_whole(&node);
            node.kill();
            // From `finish` on, the log is enough.
            std::fs::remove_dir_all(launch.path("apus-data/catalog")).unwrap();
            node = launch.start();
        }
        contents::complete_unfinished_upload(&node);
        node.stop();
        assert!(run(&launch, "check").contains("all is sound"));
    }
}

#[test]
fn salvage_keeps_a_node_at_its_level_and_whole() {
    for format in FORMATS {
        let launch = unpacked(&format!("format-{format}-node"));
        for level in [format, NEWEST] {
            lose_catalog_and_salvage(&launch);
            let mut node = launch.start();
            assert_eq!(levels(&launch), [level; 2]);
            contents::assert_whole(&node);
            // With a kill, the last snapshot is still the one from before.
            run(&launch, "upgrade finish");
            node.kill();
        }
    }
}

#[test]
fn the_first_fixture_which_has_no_rules_opens_too() {
    let launch = unpacked("format-1");
    contents::assert_objects_and_users(&launch.start());
    lose_catalog_and_salvage(&launch);
    contents::assert_objects_and_users(&launch.start());
}

#[test]
fn shards_shared_bytes_encryption_a_lock_and_an_outbox_open_too() {
    let (sender, messages) = mpsc::channel();
    let hook = Mock::start(move |request| {
        let _ = sender.send(String::from_utf8_lossy(&request.body).into_owned());
        answer(200, "", "")
    });
    let launch = unpacked("format-2-features")
        .args(["a", "b", "c", "d"].iter().flat_map(|folder| ["--data", folder]))
        .env("APUS_ENCRYPTION_KEY_FILE", "root.key")
        .settings(&format!("[[webhooks]]\nname = 'hook'\nurl = '{}'\n", hook.url));
    let node = launch.start();
    let client = node.client();
    for name in ["large", "copy"] {
        let path = format!("/things/{name}");
        assert!(client.get(&path).expect(200).text() == "large ".repeat(400_000), "{name}");
        client.delete(&path).expect(204);
    }
    let secret = S3::new(&node).request("GET", "/locked/secret").expect(200);
    let headers = ["meta-shape", "server-side-encryption", "object-lock-mode"];
    assert_eq!(
        headers.map(|name| secret.header(&format!("x-amz-{name}"))),
        ["round", "AES256", "COMPLIANCE"]
    );
    assert_eq!(secret.text(), "secret");
    eventually("the event is sent", || messages.try_iter().find(|it| it.contains(&md5_hex("secret"))));
}

#[test]
fn a_catalog_moves_into_postgresql_with_its_level() {
    let (launch, cluster) = (unpacked("format-1-node"), Cluster::empty(&[]));
    run(&launch, &format!("catalog move --to {}", cluster.postgres.url()));
    let node = cluster.member(launch).start();
    contents::assert_whole(&node);
    assert_eq!(cluster.status()["level"], 1);
}

#[test]
fn a_new_store_has_the_newest_level_and_shows_it_with_its_version() {
    let launch = Launch::serve().env("APUS_METRICS_TOKEN", "scraper");
    let node = launch.start();
    node.client().put("/c").expect(201);
    node.client().put("/c/o").body("bytes").expect(201);
    assert_eq!(levels(&launch), [NEWEST; 2]);
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(
        status(&launch)["processes"],
        json!([{"name": "this node", "version": version, "level": NEWEST}])
    );
    let shown = run(&launch, "status");
    assert!(shown.contains(&format!("Level:   {NEWEST}")) && shown.contains(version), "{shown}");

    let scrape = node.anonymous().get("/_apus/metrics").header("Authorization", "Bearer scraper");
    let metrics = scrape.expect(200).text();
    let process = format!("apus_process_level{{process=\"this node\",version=\"{version}\"}} {NEWEST}\n");
    assert!(metrics.contains(&format!("\napus_feature_level {NEWEST}\n")) && metrics.contains(&process));
}
