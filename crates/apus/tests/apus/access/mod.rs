//! Keys, policies and the audit log, through both APIs. IAM and STS are tested through boto3.

mod audit;
mod clients;
mod copies;
mod keys;
mod policies;
mod routes;
mod users;

use serde_json::{Value, json};

use crate::harness::{Client, Launch, Node, Response, S3};

const ROOT_USER: &str = "users = [
    { name = 'test:tester', key = 'testing', groups = ['.admin'] },
    { name = 'ops:root', key = 'root key', groups = ['.admin', '.reseller_admin'] },
]";

/// One caller in both APIs.
struct Caller {
    id: String,
    secret: String,
    s3: S3,
    swift: Client,
}

/// A node, with the bucket `files` in the account of its usual user.
struct Scene {
    node: Node,
    owner: Caller,
    root: Client,
}

impl Caller {
    fn new(node: &Node, id: &str, secret: &str) -> Caller {
        let (s3, swift) = (S3::signed_by(node, id, secret), node.anonymous().sign_in(id, secret));
        Caller { id: id.to_owned(), secret: secret.to_owned(), s3, swift }
    }

    /// Whether it gets through with the same request in each API. They must agree.
    #[track_caller]
    fn may(&self, method: &str, path: &str) -> bool {
        let body = if method == "PUT" { "new" } else { "" };
        let answers = [
            self.s3.with(method, path, &[], body).send(),
            self.swift.request(method, path).body(body).send(),
        ];
        let [in_s3, in_swift] = answers.each_ref().map(|answer| ![401, 403].contains(&answer.status));
        assert!(
            in_s3 == in_swift && answers.iter().all(|it| it.status < 405),
            "{method} {path}: {answers:?}"
        );
        in_s3
    }

    fn admin(&self) -> Client {
        let mut client = self.swift.clone();
        "/_apus/v1".clone_into(&mut client.root);
        client
    }
}

impl Scene {
    fn launch() -> Launch {
        Launch::new("serve").args(["--listen", "127.0.0.1:0"]).settings(ROOT_USER)
    }

    fn start() -> Scene {
        Scene::on(Scene::launch().start())
    }

    fn on(node: Node) -> Scene {
        let (owner, root) = (
            Caller::new(&node, "test:tester", "testing"),
            Caller::new(&node, "ops:root", "root key").admin(),
        );
        owner.swift.put("/files").expect(201);
        for name in ["open/a", "secret/a"] {
            owner.swift.put(format!("/files/{name}")).body(name).expect(201);
        }
        Scene { node, owner, root }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.root.post(path).body(body.to_string()).expect(200).json()
    }

    fn user(&self, name: &str, groups: &[&str]) -> Caller {
        let made = self.post("/users", json!({"name": name, "groups": groups}));
        Caller::new(&self.node, name, made["key"].as_str().unwrap())
    }

    /// A key of the owner's, unless `fields` name another user.
    fn key(&self, mut fields: Value) -> Caller {
        fields.as_object_mut().unwrap().entry("user").or_insert("test:tester".into());
        let made = self.post("/keys", fields);
        Caller::new(&self.node, made["id"].as_str().unwrap(), made["secret"].as_str().unwrap())
    }

    fn give_policy(&self, user: &str, statements: Value) {
        self.post(&format!("/users/{user}/policies/only"), json!({"policy": policy(statements)}));
    }

    fn try_policy(&self, bucket: &str, statements: Value) -> Response {
        self.owner.s3.with("PUT", format!("/{bucket}?policy"), &[], policy(statements)).send()
    }

    #[track_caller]
    fn set_policy(&self, bucket: &str, statements: Value) {
        let answer = self.try_policy(bucket, statements);
        assert_eq!(answer.status, 204, "{answer:?}");
    }

    fn command(&self, arguments: &str) -> Launch {
        let mut words = arguments.split(' ');
        self.node.launch().beside(words.next().unwrap()).args(words)
    }
}

fn policy(statements: Value) -> String {
    json!({"Version": "2012-10-17", "Statement": statements}).to_string()
}

/// For a bucket's policy. `who` is `*` or `ACCOUNT:USER`.
fn statement(effect: &str, who: &str, action: &str, resource: &str) -> Value {
    let principal = who
        .split_once(':')
        .map_or(who.into(), |(account, user)| format!("arn:aws:iam::{account}:user/{user}"));
    let mut statement = own_statement(effect, action, resource);
    statement["Principal"] = json!({"AWS": principal});
    statement
}

/// For a user's, a key's or a session's policy.
fn own_statement(effect: &str, action: &str, resource: &str) -> Value {
    json!({"Effect": effect, "Action": action, "Resource": format!("arn:aws:s3:::{resource}")})
}
