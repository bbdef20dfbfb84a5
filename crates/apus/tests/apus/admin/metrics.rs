use std::fs::{self, File};
use std::process::Command;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::s3_status;
use crate::harness::{Launch, Node, eventually, installed, output_of, repository};
use crate::tls::over_https;

/// Only a node with HTTPS has it.
const CERTIFICATE_EXPIRY: &str = "apus_certificate_expiry_timestamp_seconds";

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
fn metrics_tell_of_the_process_its_checkpoint_and_its_certificate() {
    let node = scraped().start();
    let (memory, files) = (figure(&node, "process_resident_memory_bytes"), figure(&node, "process_open_fds"));
    assert!((1e6..1e10).contains(&memory) && (4.0..=figure(&node, "process_max_fds")).contains(&files));
    let age = "apus_catalog_checkpoint_age_seconds";
    eventually("its age is that of its file", || {
        for file in fs::read_dir(node.launch().path("apus-data/catalog-log")).unwrap().flatten() {
            let _ = File::open(file.path()).and_then(|file| file.set_modified(UNIX_EPOCH));
        }
        let page = scrape(&node);
        let seconds = page.lines().find_map(|line| line.strip_prefix(age)?.trim().parse::<f64>().ok())?;
        (seconds > 1e9).then_some(())
    });

    let secure = over_https(scraped()).start();
    let mut curl = Command::new("curl");
    curl.args([
        "-sk",
        "--oauth2-bearer",
        METRICS_TOKEN,
        &format!("https://{}/_apus/metrics", secure.address()),
    ]);
    let page = output_of(curl.env_clear());
    let expiry = page.lines().find_map(|line| line.strip_prefix(CERTIFICATE_EXPIRY)).unwrap();
    let left = expiry.trim().parse::<u64>().unwrap() - UNIX_EPOCH.elapsed().unwrap().as_secs();
    assert_eq!(left.div_ceil(86_400), 2);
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

fn dashboard_queries() -> Vec<String> {
    let text = fs::read_to_string(repository().join("examples/grafana/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&text.replace("$__rate_interval", "1m")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let targets = panels.iter().filter_map(|panel| panel["targets"].as_array()).flatten();
    let queries = Vec::from_iter(targets.map(|target| target["expr"].as_str().unwrap().to_owned()));
    assert!(queries.len() > 20);
    queries
}

#[test]
fn promtool_accepts_the_metrics_and_the_alerts_fire_as_they_should() {
    let node = scraped().args(["--data", "a \"quoted\\\" disk"]).start();
    let has_all = |page: &String| page.contains("checkpoint_age") && page.contains("apus_status_up 1");
    let page = eventually("it has a checkpoint and a survey", || Some(scrape(&node)).filter(has_all));
    let file = node.launch().path("metrics");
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
    let families = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let families = Vec::from_iter(families.chain([CERTIFICATE_EXPIRY]));
    let is_metric = |word: &&str| word.starts_with("apus_") || word.starts_with("process_");
    let (queries, as_rules) = (dashboard_queries(), node.launch().path("dashboard.yml"));
    let records = Vec::from_iter(queries.iter().map(|query| json!({"record": "panel", "expr": query})));
    fs::write(&as_rules, json!({"groups": [{"name": "dashboard", "rules": records}]}).to_string()).unwrap();
    output_of(Command::new(&promtool).args(["check", "rules", "--lint=none"]).arg(as_rules));
    let uses = rules + &queries.join("\n");
    for name in uses.split(|c: char| c != '_' && !c.is_alphanumeric()).filter(is_metric) {
        let family = name.trim_end_matches("_bucket");
        assert!(families.contains(&family), "an alert or a panel uses {name}, which is no metric");
    }
    for family in families.iter().filter(|family| !family.starts_with("apus_upkeep_")) {
        assert!(manual.contains(&format!("`{family}`")), "docs/operating.md lacks {family}");
    }
}
