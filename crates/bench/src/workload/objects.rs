//! The containers and objects of one run. An object's container and name follow from its number.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Target;
use crate::client::{Body, BodyCheck, Failure, scramble};
use crate::endpoint::Request;
use crate::engine::User;

pub struct Containers<'a> {
    pub count: u64,
    /// A name is the prefix, the number padded to so many digits (or no number), and the suffix.
    pub prefix: String,
    pub digits: Option<usize>,
    pub suffix: String,
    pub policy: Option<&'a str>,
}

pub struct Objects<'a> {
    target: &'a Target,
    containers: Containers<'a>,
    delete_after: Option<String>,
    /// Keeps names and bodies apart from those of any other run or load machine.
    salt: u64,
}

impl<'a> Objects<'a> {
    pub fn new(
        target: &'a Target,
        mut containers: Containers<'a>,
        lifetime: Option<Duration>,
    ) -> Result<Self> {
        let needs_swift = containers.policy.is_some() || lifetime.is_some();
        ensure!(
            !(needs_swift && target.endpoint.is_s3()),
            "a policy or a delete-after time needs Swift's API"
        );
        containers.prefix = target.endpoint.encode(&containers.prefix);
        containers.suffix = target.endpoint.encode(&containers.suffix);
        let delete_after = lifetime.map(|time| time.as_secs().to_string());
        Ok(Self { target, containers, delete_after, salt: fastrand::u64(..) })
    }

    /// Different for each number, and evenly spread.
    pub fn seed(&self, number: u64) -> u64 {
        scramble(self.salt.wrapping_add(number))
    }

    pub fn create_containers(&self, users: usize) -> Result<()> {
        let configuration = self.target.endpoint.container_configuration();
        let policy = self.containers.policy.map(|policy| ("X-Storage-Policy", policy));
        let create = async |user: &mut User, number| {
            self.name_container(user, number);
            match self.send(user, "PUT", Body::Plain(configuration.as_bytes()), policy, |_| ()).await {
                // "BucketAlreadyExists" or "BucketAlreadyOwnedByYou". If it is another's, the first upload says so.
                Err(Failure::Status(409)) if self.target.endpoint.is_s3() => Ok(0),
                result => result,
            }
        };
        self.target.prepare("creating containers", (users, self.containers.count), create)
    }

    pub fn delete_containers(&self, users: usize) {
        self.target.tidy(
            "deleting containers",
            (users, self.containers.count),
            async |user: &mut User, number| {
                self.name_container(user, number);
                self.send(user, "DELETE", Body::default(), None, |_| ()).await
            },
        );
    }

    /// Deletes so many objects, whose numbers `number_of` gives.
    pub fn delete_all(&self, users: usize, count: u64, number_of: impl Fn(u64) -> u64 + Sync) {
        let delete = async |user: &mut User, index| self.delete(user, number_of(index)).await;
        self.target.tidy("deleting objects", (users, count), delete);
    }

    pub async fn put(&self, user: &mut User, number: u64, body: Body<'_>) -> Result<u64, Failure> {
        self.name_object(user, number);
        let expiry = self.delete_after.as_deref().map(|seconds| ("X-Delete-After", seconds));
        self.send(user, "PUT", body, expiry, |_| ()).await
    }

    pub async fn get(&self, user: &mut User, number: u64, expected: Body<'_>) -> Result<u64, Failure> {
        self.name_object(user, number);
        let mut check = self.target.verify.then(|| BodyCheck::new(expected));
        let sink = |bytes: &[u8]| check.iter_mut().for_each(|check| check.feed(bytes));
        self.send(user, "GET", Body::default(), None, sink).await?;
        if user.client.response.body_bytes != expected.length() {
            Err(Failure::WrongLength)
        } else if check.is_some_and(|check| !check.matched()) {
            Err(Failure::WrongBody)
        } else {
            Ok(expected.length())
        }
    }

    pub async fn delete(&self, user: &mut User, number: u64) -> Result<u64, Failure> {
        self.name_object(user, number);
        self.send(user, "DELETE", Body::default(), None, |_| ()).await
    }

    /// Returns the bytes sent.
    async fn send(
        &self,
        user: &mut User,
        method: &'static str,
        body: Body<'_>,
        swift_header: Option<(&'static str, &str)>,
        sink: impl FnMut(&[u8]),
    ) -> Result<u64, Failure> {
        let request = Request { method, path: &user.path, body, swift_header };
        self.target.endpoint.send(&mut user.client, &request, sink).await.map(|()| body.length())
    }

    fn name_container(&self, user: &mut User, number: u64) {
        let Containers { prefix, digits, suffix, .. } = &self.containers;
        user.path.clear();
        // Writing to a vector can't fail.
        let _ = match digits {
            Some(digits) => write!(user.path, "/{prefix}{number:0digits$}{suffix}"),
            None => write!(user.path, "/{prefix}{suffix}"),
        };
    }

    /// Names fall in no order, so that no store's index gets the easy case.
    fn name_object(&self, user: &mut User, number: u64) {
        self.name_container(user, number % self.containers.count);
        let _ = write!(user.path, "/{:016x}", self.seed(number));
    }
}
