//! `apus serve`: its settings, its first start, and what it says when it cannot start.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::{Resource, getrlimit};

use crate::harness::{KEY, Launch, Node, USER, installed, output_of};

const ANY_PORT: [&str; 2] = ["--listen", "127.0.0.1:0"];

#[track_caller]
fn assert_refused(launch: &Launch, parts: &[&str]) {
    let message = launch.refusal();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
}

/// Pastes the lines that the server printed into a shell, and returns what they print.
fn paste_instructions(node: &Node) -> String {
    let output = node.output();
    let lines: Vec<_> = output.lines().filter(|line| line.starts_with("  ")).collect();
    let [swift, aws] = ["swift", "aws"].map(|name| installed(name).parent().unwrap().display().to_string());
    let path = format!("{swift}:{aws}:/usr/bin:/bin");
    output_of(Command::new("sh").args(["-ec", &lines.join("\n")]).env_clear().env("PATH", path))
}

#[test]
fn the_first_start_makes_a_user_and_prints_lines_that_work() {
    let mut node = Launch::new("serve").args(ANY_PORT).args(["--data", "it's $data"]).start();
    let file = node.launch().path("it's $data/first-user");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let user = fs::read_to_string(&file).unwrap();
    let key = user.trim().strip_prefix("admin:admin:").unwrap();
    assert!(key.len() >= 32 && node.output().contains(key));

    for _ in 0..2 {
        node.anonymous().sign_in("admin:admin", key).put("/seen-by-s3").send();
        let printed = paste_instructions(&node);
        assert!(printed.contains(" seen-by-s3\n"), "{printed}");
        assert!(printed.contains("Account: AUTH_admin") && printed.contains("X-Auth-Token: "), "{printed}");
        node.restart();
        assert!(!node.output().contains(key));
    }
    node.anonymous().ask_for_token("admin:admin", key).expect(200);
    Launch::new("serve").args(ANY_PORT).start().anonymous().ask_for_token("admin:admin", key).expect(401);
}

#[test]
fn a_given_user_takes_the_place_of_the_first_one() {
    let mut node = Launch::new("serve").args(ANY_PORT).start();
    let first = fs::read_to_string(node.launch().path("apus-data/first-user")).unwrap();
    let (name, key) = first.trim().rsplit_once(':').unwrap();
    node.stop();
    let node = node.launch().clone().args(["--user", "a:b:key:with:colons", "--user", "c:d:-e"]).start();
    node.anonymous().ask_for_token(name, key).expect(401);
    node.anonymous().sign_in("a:b", "key:with:colons").put("/c").expect(201);
    node.anonymous().sign_in("c:d", "-e").put("/c").expect(201);
    assert!(!node.output().contains("colons"));
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let file = Launch::new("serve").settings(
        "listen = '127.0.0.2:0'\ndata = ['file']\ncatalog = 'file-catalog'\n\
         users = [{ name = 'a:b', key = 'file' }, { name = 'c:d', key = 'only in the file' }]",
    );
    let variables = (file.clone().env("APUS_LISTEN", "127.0.0.3:0").env("APUS_USER", "a:b:variable"))
        .env("APUS_DATA", "variable")
        .env("APUS_CATALOG", "variable-catalog");
    let flags = (variables.clone().args(["--listen=127.0.0.4:0", "--user=a:b:flag"]))
        .args(["--data=flag", "--catalog=flag-catalog"]);

    let layers =
        [(flags, "flag", "127.0.0.4"), (variables, "variable", "127.0.0.3"), (file, "file", "127.0.0.2")];
    for (launch, winner, ip) in &layers {
        let folders = [launch.path(winner), launch.path(format!("{winner}-catalog"))];
        assert!(!folders.iter().any(|it| it.exists()));
        let node = launch.start();
        assert!(folders.iter().all(|it| it.is_dir()));
        assert_eq!(node.address().ip().to_string(), *ip);
        for (_, key, _) in &layers {
            node.anonymous().ask_for_token("a:b", key).expect(if key == winner { 200 } else { 401 });
        }
        node.anonymous().ask_for_token("c:d", "only in the file").expect(200);
    }
}

#[test]
fn a_setting_in_a_section_takes_effect_from_a_file_or_a_variable() {
    let launch = Launch::serve().env("APUS_CONFIG", "windows.toml");
    fs::write(launch.path("windows.toml"), "\u{feff}[swift]\r\n\r\nmax_file_size = \"1 KiB\"\r\n").unwrap();
    for (launch, limit) in [(launch.clone(), 1024), (launch.env("APUS_SWIFT_MAX_FILE_SIZE", "2kB"), 2000)] {
        let node = launch.start();
        assert_eq!(node.anonymous().get("/info").expect(200).json()["swift"]["max_file_size"], limit);
    }
}

