//! Workloads against Apus.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{ONE_CLASS, bench, bench_on, measure};
use crate::harness::{KEY, Launch, Node, USER, eventually, installed};
use crate::tls::over_https;

fn listing(node: &Node, path: &str) -> Vec<Value> {
    serde_json::from_str(&node.client().get(format!("{path}?format=json")).expect(200).text()).unwrap()
}

#[test]
fn a_mix_follows_its_weights_reads_back_what_it_wrote_and_leaves_nothing() {
    let node = Node::start();
    let launch = bench_on(&node, "run-scenario -f mix.scenario --verify --workers 2 -o 600 -u 6 -c 1");
    let scenario = r#"{
        "sizes": [
            {"name": "mixed", "size_min": 0, "size_max": 20000},
            {"name": "read", "size_min": 300000, "size_max": 300000, "crud_profile": [0, 1, 0, 0]}
        ],
        "initial_files": {"mixed": 90, "read": 10},
        "crud_profile": [3, 3, 2, 2], "user_count": 1, "run_seconds": 9999, "container_base": "a b"
    }"#;
    fs::write(launch.path("mix.scenario"), scenario).unwrap();
    let measured = measure(&launch, 0);
    let run = measured.run(0);
    assert_eq!([&run["total"]["count"], &run["users"]], [600, 6]);

    let expected = [("CREATE", 162), ("READ", 162), ("READ", 60), ("UPDATE", 108), ("DELETE", 108)];
    assert_eq!(run["rows"].as_array().unwrap().len(), expected.len());
    for (row, (operation, count)) in run["rows"].as_array().unwrap().iter().zip(expected) {
        assert_eq!(row["operation"], operation);
        // Six standard deviations.
        assert!(row["count"].as_u64().unwrap().abs_diff(count) < 6 * count.isqrt(), "{}", measured.printed);
        assert!(row["worst_transaction_id"].as_str().unwrap().starts_with("tx"));
    }
    assert_eq!(listing(&node, "/a%20b_000000").len(), 0);
}

#[test]
fn kept_objects_are_distinct_and_expire_when_asked() {
    let node = Node::start();
    measure(&bench_on(&node, "run-scenario -f one.scenario -k --delete-after 3600"), 0);
    let objects = listing(&node, "/ssbench_000000");
    assert_eq!(objects.iter().map(|object| object["hash"].to_string()).collect::<BTreeSet<_>>().len(), 4);
    let path = format!("/ssbench_000000/{}", objects[0]["name"].as_str().unwrap());
    assert!(node.client().head(&path).expect(200).find_header("x-delete-at").is_some());
}

#[test]
fn a_conf_from_windows_runs_its_three_phases_and_leaves_nothing() {
    let node = Node::start();
    let launch = bench("phases windows.conf -n 60 --get-concurrency 2 --verify");
    let conf = format!(
        "\u{feff}[bench]\r\nauth = {}\r\nuser = {USER}\r\nkey = {KEY}\r\n\r\nconcurrency = 5\r\nobject_size = 2k\r\n\
         num_objects = 1000000\r\nnum_gets = 90\r\nnum_containers = 7\r\n",
        node.auth_url()
    );
    let utf16: Vec<u8> = conf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(launch.path("windows.conf"), utf16).unwrap();
    let measured = measure(&launch, 0);
    assert_eq!(measured.each("/stage"), ["PUT", "GET", "DELETE"]);
    assert_eq!(measured.each("/users"), [5, 2, 5]);
    assert_eq!(measured.each("/total/count"), [60, 90, 60]);
    assert_eq!(measured.each("/total/bytes"), [60 * 2048, 90 * 2048, 0]);
    assert_eq!(listing(&node, "").len(), 0);
}

#[test]
fn an_interrupted_run_keeps_its_figures_and_tidies_up() {
    let node = Node::start();
    let launch = bench_on(&node, "phases -n 1e9 -r 120 -C 1 --container-name c -c 2 --csv -q");
    let child = launch.command().stdout(Stdio::piped()).spawn().unwrap();
    eventually("an object is stored", || (node.client().get("/c").send().status == 200).then_some(()));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8(output.stdout).unwrap().contains("\nphases,PUT,"));
    assert_eq!(listing(&node, "").len(), 0);
}

#[test]
fn every_example_runs() {
    let node = Node::start();
    for example in fs::read_dir(bench("").path("examples")).unwrap().map(|entry| entry.unwrap().file_name()) {
        let launch = bench_on(&node, "sweep --vary size=1 -o 10 -c 2 -k -f");
        let measured = measure(&launch.args([format!("examples/{}", example.display())]), 0);
        assert_eq!(measured.run(0)["total"]["count"], 10);
    }
}

#[test]
fn a_wrong_file_is_refused_before_any_request() {
    let launch = bench("run-scenario -f one.scenario");
    fs::write(launch.path("one.scenario"), ONE_CLASS.replace(": 2,", ": \"two\",")).unwrap();
    let refusal = launch.refusal();
    assert!(refusal.contains("one.scenario, line 7: user_count: \"two\" isn't a whole number"), "{refusal}");
}

#[test]
fn swift_bench_itself_has_no_failure() {
    let node = Node::start();
    let mut command = Command::new(installed("swift-bench"));
    command.args(["-A", &node.auth_url(), "-U", USER, "-K", KEY]).args("-n 40 -g 40 -C 3 -s 40k".split(' '));
    let log = String::from_utf8(command.output().unwrap().stderr).unwrap();
    for phase in ["PUTS", "GETS", "DEL"] {
        assert!(log.contains(&format!("40 {phase} **FINAL** [0 failures]")), "{log}");
    }
    assert_eq!(listing(&node, "").len(), 0);
}

#[test]
fn s3_is_spoken_over_https_to_a_server_that_is_trusted() {
    let node = over_https(Launch::serve()).start();
    let url = format!("https://{}", node.address());
    let launch = bench(&format!("phases --s3 {url} -n 20 -g 20 -C 2 -s 300k --verify"));
    let launch = launch.env("AWS_ACCESS_KEY_ID", USER).env("AWS_SECRET_ACCESS_KEY", KEY);
    assert!(launch.refusal().contains("certificate"));
    let measured = measure(&launch.env("OS_CACERT", node.launch().path("site.crt")), 0);
    assert_eq!(measured.each("/total/count"), [20, 20, 20]);
}
