//! What a container or Kubernetes gives Apus and asks of it: variables, secrets in files, and probes.

use std::fs;

use crate::harness::{Cluster, Launch, Node, S3, SECRET, eventually, output_of};
use crate::tls::over_https;

const SECRET_KEY: &str = "a secret of the operator's";

fn first_start() -> Launch {
    Launch::new("serve").env("APUS_LISTEN", "127.0.0.1:0").env("APUS_ACCESS_KEY", "minioadmin")
}

/// The exit status of `apus health`, and what it prints.
fn health(launch: &Launch) -> (i32, String) {
    let output = launch.command().output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn await_health(launch: &Launch, status: i32, words: &str) {
    eventually(words, || Some(health(launch)).filter(|it| it.0 == status && it.1.starts_with(words)));
}

#[test]
fn three_variables_give_a_working_store_and_no_key_is_printed() {
    let launch = first_start().env("APUS_SECRET_KEY", SECRET_KEY).env("APUS_BUCKETS", "photos, backups");
    let mut node = launch.start();
    let s3 = S3::signed_by(&node, "minioadmin", SECRET_KEY);
    s3.request("PUT", "/photos/a").body("bytes").expect(200);
    assert!(s3.request("GET", "/").expect(200).text().contains("<Name>backups</Name>"));
    for name in ["minioadmin", "admin:admin"] {
        assert_eq!(node.anonymous().sign_in(name, SECRET_KEY).get("/photos/a").expect(200).text(), "bytes");
    }
    let taken = launch.beside("key").args(["add", "admin:admin", "--id", "minioadmin"]).refusal();
    assert!(taken.contains("exists"), "{taken}");
    output_of(&mut launch.beside("user").args(["add", "shop:ann"]).command());
    s3.request("GET", "/photos/a").expect(200);
    assert!(!node.output().contains(SECRET_KEY) && !launch.path("apus-data/first-user").exists());

    node.stop();
    let node = launch.env("APUS_ACCESS_KEY", "renamed").env("APUS_SECRET_KEY", "another secret").start();
    S3::signed_by(&node, "minioadmin", SECRET_KEY).request("GET", "/photos/a").expect(403);
    S3::signed_by(&node, "renamed", SECRET_KEY).request("GET", "/photos/a").expect(403);
    S3::signed_by(&node, "renamed", "another secret").request("GET", "/photos/a").expect(200);
}

#[test]
fn secrets_are_read_from_files() {
    let launch = first_start().env("APUS_BUCKETS", "photos");
    let files = [
        ("APUS_SECRET_KEY_FILE", format!("\u{feff}{SECRET_KEY}\r\n")),
        ("APUS_METRICS_TOKEN_FILE", "1234\n".into()),
        ("APUS_USER_FILE", "a:b:from a file\n".into()),
        ("APUS_USERS_FILE", "[\n  { name = 'c:d', key = 'listed' },\n]\n".into()),
    ];
    let launch = files.iter().fold(launch, |launch, (name, text)| {
        fs::write(launch.path(name), text).unwrap();
        launch.env(name, name)
    });
    let node = launch.start();
    S3::signed_by(&node, "minioadmin", SECRET_KEY).request("GET", "/photos").expect(200);
    node.anonymous().get("/_apus/metrics").header("Authorization", "Bearer 1234").expect(200);
    node.anonymous().ask_for_token("a:b", "from a file").expect(200);
    node.anonymous().ask_for_token("c:d", "listed").expect(200);

    fs::write(launch.path("admin"), format!("minioadmin:{SECRET_KEY}\n")).unwrap();
    let list = launch.beside("user").args(["list", "--url", &format!("http://{}", node.address())]);
    assert!(output_of(&mut list.env("APUS_ADMIN_FILE", "admin").command()).contains("c:d"));
}

#[test]
fn a_first_start_that_cannot_work_is_refused_and_shows_no_secret() {
    let whole = || first_start().env("APUS_SECRET_KEY", SECRET_KEY);
    for (launch, cause) in [
        (first_start(), "go together"),
        (first_start().env("APUS_SECRET_KEY", "short"), "8 characters"),
        (whole().env("APUS_ACCESS_KEY", "a b c"), "APUS_ACCESS_KEY must be"),
        (whole().env("APUS_BUCKETS", "photos;backups"), "can't name a bucket"),
        (whole().env("APUS_SECRET_KEY_FILE", "file"), "both set"),
        (first_start().env("APUS_SECRET_KEY_FILE", SECRET_KEY), "APUS_SECRET_KEY_FILE names: No such file"),
        (first_start().env("APUS_SECRET_KEY_FILE", "/dev/null"), "is empty"),
        (whole().env("APUS_METRICS_TOKN_FILE", "file"), "did you mean APUS_METRICS_TOKEN_FILE?"),
    ] {
        let message = launch.refusal();
        assert!(message.contains(cause) && !message.contains(SECRET_KEY), "{cause}: {message}");
        assert!(!launch.path("apus-data").exists());
    }
}

#[test]
fn the_variables_that_kubernetes_sets_for_services_are_let_be() {
    let mut launch = Launch::serve();
    for service in ["APUS", "APUS_CATALOG", "APUS_CATALOG_RW", "APUS_METRICS", "APUS_S3"] {
        for (rest, value) in [
            ("SERVICE_HOST", "10.96.0.7"),
            ("SERVICE_PORT", "5432"),
            ("SERVICE_PORT_POSTGRES", "5432"),
            ("PORT", "tcp://10.96.0.7:5432"),
            ("PORT_5432_TCP", "tcp://10.96.0.7:5432"),
            ("PORT_5432_TCP_ADDR", "10.96.0.7"),
        ] {
            launch = launch.env(&format!("{service}_{rest}"), value);
        }
    }
    assert!(!launch.start().output().contains("APUS_"));
    assert!(launch.env("APUS_LISTEN_PORT", "9000").refusal().contains("did you mean APUS_LISTEN?"));
}

#[test]
fn health_asks_the_node_that_the_settings_describe() {
    let mut node = over_https(Launch::serve()).start();
    let asking = node.launch().beside("health").env("APUS_LISTEN", node.address().to_string());
    await_health(&asking, 0, "ready\n");
    let elsewhere = asking.clone().env("APUS_DATA", "elsewhere").env("APUS_TLS_CERT", "site.crt");
    assert_eq!(health(&elsewhere.args(["--live"])), (0, "live\n".into()));
    node.stop();
    let (status, said) = health(&asking);
    assert!(status == 1 && said.contains("cannot reach Apus"), "{said}");
}

#[test]
fn a_storage_node_answers_probes_and_scrapes_on_its_own_port() {
    let mut cluster = Cluster::start(2, 1, &[("APUS_METRICS_TOKEN", "1234"), ("APUS_CLUSTER_TLS", "on")]);
    cluster.client(0).put("/c/o").body("bytes").expect(201);
    let asking =
        |node: &Node| cluster.member(Launch::new("health")).env("APUS_LISTEN", node.address().to_string());
    let (of_storage, of_proxy) = (asking(&cluster.storage[0]), asking(&cluster.proxies[0]));
    await_health(&of_storage, 0, "ready");
    await_health(&of_proxy, 0, "ready");

    let stranger = cluster.storage[0].anonymous();
    stranger.get("/_apus/metrics").expect(401);
    assert!(stranger.get("/v1/AUTH_test/c/o").expect(404).text().contains("storage node"));
    let page = stranger.get("/_apus/metrics").header("Authorization", "Bearer 1234").expect(200).text();
    for line in ["\napus_working_disks 1\n", "\napus_ready 1\n", "\napus_upkeep_", "\nprocess_open_fds "] {
        assert!(page.contains(line), "{line} is not in {page}");
    }

    let launch = cluster.storage[0].launch();
    fs::rename(launch.path("disk"), launch.path("pulled")).unwrap();
    await_health(&of_storage, 1, "not ready: None of this storage node's disks works");
    cluster.storage[1].kill();
    await_health(&of_proxy, 1, "not ready");
    assert_eq!([of_storage, of_proxy].map(|asking| health(&asking.args(["--live"])).0), [0, 0]);

    let serving = cluster.proxies[0].anonymous().get("/_apus/serving");
    eventually("it serves all the same", || (serving.send().status == 200).then_some(()));
    cluster.postgres.stop();
    eventually("it doesn't without its catalog", || (serving.send().status == 503).then_some(()));
}

#[test]
fn a_new_cluster_gets_its_first_admin_from_whoever_has_its_settings() {
    let mut cluster = Cluster::empty(&[]);
    cluster.storage.push(cluster.storage_in(0).start());
    let proxy = cluster.member(Launch::new("proxy")).env("APUS_LISTEN", "127.0.0.1:0").start();
    eventually("it says how", || proxy.output().contains("apus user add ops:root").then_some(()));
    let add = cluster.member(Launch::new("user")).env("APUS_LISTEN", proxy.address().to_string());
    let add = add.args(["add", "ops:root", "--group", ".admin,.reseller_admin", "--json"]);

    cluster.storage[0].kill();
    let refusal = add.clone().env("APUS_CLUSTER_SECRET", format!("not {SECRET}")).refusal();
    assert!(refusal.contains("with that proxy's settings"), "{refusal}");
    let added: serde_json::Value = serde_json::from_str(&output_of(&mut add.command())).unwrap();
    let root = proxy.anonymous().sign_in("ops:root", added["key"].as_str().unwrap());
    proxy.anonymous().get("/_apus/v1/users").header("X-Auth-Token", root.token.unwrap()).expect(200);
}

#[test]
fn a_node_with_its_catalog_apart_grows_into_a_cluster_and_keeps_its_first_user() {
    let mut cluster = Cluster::empty(&[]);
    let launch =
        Launch::new("serve").settings("listen = '127.0.0.1:0'\ndata = ['a', 'b', 'c']\ncatalog = 'ssd'");
    let mut node = launch.start();
    let first = fs::read_to_string(launch.path("a/first-user")).unwrap();
    let (name, key) = first.trim().rsplit_once(':').unwrap();
    let client = node.anonymous().sign_in(name, key);
    client.put("/c").expect(201);
    client.put("/c/o").body("bytes").expect(201);
    node.stop();

    let moving = cluster.member(launch.beside("catalog")).args(["move"]);
    let refusal = moving.clone().args(["--data", "a"]).refusal();
    assert!(refusal.contains("also has its catalog in") && refusal.contains("--config"), "{refusal}");
    output_of(&mut moving.args(["--config", "apus.toml"]).command());
    assert!(launch.path("ssd.moved").is_dir() && !launch.path("ssd").exists());

    cluster.storage.push(cluster.member(launch).start());
    for role in ["proxy", "serve"] {
        let joined = cluster.member(Launch::new(role)).env("APUS_LISTEN", "127.0.0.1:0").start();
        assert_eq!(joined.anonymous().sign_in(name, key).get("/c/o").expect(200).text(), "bytes");
    }

    let grown = cluster.storage[0].launch().clone().args(["--user", "ops:root:secret"]);
    cluster.storage[0].stop();
    cluster.storage[0] = grown.start();
    let proxy = cluster.member(Launch::new("proxy")).env("APUS_LISTEN", "127.0.0.1:0").start();
    proxy.anonymous().ask_for_token(name, key).expect(401);
}

#[test]
fn swifts_configuration_is_read_with_its_comments_and_any_line_ends() {
    let lines = [
        "[DEFAULT]",
        "bind_ip = 127.0.0.1  # inside",
        "bind_port = 8081 ; was 8080",
        "[pipeline:main]",
        "pipeline = tempauth  # first",
        "    authtoken proxy-server",
        "[filter:tempauth]",
        "use = egg:swift#tempauth # ours",
        "user_a_b = #key .admin # no .reseller_admin",
        "[filter:authtoken]",
        "paste.filter_factory = keystonemiddleware.auth_token:filter_factory",
        "password = with #hash",
        "[app:proxy-server]",
        "use = egg:swift#proxy",
    ];
    let launch = Launch::new("import-config").args(["proxy-server.conf"]);
    for line_end in ["\n", "\r\n", "\r"] {
        fs::write(launch.path("proxy-server.conf"), lines.join(line_end)).unwrap();
        let settings = output_of(&mut launch.command());
        for line in
            [r#"listen = "127.0.0.1:8081""#, r##"key = "#key""##, r#"groups = [".admin"]"#, "with #hash"]
        {
            assert!(settings.contains(line), "{line} is not in {settings}");
        }
    }
}
