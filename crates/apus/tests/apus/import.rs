//! `apus import` from a source whose answers disagree with each other. `tools/moving` tests it with a real Swift.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::harness::mock::{Mock, answer};
use crate::harness::{Client, Connection, KEY, Launch, Node, Response, USER};

/// Changes the answer to a request, which it knows by its first line.
type Fault = fn(&str, &mut Response);

/// Two nodes. The source is reached through a front that spoils its answers.
struct Move {
    source: Client,
    destination: Client,
    fault: Arc<Mutex<Fault>>,
    import: Launch,
    _nodes: [Node; 2],
}

impl Move {
    fn new() -> Move {
        let settings =
            format!("[[users]]\nname = '{USER}'\nkey = '{KEY}'\ngroups = ['.admin', '.reseller_admin']");
        let nodes =
            [(); 2].map(|()| Launch::new("serve").args(["--listen=127.0.0.1:0"]).settings(&settings).start());
        let fault = Arc::new(Mutex::<Fault>::new(|_, _| ()));
        let (address, spoil) = (nodes[0].address(), fault.clone());
        let front = Mock::start(move |request| {
            let mut connection = Connection::open(address).unwrap();
            connection.write(request.head.replace("&versions", "&versions&limit=2")).unwrap();
            let line = request.head.lines().next().unwrap();
            let mut response =
                if line.starts_with("HEAD") { connection.head() } else { connection.response() }.unwrap();
            spoil.lock().unwrap()(line, &mut response);
            let is_framing = |name: &str| ["Content-Length", "Transfer-Encoding"].contains(&name);
            let headers = response.headers.iter().filter(|(name, _)| !is_framing(name));
            let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            answer(
                response.status,
                &headers,
                &if line.starts_with("HEAD") { String::new() } else { response.text() },
            )
        });
        let import = Launch::new("import")
            .args([format!("--from={}/auth/v1.0", front.url), format!("--to={}", nodes[1].auth_url())])
            .args(["--from-user", USER, "--from-key", KEY, "--to-user", USER, "--to-key", KEY]);
        Move { source: nodes[0].client(), destination: nodes[1].client(), fault, import, _nodes: nodes }
    }

    /// With the containers `c`, of five objects, and `d` on both sides.
    fn done_once() -> Move {
        let it = Move::new();
        for path in ["/c", "/d"] {
            it.source.put(path).expect(201);
        }
        for path in ["/c/1", "/c/2", "/c/3", "/c/4", "/c/5", "/d/1"] {
            it.source.put(path).body("bytes").expect(201);
        }
        it.run("", 0);
        it
    }

    fn spoil(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }

    #[track_caller]
    fn run(&self, flags: &str, status: i32) -> String {
        let output = self.import.clone().args(flags.split_whitespace()).command().output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{said}");
        said
    }

    /// Insists that every kind of run fails with `complaint`, and that nothing of [`Move::done_once`] is lost.
    #[track_caller]
    fn fails_and_keeps_all(&self, complaint: &str) {
        for flags in ["--delete", "--delete --dry-run", ""] {
            let said = self.run(flags, 1);
            assert!(
                said.contains(complaint) && said.contains("run this again") && said.contains(" 0 deleted"),
                "{said}"
            );
        }
        assert_eq!(self.destination.get("/c").expect(200).lines(), ["1", "2", "3", "4", "5"]);
        self.destination.get("/d/1").expect(200);
    }
}

fn edit_listing(line: &str, response: &mut Response, edit: impl FnOnce(&mut Vec<Value>)) {
    if line.contains("format=json") && response.status == 200 {
        let mut rows = serde_json::from_slice(&response.body).unwrap();
        edit(&mut rows);
        response.body = serde_json::to_vec(&rows).unwrap();
    }
}

fn unlist(line: &str, response: &mut Response, names: &[&str]) {
    edit_listing(line, response, |rows| rows.retain(|row| !names.iter().any(|name| row["name"] == *name)));
}

