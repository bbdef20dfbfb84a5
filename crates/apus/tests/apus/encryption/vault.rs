//! A real Vault, which keeps its keys in files and so outlasts a kill.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{KEY_FILE, MARK, keygen, lone, order};
use crate::harness::{Client, Launch, Overseen, S3, eventually, installed};

struct Vault {
    folder: TempDir,
    address: SocketAddr,
    process: Option<Child>,
    /// What initialising it has answered.
    secrets: Value,
}

impl Vault {
    /// With the transit keys `root` and `shop`.
    fn start() -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut vault =
            Self { folder, address: ([127, 0, 0, 1], 0).into(), process: None, secrets: Value::Null };
        // Another process can take the port before Vault does.
        eventually("Vault has a port", || {
            vault.address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            vault.spawn()
        });
        vault.secrets = vault.post("sys/init", json!({ "secret_shares": 1, "secret_threshold": 1 }));
        vault.unseal();
        vault.post("sys/mounts/transit", json!({ "type": "transit" }));
        for name in ["root", "shop"] {
            vault.post(&format!("transit/keys/{name}"), json!({}));
        }
        vault
    }

    /// It comes up sealed. `None` if it ends instead.
    fn spawn(&mut self) -> Option<()> {
        let settings = json!({
            "storage": { "file": { "path": "data" } },
            "listener": { "tcp": { "address": self.address.to_string(), "tls_disable": true } },
            "disable_mlock": true,
            "disable_clustering": true,
        });
        fs::write(self.folder.path().join("vault.json"), settings.to_string()).unwrap();
        let mut command = Command::new(installed("vault"));
        command.args(["server", "-config=vault.json"]).current_dir(&self.folder).env_clear();
        command
            .env("HOME", self.folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let (process, asking) =
            (self.process.insert(command.spawn().unwrap()), Client::anonymous(self.address));
        let is_up = eventually("Vault answers or ends", || match process.try_wait().unwrap() {
            Some(_) => Some(false),
            None => {
                asking.get("/v1/sys/seal-status").try_send().ok().filter(|it| it.status == 200).map(|_| true)
            }
        });
        is_up.then_some(())
    }

    fn unseal(&self) {
        self.post("sys/unseal", json!({ "key": self.secrets["keys"][0] }));
    }

    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let request = Client::anonymous(self.address).post(format!("/v1/{path}")).body(body.to_string());
        let answer =
            request.header("X-Vault-Token", self.secrets["root_token"].as_str().unwrap_or_default()).send();
        assert!(answer.status < 300, "{answer:?}");
        serde_json::from_slice(&answer.body).unwrap_or_default()
    }

    /// With a token that has only the rights that the manual names.
    fn serving(&self, launch: Launch) -> Launch {
        let rights = ["datakey/plaintext", "decrypt"]
            .map(|it| format!("path \"transit/{it}/*\" {{ capabilities = [\"update\"] }}\n"));
        self.post("sys/policies/acl/apus", json!({ "policy": rights.concat() }));
        let token = self.post("auth/token/create", json!({ "policies": ["apus"] }));
        fs::write(launch.path("token"), token["auth"]["client_token"].as_str().unwrap()).unwrap();
        launch
            .env("APUS_ENCRYPTION_VAULT_URL", format!("http://{}", self.address))
            .env("APUS_ENCRYPTION_VAULT_TOKEN_FILE", "token")
            .env("APUS_ENCRYPTION_VAULT_CACHE_TIME", "200ms")
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        self.kill();
    }
}

fn kms(key: &str) -> [(&str, &str); 2] {
    [("x-amz-server-side-encryption", "aws:kms"), ("x-amz-server-side-encryption-aws-kms-key-id", key)]
}

#[test]
fn an_outage_of_vault_holds_up_only_what_its_keys_protect_and_damages_nothing() {
    let mut vault = Vault::start();
    let base = vault.serving(lone());
    let with_root = |name: &str| base.clone().env("APUS_ENCRYPTION_VAULT_ROOT_KEY", name);
    assert!(with_root("absent").refusal().contains("Vault has no key"));
    // A node that starts during an outage waits, whether or not it has a ring.
    let start_in_outage = |vault: &Vault| {
        vault.post("sys/seal", json!({}));
        std::thread::scope(|scope| {
            let starting = scope.spawn(|| with_root("root").start());
            std::thread::sleep(std::time::Duration::from_secs(1));
            assert!(!starting.is_finished());
            vault.unseal();
            starting.join().unwrap()
        })
    };
    let mut node = start_in_outage(&vault);
    let s3 = S3::new(&node);
    s3.request("PUT", "/bucket").expect(200);
    s3.with("PUT", "/bucket/plain", &[], MARK).expect(200);
    s3.with("PUT", "/bucket/kms", &kms("shop"), MARK).expect(200);
    assert_eq!(
        s3.with("PUT", "/bucket/none", &kms("absent"), MARK).expect(400).element("Code"),
        "KMS.NotFoundException"
    );
    vault.post("transit/keys/shop/rotate", json!({}));
    assert_eq!(node.status()["encryption"]["vault_key"], "root");

    vault.kill();
    let until = |status: u16, request: &dyn Fn() -> u16| {
        eventually("the answer changes", || (request() == status).then_some(()))
    };
    let (read, write) = (
        || s3.request("GET", "/bucket/kms").send().status,
        || s3.with("PUT", "/bucket/more", &kms("shop"), MARK).send().status,
    );
    until(503, &read);
    until(503, &write);
    s3.with("PUT", "/bucket/meanwhile", &[], MARK).expect(200);
    assert_eq!(s3.request("GET", "/bucket/plain").expect(200).text(), MARK);
    assert!(s3.request("GET", "/bucket").expect(200).text().contains("<Key>kms</Key>"));
    assert_eq!(node.status()["healthy"], true);

    eventually("Vault has its port again", || vault.spawn());
    assert_eq!(read(), 503);
    vault.unseal();
    until(200, &read);
    until(200, &write);

    node.stop();
    node = start_in_outage(&vault);
    assert_eq!(S3::new(&node).request("GET", "/bucket/kms").expect(200).text(), MARK);
    node.stop();

    assert!(with_root("shop").refusal().contains("isn't this store's"));
    assert!(
        with_root("root")
            .env("APUS_ENCRYPTION_VAULT_TOKEN_FILE", keygen(&base, "new.key"))
            .refusal()
            .contains("refuses the token")
    );
    let in_file = base.clone().env(KEY_FILE, "new.key");
    node = in_file.clone().env("APUS_ENCRYPTION_VAULT_FORMER_ROOT_KEY", "root").start();
    order(&node, &["encryption", "rotate"]);
    node.stop();
    vault.kill();
    assert_eq!(S3::new(&in_file.start()).request("GET", "/bucket/meanwhile").expect(200).text(), MARK);
}
