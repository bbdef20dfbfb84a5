//! Comparisons, sweeps and what is made of result files.

use std::fs;

use super::{bench, measure};
use crate::harness::mock::{Mock, answer};
use crate::harness::{KEY, Node, USER};

#[test]
fn a_comparison_alternates_and_gives_a_ratio_for_each_point() {
    let (old, new) = (Node::start(), Node::start());
    let endpoints = format!("old={} new={},key-env=NEW_KEY", old.auth_url(), new.auth_url());
    let flags = format!("-f one.scenario --rounds 2 --vary size=1k,2k -U {USER} -K {KEY} --html page.html");
    let launch = bench(&format!("compare {endpoints} {flags} --charts charts")).env("NEW_KEY", KEY);
    let measured = measure(&launch, 0);
    assert_eq!(measured.each("/endpoint"), ["old", "new", "old", "new", "new", "old", "new", "old"]);
    assert_eq!(measured.each("/total/bytes")[..4], [20 * 1024, 20 * 1024, 20 * 2048, 20 * 2048]);

    let rate = |index| measured.run(index)["total"]["per_second"].as_f64().unwrap();
    let (one, other) = (rate(3) / rate(2), rate(6) / rate(7));
    for (figure, expected) in
        [("min", one.min(other)), ("max", one.max(other)), ("median", one.midpoint(other))]
    {
        assert!((measured.file["ratios"][1][figure].as_f64().unwrap() / expected - 1.0).abs() < 1e-9);
    }
    let page = fs::read_to_string(launch.path("page.html")).unwrap();
    for chart in ["throughput by size", "Throughput", "Latency distribution", "Speed-up over old"] {
        assert!(page.contains(chart), "{chart}");
    }
    assert!(!page.contains("NaN"));
    assert_eq!(fs::read_dir(launch.path("charts")).unwrap().count(), page.matches("<svg ").count());
}

#[test]
fn load_machines_add_up_and_foreign_text_stays_text() {
    let mock = Mock::start(|_| answer(200, "X-Trans-Id: =<script>\r\n", ""));
    let machines = [7, 5].map(|count| bench(&format!("http -n {count} --label <i>&\"x {}", mock.url)));
    let files = machines.each_ref().map(|machine| {
        measure(machine, 0);
        machine.path("results.json")
    });
    let report = bench("report --merge --csv --html page.html").args(&files);
    let measured = measure(&report, 0);
    assert_eq!([measured.each("/total/count"), measured.each("/users")], [[12], [2]]);
    assert!(measured.printed.ends_with(",'=<script>\n"), "{}", measured.printed);
    let page = fs::read_to_string(report.path("page.html")).unwrap();
    assert!(page.contains("=&lt;script&gt;") && !page.contains("<script") && !page.contains("<i>"));

    assert!(bench("report --html").args(&files).refusal().contains("--html would overwrite"));
    assert_eq!(measure(&bench("report").args(&files), 0).each("/total/count"), [7, 5]);
}

#[test]
fn what_is_not_a_result_file_is_refused_by_name() {
    let launch = bench("report one.scenario");
    assert!(launch.refusal().contains("one.scenario isn't a result file"));
    fs::write(launch.path("one.scenario"), r#"{"format": 2}"#).unwrap();
    assert!(launch.refusal().contains("has result format 2"));
}
