//! Storage policies belong to the catalog.

use serde_json::{Value, json};

use crate::harness::{Cluster, Launch, Node, Overseen, eventually, kinds, output_of};

const FOLDERS: [&str; 6] = ["--data", "a", "--data", "b", "--data", "c"];

#[track_caller]
fn policy(store: &impl Overseen, words: &str) -> Value {
    let words: Vec<_> = ["policy"].into_iter().chain(words.split(' ')).chain(["--json"]).collect();
    serde_json::from_str(&output_of(&mut store.command(&words).command())).unwrap()
}

#[track_caller]
fn refusal(store: &impl Overseen, words: &str) -> String {
    store.command(&["policy"].into_iter().chain(words.split(' ')).collect::<Vec<_>>()).refusal()
}

/// Each policy's name, and its wanted and actual copies.
fn copies(store: &impl Overseen) -> Value {
    let policies = policy(store, "list");
    let brief = |it: &Value| json!([it["name"], it["wanted_copies"], it["actual_copies"]]);
    policies.as_array().unwrap().iter().map(brief).collect()
}

fn policy_of_a_new_container(node: &Node, container: &str) -> String {
    node.client().put(container).expect(201);
    node.client().head(container).expect(204).header("X-Storage-Policy").to_owned()
}

#[test]
fn a_proxy_with_fewer_copies_in_its_settings_lowers_nothing() {
    let cluster = Cluster::start(3, 1, &[("APUS_STORE_UPKEEP_INTERVAL", "200ms")]);
    let careless = cluster.proxy().env("APUS_POLICIES", "[{name = 'Policy-0', copies = 1}]").start();
    careless.client().put("/c/o").body("kept").expect(201);
    assert!((0..3).all(|node| cluster.copies_on(node).len() == 1));
    assert!(careless.output().contains("apus policy set Policy-0 --copies 1 --yes"));

    let careless = cluster.proxy().env("APUS_POLICIES", "[{name = 'single', copies = 1}]").start();
    assert_eq!(policy_of_a_new_container(&careless, "/new"), "Policy-0");
    assert_eq!(copies(&cluster), json!([["Policy-0", 3, 3], ["single", 1, 1]]));
}

#[test]
fn lowering_a_clusters_copies_takes_a_confirmation_and_outlasts_a_restart() {
    let mut cluster = Cluster::start(3, 1, &[("APUS_STORE_UPKEEP_INTERVAL", "200ms")]);
    cluster.client(0).put("/c/o").body("kept").expect(201);
    assert!(refusal(&cluster, "set Policy-0 --copies 2").contains("--yes"));
    assert!(refusal(&cluster, "set Policy-0 --copies 7").contains("too few"));
    assert_eq!(copies(&cluster), json!([["Policy-0", 3, 3]]));

    policy(&cluster, "set policy-0 --copies 2 --yes");
    cluster.proxies[0].restart();
    let files = || (0..3).map(|node| cluster.copies_on(node).len()).sum::<usize>();
    eventually("a copy is deleted", || (files() == 2).then_some(()));
    assert_eq!(copies(&cluster), json!([["Policy-0", 2, 2]]));

    policy(&cluster, "set Policy-0 --copies 3");
    cluster.wait_for_status("the copy is back", |status| status["policies"][0]["actual_copies"] == 3);
    assert_eq!(cluster.client(0).get("/c/o").expect(200).text(), "kept");
}

#[test]
fn a_lone_node_with_one_of_its_three_folders_is_not_healthy() {
    let launch = Launch::serve();
    let mut node = launch.clone().args(FOLDERS).start();
    node.client().put("/c").expect(201);
    node.client().put("/c/o").body("kept").expect(201);
    let status = node.status();
    node.stop();

    let mut node = launch.clone().args(&FOLDERS[..2]).start();
    let short = node.status();
    assert_eq!(short["healthy"], false);
    assert!(kinds(&short["problems"]).contains(&"too_few_disks"), "{short}");
    assert_eq!(copies(&node), json!([["Policy-0", 3, 1]]));
    assert_eq!(node.client().get("/c/o").expect(200).text(), "kept");
    let text = node.command(&["status", "--check"]).refusal();
    assert!(text.contains("To do:") && text.contains("--data") && !text.contains("healthy"), "{text}");

    // The operator may mean it.
    policy(&node, "set Policy-0 --copies 1 --yes");
    node.restart();
    node.client().put("/c/more").body("more").expect(201);
    assert_eq!(node.status()["healthy"], true);

    assert!(status["healthy"] == true && kinds(&status["warnings"]) == ["shared_file_system"], "{status}");
}

#[test]
fn a_policy_that_a_command_adds_is_offered_until_a_command_retires_it() {
    let mut node = Launch::serve().args(FOLDERS).start();
    assert_eq!(policy(&node, "add scratch --copies 1")["copies"], 1);
    for (words, cause) in [
        ("add SCRATCH", "has that name"),
        ("add a_b", "letters, digits and dashes"),
        ("add wide --copies 4", "add folders"),
        ("set scratch --copies 0 --yes", "from 1 to 16"),
        ("set nothing --copies 1", "apus policy list"),
        ("retire Policy-0", "the default"),
    ] {
        let refusal = refusal(&node, words);
        assert!(refusal.contains(cause), "{words}: {refusal}");
    }
    node.restart();
    let client = node.client();
    client.put("/c").header("X-Storage-Policy", "scratch").expect(201);
    client.put("/c/o").body("once").expect(201);
    assert_eq!(copies(&node), json!([["Policy-0", 3, 3], ["scratch", 1, 1]]));
    assert_eq!(policy_of_a_new_container(&node, "/plain"), "Policy-0");

    policy(&node, "retire scratch");
    client.put("/late").header("X-Storage-Policy", "scratch").expect(400);
    client.put("/c/more").body("more").expect(201);
}

#[test]
fn settings_raise_rename_and_add_but_give_no_name_to_two_policies() {
    let with = |launch: &Launch, policies| launch.clone().env("APUS_POLICIES", policies);
    let launch = Launch::serve().args(FOLDERS).env("APUS_STORE_SNAPSHOT_INTERVAL", "0s");
    with(&launch, "[{name = 'old', copies = 1}, {name = 'other', copies = 1}]").start().stop();
    let mut node = with(&launch, "[{name = 'gold'}, {name = 'new', aliases = ['old'], copies = 2}]").start();
    assert_eq!(copies(&node), json!([["new", 2, 2], ["other", 1, 1], ["gold", 3, 3]]));
    assert_eq!(policy_of_a_new_container(&node, "/c"), "gold");
    node.stop();
    assert!(with(&launch, "[{name = 'gold', aliases = ['other']}]").refusal().contains("both answer to"));
}
