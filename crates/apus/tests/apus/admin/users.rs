use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use super::{command, json_of, key_in, presigned, s3_status};
use crate::harness::{Cluster, KEY, Launch, Node, USER, eventually, output_of};
use crate::tls::over_https;

#[test]
fn a_user_is_added_rotated_and_removed_while_the_node_runs() {
    let mut node = Node::start();
    let added = json_of(command(&node, "user add shop:ann"));
    assert_eq!(added["account"], "AUTH_shop");
    let ann = node.anonymous().sign_in("shop:ann", key_in(&added));
    ann.put("/c").expect(201);
    assert_eq!(s3_status(&node, "shop:ann", key_in(&added)), 200);

    node.restart();
    let ann = ann.at(&node);
    ann.head("/c").expect(204);
    let listed = output_of(&mut command(&node, "user list").command());
    assert!(listed.contains("\nshop:ann     AUTH_shop  .admin  20") && listed.contains(USER), "{listed}");

    let rotated = json_of(command(&node, "user rotate shop:ann"));
    ann.head("/c").expect(401);
    ann.ask_for_token("shop:ann", key_in(&added)).expect(401);
    assert_eq!(s3_status(&node, "shop:ann", key_in(&added)), 403);
    let ann = ann.sign_in("shop:ann", key_in(&rotated));
    ann.head("/c").expect(204);

    json_of(command(&node, "user remove shop:ann"));
    ann.head("/c").expect(401);
    ann.ask_for_token("shop:ann", key_in(&rotated)).expect(401);
    for text in [listed, node.output()] {
        assert!(!text.contains(key_in(&added)) && !text.contains(key_in(&rotated)));
    }
}

#[test]
fn a_key_is_read_from_a_file_as_windows_saves_it() {
    let node = Node::start();
    let file = node.launch().path("key.txt");
    fs::write(&file, "\u{feff}a key: chosen\r\n\r\n").unwrap();
    let mut add = command(&node, "user add shop:é%2F? --key-stdin --group=").command();
    assert!(add.stdin(File::open(file).unwrap()).output().unwrap().status.success());
    node.anonymous().sign_in("shop:é%2F?", "a key: chosen").put("/c").expect(403);
    json_of(command(&node, "user remove shop:é%2F?"));
}

#[test]
fn a_command_that_fails_says_why() {
    let mut node = Node::start();
    json_of(command(&node, "user add shop:ann"));
    for (arguments, reason) in [
        ("user add shop:ann", "exists"),
        ("user add ann", "ACCOUNT:USER"),
        ("user add shop:bob --group .admn", ".reseller_admin"),
        ("user add shop:bob --key-stdin", "empty"),
        ("user rotate shop:bob", "no user"),
        ("user remove test:tester", "from the settings"),
        ("user list --admin test:tester:testing", "no admin"),
        ("user list --admin test:tester:wrong", "wrong"),
        ("account quota shop --bytes 1GB", "AUTH_shop"),
        ("account quota AUTH_shop --bytes much", "500GiB"),
    ] {
        let said = command(&node, arguments).refusal();
        assert!(said.contains(reason), "{arguments}: {said}");
    }
    let access = fs::metadata(node.launch().path("apus-data/admin-access")).unwrap();
    assert_eq!(access.permissions().mode() & 0o077, 0);
    node.stop();
    assert!(command(&node, "user list").refusal().contains("no node is running on apus-data"));
}

#[test]
fn a_node_starts_and_takes_commands_without_its_first_disk() {
    let launch =
        Launch::new("serve").args("--listen 127.0.0.1:0 --catalog catalog --data a --data b".split(' '));
    let first_user = |node: &Node| json_of(command(node, "user list --data a --data b"))[0]["name"].clone();
    let mut node = launch.start();
    fs::rename(launch.path("a"), launch.path("pulled")).unwrap();
    assert_eq!(first_user(&node), "admin:admin");

    node.restart();
    let user = fs::read_to_string(launch.path("b/first-user")).unwrap();
    let (name, key) = user.trim().rsplit_once(':').unwrap();
    node.anonymous().ask_for_token(name, key).expect(200);

    fs::rename(launch.path("pulled"), launch.path("a")).unwrap();
    assert!(launch.path("a/admin-access").exists());
    assert_eq!(first_user(&node), "admin:admin");
}

#[test]
fn commands_reach_a_node_over_https() {
    let node = over_https(Launch::serve()).start();
    let root = json_of(command(&node, "user add ops:root --group .reseller_admin"));
    let remote = command(&node, &format!("user list --url https://{}", node.address()));
    let remote = remote.env("APUS_ADMIN", format!("ops:root:{}", key_in(&root)));
    assert!(remote.refusal().contains("certificate"));
    assert_eq!(json_of(remote.args(["--cacert", "site.crt"]))[0]["name"], "ops:root");
}