fn hide(line: &str, response: &mut Response, paths: &[&str]) {
    if paths.iter().any(|path| line.contains(&format!("/AUTH_test{path}"))) {
        (response.status, response.body) = (404, Vec::new());
    }
}

#[test]
fn a_listing_that_is_shorter_than_its_count_fails_and_deletes_nothing() {
    let it = Move::done_once();
    it.spoil(|line, response| {
        unlist(line, response, &["4", "5"]);
        hide(line, response, &["/c/4", "/c/5"]);
    });
    it.fails_and_keeps_all("AUTH_test/c: the source counts 5 objects here, and lists 3");
    assert!(it.run("--delete --ignore-counts", 0).contains(" 2 deleted"));

    it.spoil(|_, _| ());
    assert!(it.run("--delete", 0).contains(" 2 copied"));
    it.spoil(|line, response| {
        unlist(line, response, &["d"]);
        hide(line, response, &["/d"]);
    });
    it.fails_and_keeps_all("AUTH_test: the source counts 2 containers here, and lists 1");
}

#[test]
fn a_listed_container_that_answers_404_fails_and_is_kept() {
    let it = Move::done_once();
    it.spoil(|line, response| hide(line, response, &["/c"]));
    it.fails_and_keeps_all("AUTH_test/c: the source lists this container, and answers 404 for it");
}

#[test]
fn what_the_source_has_and_does_not_list_is_kept_and_what_it_has_deleted_goes() {
    let it = Move::done_once();
    it.spoil(|line, response| {
        unlist(line, response, &["5"]);
        response.headers.retain(|(name, _)| name != "X-Container-Object-Count");
    });
    assert!(it.run("--delete", 1).contains("AUTH_test/c/5: the source has it, and doesn't list it"));
    it.destination.get("/c/5").expect(200);

    it.spoil(|_, _| ());
    for path in ["/c/1", "/c/2", "/c/3", "/c/4", "/c/5", "/c", "/d/1", "/d"] {
        it.source.delete(path).expect(204);
    }
    assert!(it.run("--delete", 0).contains(" 6 deleted"));
    it.destination.get("").expect(204);
}

/// The ids of the versions `1` to `3` of `/v/o`.
fn three_versions(source: &Client) -> [String; 3] {
    source.put("/v").header("X-Versions-Enabled", true).expect(201);
    ["1", "2", "3"]
        .map(|body| source.put("/v/o").body(body).expect(201).header("X-Object-Version-Id").to_owned())
}

#[test]
fn a_restored_version_stays_current_across_a_page_boundary() {
    let it = Move::new();
    let [oldest, ..] = three_versions(&it.source);
    assert!(it.source.put(format!("/v/o?version-id={oldest}")).send().status < 300);
    // As Swift does.
    it.spoil(|line, response| {
        if line.contains("version_marker") {
            edit_listing(line, response, |rows| {
                rows.iter_mut().for_each(|row| row["is_latest"] = false.into())
            });
        }
    });
    for flags in ["", "--delete"] {
        it.run(flags, 0);
        assert_eq!(it.destination.get("/v/o").expect(200).text(), "1");
    }
}

#[test]
fn no_version_is_removed_on_the_word_of_a_listing_alone() {
    let it = Move::new();
    let ids = three_versions(&it.source);
    let version = |number: usize| format!("/v/o?version-id={}", ids[number - 1]);
    it.run("", 0);
    it.spoil(|line, response| {
        if line.contains("version_marker") {
            edit_listing(line, response, Vec::clear);
        }
    });
    assert!(it.run("--delete", 1).contains(&format!("has version {}, and doesn't list it", ids[0])));
    it.destination.get(version(1)).expect(200);

    // Putting the second back means removing the third and copying both, which the source can't give.
    it.destination.delete(version(2)).expect(204);
    it.spoil(|line, response| hide(line, response, &["/v/o?version-id"]));
    assert!(it.run("", 1).contains("answers 404"));
    it.destination.get(version(3)).expect(200);
}
