use std::fs::{self, File};
use std::process::Command;

use super::s3_status;
use crate::harness::{Launch, Node, installed, output_of, repository};

pub const METRICS_TOKEN: &str = "the token of Prometheus";

fn scrape(node: &Node) -> String {
    let request = node.anonymous().get("/_apus/metrics");
    request.header("Authorization", format!("Bearer {METRICS_TOKEN}")).expect(200).text()
}

#[track_caller]
pub fn figure(node: &Node, series: &str) -> f64 {
    let page = scrape(node);
    let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
}

fn scraped() -> Launch {
    Launch::serve().env("APUS_METRICS_TOKEN", METRICS_TOKEN)
}

#[test]
fn metrics_count_what_happened() {
    let node = scraped().start();
    let client = node.client();
    client.put("/c").expect(201);
    client.put("/c/o").body([7; 4096]).expect(201);
    for _ in 0..3 {
        client.get("/c/o").expect(200);
    }
    client.head("/c/missing").expect(404);
    client.ask_for_token("test:tester", "wrong").expect(401);
    assert_eq!(s3_status(&node, "test:tester", "testing"), 200);
    for (series, expected) in [
        (r#"apus_requests_total{api="s3",method="GET",status="2xx"}"#, 1.0),
        ("apus_volumes_short_of_copies", 0.0),
        (r#"apus_requests_total{api="swift",method="PUT",status="2xx"}"#, 2.0),
        (r#"apus_requests_total{api="swift",method="HEAD",status="4xx"}"#, 1.0),
        (r#"apus_request_duration_seconds_count{api="swift",method="GET"}"#, 5.0),
        ("apus_received_bytes_total", 4096.0),
        ("apus_batch_records_total", 1.0),
        ("apus_flush_duration_seconds_count", 1.0),
        ("apus_cache_misses_total", 1.0),
        ("apus_cache_hits_total", 2.0),
        ("apus_failed_sign_ins_total", 1.0),
        ("apus_catalog_up", 1.0),
    ] {
        assert_eq!(figure(&node, series), expected, "{series}");
    }
    assert!(figure(&node, r#"apus_catalog_duration_seconds_count{call="commit"}"#) >= 2.0);
}

#[test]
fn metrics_take_their_token_which_opens_nothing_else() {
    let node = scraped().start();
    let stranger = node.anonymous();
    stranger.get("/_apus/metrics").expect(401);
    stranger.get("/_apus/metrics").header("Authorization", "Bearer wrong").expect(401);
    stranger.get("/_apus/metrics").header("X-Auth-Token", node.client().token.unwrap()).expect(403);
    stranger.get("/_apus/v1/users").header("Authorization", format!("Bearer {METRICS_TOKEN}")).expect(401);
    Node::start().anonymous().get("/_apus/metrics").header("Authorization", "Bearer ").expect(401);
}

#[test]
fn promtool_accepts_the_metrics_and_the_alerts_fire_as_they_should() {
    let node = scraped().args(["--data", "a \"quoted\\\" disk"]).start();
    let (page, file) = (scrape(&node), node.launch().path("metrics"));
    fs::write(&file, &page).unwrap();
    let promtool = installed("promtool");
    let check = Command::new(&promtool).args(["check", "metrics"]).stdin(File::open(file).unwrap()).output();
    assert!(check.as_ref().unwrap().status.success(), "{check:?}");

    let folder = repository().join("examples/prometheus");
    for arguments in
        ["check config --syntax-only prometheus.yml", "check rules alerts.yml", "test rules alerts_test.yml"]
    {
        output_of(Command::new(&promtool).current_dir(&folder).args(arguments.split(' ')));
    }
    let [rules, manual] = [folder.join("alerts.yml"), repository().join("docs/operating.md")]
        .map(|path| fs::read_to_string(path).unwrap());
    let families: Vec<_> =
        page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).collect();
    for name in
        rules.split(|c: char| c != '_' && !c.is_alphanumeric()).filter(|word| word.starts_with("apus_"))
    {
        assert!(
            families.contains(&name.trim_end_matches("_bucket")),
            "an alert uses {name}, which is no metric"
        );
    }
    for family in families.iter().filter(|family| !family.starts_with("apus_upkeep_")) {
        assert!(manual.contains(&format!("`{family}`")), "docs/operating.md lacks {family}");
    }
}
