use std::fs;

use serde_json::Value;

use crate::harness::{Launch, output_of};

#[test]
fn the_doctor_measures_each_disk_and_changes_nothing() {
    let launch = Launch::new("doctor").args("--data old --data new --probe-size 64KiB --json".split(' '));
    fs::create_dir(launch.path("old")).unwrap();
    let topics: Vec<Value> = serde_json::from_str(&output_of(&mut launch.command())).unwrap();

    let [system, old, new] = &topics[..] else { panic!("{topics:?}") };
    let backlog = system["findings"].as_array().unwrap().iter().find(|it| it["check"] == "listen backlog");
    let length = fs::read_to_string("/proc/sys/net/core/somaxconn").unwrap();
    assert!(backlog.unwrap()["found"].as_str().unwrap().replace(',', "").starts_with(length.trim()));
    assert!(old["name"].as_str().unwrap().starts_with("Data and catalog in "));
    for folder in [old, new] {
        assert_eq!(folder["speed"]["bytes"], 65_536);
        assert!(folder["speed"]["write_bytes_per_second"].as_f64().unwrap() > 0.0);
    }
    assert_eq!([".", "old"].map(|folder| fs::read_dir(launch.path(folder)).unwrap().count()), [1, 0]);
}
