//! Swift's features beyond its verbs.
//!
//! Tests that use a [`Scene`] hold answers that Swift gives too. To check that, start Swift with
//! `tools/peer start swift --full` and run them with `SWIFT_PEER=127.0.0.1:8090` and
//! `--skip unlike_swift`.

mod access;
mod accounts;
mod bulk_delete;
mod copy;
mod cors;
mod embedded;
pub mod extraction;
mod form_post;
mod large_objects;
mod metadata;
mod middleware;
mod multipart;
mod multiple_ranges;
mod quotas;
mod rate_limits;
mod reach;
mod static_web;
mod temp_url;
mod versions;

use std::time::SystemTime;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use self::embedded::Embedded;
use crate::harness::{Client, Launch, Node};

/// An account's owner and a new container, on Apus or on the Swift that `SWIFT_PEER` names.
struct Scene {
    _node: Option<Node>,
    owner: Client,
    /// Has no token, and the same root as the owner.
    visitor: Client,
    /// With a leading slash.
    container: String,
}

impl Scene {
    fn new() -> Scene {
        Scene::with(&[])
    }

    fn with(container_headers: &[(&str, &str)]) -> Scene {
        let (node, anonymous) = match std::env::var("SWIFT_PEER") {
            Ok(address) => (None, Client::anonymous(address.parse().unwrap())),
            Err(_) => {
                let node = Launch::conformance().start();
                let anonymous = node.anonymous();
                (Some(node), anonymous)
            }
        };
        let owner = anonymous.sign_in("admin:admin", "admin");
        let container = format!("/scene-{:x}", fastrand::u64(..));
        container_headers
            .iter()
            .fold(owner.put(&container), |put, (name, value)| put.header(name, value))
            .expect(201);
        Scene { _node: node, visitor: without_token(&owner), owner, container }
    }

    /// Makes another container of the owner's.
    fn sibling(&self, name: &str) -> String {
        let container = format!("{}-{name}", self.container);
        self.owner.put(&container).expect(201);
        container
    }

    /// The path of an object, from the account.
    fn object(&self, name: &str) -> String {
        format!("{}/{name}", self.container)
    }

    fn store(&self, name: &str, content: &str) -> String {
        let path = self.object(name);
        self.owner.put(&path).body(content).expect(201);
        path
    }

    fn names(&self) -> Vec<String> {
        self.owner.get(&self.container).send().lines()
    }
}

fn without_token(client: &Client) -> Client {
    let mut client = client.clone();
    client.token = None;
    client
}

/// `client`, with its own token, in the account of `other`.
fn visiting(client: &Client, other: &Client) -> Client {
    let mut client = client.clone();
    client.root = other.root.clone();
    client
}

pub fn now() -> u64 {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs()
}

pub fn sign(key: &str, message: &str) -> String {
    hex::encode(
        Hmac::<Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(message).finalize().into_bytes(),
    )
}