#[test]
fn a_mistake_is_named_before_anything_is_created() {
    let serve = Launch::serve;
    for (launch, parts) in [
        (serve().settings("\nlisen = 'x'"), &["apus.toml, line 2", "`lisen`", "did you mean `listen`?"][..]),
        (serve().settings("[auth]\ntoken_life = 'long'"), &["line 2", "auth.token_life", "duration"]),
        (serve().settings("data = [\n"), &["apus.toml, line"]),
        (serve().settings("data = []"), &["`data`", "at least one"]),
        (serve().args(["--config", "absent.toml"]), &["absent.toml", "No such file"]),
        (serve().env("APUS_CATALGO", "x"), &["APUS_CATALGO", "did you mean APUS_CATALOG?"]),
        (serve().args(["--dat", "x"]), &["--dat", "--data"]),
        (serve().args(["--user", "name:key"]), &["--user", "ACCOUNT:USER:KEY"]),
        (serve().args(["--user", "a:b:"]), &["key of a:b", "empty"]),
        (Launch::new("serve").args(["--listen", "8080"]), &["8080", "HOST:PORT"]),
    ] {
        assert_refused(&launch, parts);
        assert!(!launch.path("apus-data").exists(), "{parts:?}");
    }
}

#[test]
fn a_malformed_user_is_not_repeated() {
    assert!(!Launch::new("serve").args(["--user", "name:s3cret"]).refusal().contains("s3cret"));
    assert!(!Launch::new("serve").env("APUS_USER", "name:s3cret").refusal().contains("s3cret"));
}

#[test]
fn a_busy_port_is_named() {
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = other.local_addr().unwrap().to_string();
    assert_refused(&Launch::new("serve").args(["--listen", &address]), &[&address, "in use", "--listen"]);
}

#[test]
fn a_folder_that_another_process_uses_is_named() {
    let node = Launch::serve().args(["--data", "disk", "--catalog", "names"]).start();
    let second = || node.launch().beside("serve").args(ANY_PORT);
    assert_refused(&second().args(["--data", "disk"]), &["disk", "in use by another process"]);
    assert_refused(&second().args(["--catalog", "names"]), &["names", "in use by another process"]);
    node.client().put("/c").expect(201);
}

#[test]
fn a_folder_that_cannot_be_a_disk_is_named() {
    assert_refused(&Launch::serve().args(["--data", "same", "--data", "./same"]), &["same", "twice"]);
    assert_refused(&Launch::serve().settings("").args(["--data", "apus.toml"]), &["apus.toml"]);
}

#[test]
fn folders_of_different_clusters_are_not_mixed() {
    let launch = Launch::serve();
    let with = |arguments: &str| launch.clone().args(arguments.split(' '));
    for name in ["ours", "theirs"] {
        let node = with(&format!("--data {name}")).start();
        node.client().put("/c").expect(201);
        node.client().put("/c/o").body(name).expect(201);
    }
    assert_refused(&with("--data ours --data theirs"), &["theirs", "another cluster"]);
    assert_refused(&with("--data ours --catalog theirs/catalog"), &["ours", "another cluster"]);
    assert_refused(&with("--data ours --catalog empty"), &["ours", "catalog"]);
    for name in ["ours", "theirs"] {
        assert_eq!(with(&format!("--data {name}")).start().client().get("/c/o").expect(200).text(), name);
    }
}

#[test]
fn the_order_of_the_data_folders_may_change() {
    let launch = Launch::new("serve").args(ANY_PORT);
    let mut node = launch.clone().args(["--data", "a", "--data", "b"]).start();
    let user = fs::read_to_string(launch.path("a/first-user")).unwrap();
    let (name, key) = user.trim().rsplit_once(':').unwrap();
    let client = node.anonymous().sign_in(name, key);
    client.put("/c").expect(201);
    node.stop();
    client.at(&launch.args(["--data", "new", "--data", "b", "--data", "a"]).start()).head("/c").expect(204);
}

#[test]
fn a_policy_keeps_one_copy_for_each_disk_up_to_three() {
    for (disks, copies) in [(1, 1), (2, 2), (4, 3)] {
        let folders: Vec<_> = (0..disks).map(|disk| format!("disk{disk}")).collect();
        let mut node = Launch::serve().env("APUS_DATA", folders.join(",")).start();
        let body = "bytes that stand only in a volume";
        node.client().put("/c").expect(201);
        node.client().put("/c/o").body(body).expect(201);
        node.stop();
        let mut grep = Command::new("grep");
        let holders = output_of(grep.args(["-rlF", body]).args(&folders).current_dir(node.launch().path("")));
        let mut disks_used: Vec<_> = holders.lines().map(|path| &path[.."disk0".len()]).collect();
        disks_used.dedup();
        assert_eq!(disks_used.len(), copies, "{holders}");
    }
}

#[test]
fn the_limit_on_open_files_is_raised() {
    let node = Launch::serve().under("ulimit -Sn 256").start();
    let limits = node.proc_file("limits");
    let soft = limits.split_once("Max open files").unwrap().1.split_whitespace().next().unwrap();
    assert_eq!(soft.parse().ok(), getrlimit(Resource::Nofile).maximum);
}

#[test]
fn the_conformance_example_has_its_users_and_policies() {
    let node = Launch::conformance().start();
    let policies = &node.anonymous().get("/info").expect(200).json()["swift"]["policies"];
    assert_eq!(policies.as_array().unwrap().len(), 2);
    node.anonymous().sign_in(USER, KEY).put("/c").expect(201);
    node.anonymous().sign_in("test:tester3", "testing3").put("/d").expect(403);
}