#[test]
fn the_admin_api_is_for_admins() {
    let node = Node::start();
    let mut owner = node.client();
    owner.root.clear();
    let root = json_of(command(&node, "user add ops:root --group .reseller_admin"));
    let reader = json_of(command(&node, "user add ops:reader --group .reseller_reader"));
    let [root, reader] = [("ops:root", root), ("ops:reader", reader)].map(|(name, credentials)| {
        let mut client = owner.sign_in(name, key_in(&credentials));
        client.root.clear();
        client
    });
    for route in [
        "GET users",
        "POST users",
        "POST users/ops:root/key",
        "DELETE users/ops:root",
        "GET accounts",
        "POST accounts/AUTH_test/quota",
        "GET traffic",
        "GET status",
        "POST drain",
        "GET upgrade",
        "POST upgrade/finish",
    ] {
        let (method, route) = route.split_once(' ').unwrap();
        for (client, status) in [(&node.anonymous(), 401), (&owner, 403), (&reader, 403)] {
            client.request(method, format!("/_apus/v1/{route}")).expect(status);
        }
    }
    assert!(!root.get("/_apus/v1/users").expect(200).text().contains(KEY));
    root.post("/_apus/v1/users").body("[").expect(400);
    root.post("/_apus/v1/users").body(vec![b' '; 70_000]).expect(413);
    node.anonymous().get("/_apus/swift").header("X-Apus-Target", "/v1/AUTH_test").expect(401);
}

#[test]
fn a_url_that_an_admin_presigned_for_an_object_does_not_open_the_admin_api() {
    let node = Node::start();
    let root = json_of(command(&node, "user add ops:root --group .reseller_admin"));
    let query = presigned("/photos/_apus/v1/users", "ops:root", key_in(&root));
    let request = node.anonymous().get(format!("/_apus/v1/users?{query}"));
    request.header("Host", "photos.localhost").header("X-Auth-Token", "none").expect(401);
}

#[test]
fn a_quota_binds_until_it_is_lifted() {
    let node = Node::start();
    json_of(command(&node, "account quota AUTH_test --bytes 1KiB --objects 5"));
    let client = node.client();
    client.put("/c").expect(201);
    client.put("/c/fits").body([0; 1000]).expect(201);
    client.put("/c/more").body([0; 1000]).expect(413);
    json_of(command(&node, "account quota AUTH_test --bytes none"));
    client.put("/c/more").body([0; 1000]).expect(201);
    let account = json!({
        "name": "AUTH_test", "containers": 1, "objects": 2, "bytes": 2000, "quota_objects": 5, "quota_bytes": null,
        "unfinished_bytes": 0, "suspended": false,
    });
    assert_eq!(json_of(command(&node, "account list")), json!([account]));
}

#[test]
fn every_proxy_follows_the_users_and_is_ready_only_with_its_catalog() {
    let admin = r#"[{ name = "ops:root", key = "root key", groups = [".reseller_admin"] }]"#;
    let cluster = Cluster::start(2, 2, &[("APUS_USERS", admin)]);
    let [first, second] = &cluster.proxies[..] else { unreachable!() };
    let through_first = |arguments| {
        json_of(
            command(first, arguments)
                .env("APUS_LISTEN", first.address().to_string())
                .env("APUS_USERS", admin),
        )
    };
    let added = through_first("user add shop:ann");
    let ann = first.anonymous().sign_in("shop:ann", key_in(&added)).at(second);
    eventually("the other proxy knows the user", || (ann.head("").send().status == 204).then_some(()));
    through_first("user rotate shop:ann");
    eventually("the other proxy ends the token", || (ann.head("").send().status == 401).then_some(()));

    let stranger = second.anonymous();
    stranger.get("/_apus/ready").expect(200);
    cluster.postgres.stop();
    eventually("the proxy is not ready", || {
        (stranger.get("/_apus/ready").send().status == 503).then_some(())
    });
    stranger.get("/_apus/live").expect(200);
}

#[test]
fn bash_completes_commands() {
    let launch = Launch::new("completions").args(["bash"]);
    // The script is too long for an argument.
    let script = launch.path("apus.bash");
    std::fs::write(&script, output_of(&mut launch.command())).unwrap();
    let complete =
        r#". "$1"; COMP_WORDS=(apus user ro); COMP_CWORD=2; _apus apus ro user; echo "${COMPREPLY[@]}""#;
    assert_eq!(output_of(Command::new("bash").args(["-c", complete, "bash"]).arg(script)), "rotate\n");
}
