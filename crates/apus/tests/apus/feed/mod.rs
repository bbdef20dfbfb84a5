//! Notifications, replication and container sync.

mod encrypted;
mod failing;
mod kills;
mod notifications;
mod replication;
mod sync;

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

use crate::harness::mock::{Mock, answer};
use crate::harness::{Client, Launch, Node, S3, eventually};

const ROOT: (&str, &str) = ("ops:root", "root-key");
const TAGS: &str = "<Tagging><TagSet><Tag><Key>a</Key><Value>b</Value></Tag></TagSet></Tagging>";
const TOKEN: &str = "the webhook's token";
/// A webhook that is picky refuses each request that holds this.
const POISON: &str = "poison";

/// A webhook that keeps what it is sent.
struct Hook {
    url: String,
    records: Arc<Mutex<Vec<Value>>>,
    is_down: Arc<AtomicBool>,
    is_picky: Arc<AtomicBool>,
}

impl Hook {
    fn start() -> Hook {
        let (records, is_down) = (Arc::<Mutex<Vec<_>>>::default(), Arc::<AtomicBool>::default());
        let is_picky = Arc::<AtomicBool>::default();
        let (kept, refuses, picks) = (records.clone(), is_down.clone(), is_picky.clone());
        let mock = Mock::start(move |request| {
            let is_poisoned = picks.load(SeqCst) && String::from_utf8_lossy(&request.body).contains(POISON);
            if refuses.load(SeqCst) || is_poisoned || !request.head.contains(&format!("Bearer {TOKEN}\r\n")) {
                return answer(503, "", "");
            }
            let message: Value = serde_json::from_slice(&request.body).unwrap();
            kept.lock().unwrap().extend_from_slice(message["Records"].as_array().unwrap());
            answer(200, "", "")
        });
        Hook { url: mock.url, records, is_down, is_picky }
    }

    fn settings(&self) -> String {
        format!("[[webhooks]]\nname = 'hook'\nurl = '{}/events'\ntoken = {TOKEN:?}\n", self.url)
    }

    fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
    }

    fn set_picky(&self, is_picky: bool) {
        self.is_picky.store(is_picky, SeqCst);
    }

    fn records(&self) -> Vec<Value> {
        self.records.lock().unwrap().clone()
    }
}

/// One address for a site that is yet to start, or starts again on another port.
struct Relay {
    url: String,
    site: Arc<Mutex<Option<SocketAddr>>>,
}

impl Relay {
    fn start() -> Relay {
        let (listener, site) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Option<_>>>::default());
        let relay = Relay { url: format!("http://{}", listener.local_addr().unwrap()), site: site.clone() };
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Some(Ok(far)) = site.lock().unwrap().map(TcpStream::connect) else { continue };
                for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)]
                {
                    let _ = to.set_nodelay(true);
                    thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
            }
        });
        relay
    }

    fn lead_to(&self, node: Option<&Node>) {
        *self.site.lock().unwrap() = node.map(Node::address);
    }

    /// It is the remote `other`, and the cluster `//REALM/OTHER`.
    fn settings(&self) -> String {
        let url = &self.url;
        format!(
            "[[remotes]]\nname = 'other'\nurl = '{url}'\naccess_key = 'test:tester'\nsecret_key = 'testing'\n\
             [[sync_realms]]\nname = 'REALM'\nkey = 'the realm'\nclusters = {{ OTHER = '{url}/v1/' }}\n"
        )
    }
}

/// Two sites, each with the relay by which the other reaches it.
fn two_sites(more: &str) -> [(Node, Relay); 2] {
    let (one, two) = (Relay::start(), Relay::start());
    let [first, second] = [&two, &one].map(|other| launch(&format!("{more}\n{}", other.settings())).start());
    one.lead_to(Some(&first));
    two.lead_to(Some(&second));
    [(first, one), (second, two)]
}

fn replication(role: &str, bucket: &str) -> String {
    format!(
        "<ReplicationConfiguration><Role>{role}</Role><Rule><Status>Enabled</Status><Prefix/>\
         <Destination><Bucket>arn:aws:s3:::{bucket}</Bucket></Destination></Rule></ReplicationConfiguration>"
    )
}

/// To the other site's bucket of the same name.
fn replicate(node: &Node, bucket: &str) {
    S3::new(node)
        .with("PUT", format!("/{bucket}?replication"), &[], replication("other", bucket))
        .expect(200);
}

fn make_synced(node: &Node, container: &str, sends: bool) {
    let request = node.client().put(format!("/{container}")).header("X-Container-Sync-Key", "shared");
    let target = format!("//REALM/OTHER/AUTH_test/{container}");
    if sends { request.header("X-Container-Sync-To", target) } else { request }.expect(201);
}

/// The usual user, an operator, and a tenant of another account.
fn settings(more: &str) -> String {
    format!(
        "users = [
            {{ name = 'test:tester', key = 'testing', groups = ['.admin'] }},
            {{ name = 'ops:root', key = 'root-key', groups = ['.admin', '.reseller_admin'] }},
            {{ name = 'shop:ann', key = 'at-least-eight', groups = ['.admin'] }},
        ]\n{more}"
    )
}

fn launch(more: &str) -> Launch {
    Launch::new("serve").args(["--listen", "127.0.0.1:0"]).settings(&settings(more))
}

fn ann(node: &Node) -> S3 {
    S3::signed_by(node, "shop:ann", "at-least-eight")
}

fn notification(arn: &str, events: &[&str], filter: &str) -> String {
    let events = String::from_iter(events.iter().map(|name| format!("<Event>s3:{name}</Event>")));
    let rule = format!("<QueueConfiguration><Queue>{arn}</Queue>{events}{filter}</QueueConfiguration>");
    format!("<NotificationConfiguration>{rule}</NotificationConfiguration>")
}

fn notify_of_everything(s3: &S3, bucket: &str) {
    let rules = notification("arn:aws:sqs:::hook", &["*"], "");
    s3.with("PUT", format!("/{bucket}?notification"), &[], rules).expect(200);
}

fn make_versioned(s3: &S3, bucket: &str) {
    let versioning = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
    assert!([200, 409].contains(&s3.request("PUT", format!("/{bucket}")).send().status));
    s3.with("PUT", format!("/{bucket}?versioning"), &[], versioning).expect(200);
}

fn operator(node: &Node) -> Client {
    let mut root = node.anonymous().sign_in(ROOT.0, ROOT.1);
    "/_apus/v1".clone_into(&mut root.root);
    root
}

fn health(node: &Node) -> Value {
    operator(node).get("/health").expect(200).json()
}

/// What `apus replication verify` finds on a lone node.
fn verify(node: &Node, bucket: &str, flags: &[&str]) -> Value {
    let command =
        node.launch().beside("replication").args(["verify", "--json", &format!("AUTH_test/{bucket}")]);
    let output = command.args(flags).command().output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(output.status.success(), found["differing"] == 0);
    found
}

fn failure(node: &Node) -> String {
    eventually("a delivery fails", || {
        let target = health(node)["targets"][0].take();
        (target["is_failing"] == true).then(|| target["last_error"]["text"].to_string())
    })
}

/// The state of the node's targets, once nothing waits for any.
fn drained(node: &Node) -> Vec<Value> {
    eventually("every backlog is delivered", || {
        let targets = health(node)["targets"].as_array().cloned().unwrap_or_default();
        targets.iter().all(|it| it["backlog"] == 0 && it["resyncing"] == 0).then_some(targets)
    })
}
