//! Archive extraction: each regular file of a tar archive becomes an object under the request's path.

use std::collections::HashSet;
use std::io;

use apus_gateway::{Body, escaped_name, quota};
use apus_service::Operation;
use apus_service::memory::{self, Loan};
use apus_store::{AccountName, Attributes, ContainerName};
use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{Stream, TryStreamExt};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, StatusCode};

use super::archive::{Archive, Compression, Member};

use crate::call::Call;
use crate::metadata::OBJECT_PREFIX;
use crate::object::{self, DELETE_AFTER, DELETE_AT};
use crate::path::{self, ObjectPath, Target};
use crate::refusal::{Refusal, Result};
use crate::report::Report;
use crate::{container, header, limits};

/// Files up to this size wait in memory, up to a total, and are then stored together.
const SMALL_FILE_BYTES: u64 = 128 * 1024;
const BATCH_BYTES: u64 = 1024 * 1024;
/// The most that a failure's line of the report, or a container's name, takes in memory.
const NOTE_BYTES: usize = 4096;
const MAX_REPORTED_NAME_BYTES: usize = limits::CONTAINER_NAME + limits::OBJECT_NAME + 2;

struct Extraction<'a> {
    call: &'a Call,
    account: &'a AccountName,
    /// The request's headers that every object gets.
    shared: HeaderMap,
    report: Report,
    created: usize,
    new_containers: usize,
    /// Containers that are known to exist, and have no quota that files stored together could pass.
    open_containers: HashSet<ContainerName>,
    batch: Vec<(File, Bytes)>,
    /// How many files may wait together.
    batch_width: usize,
}

struct File {
    path: ObjectPath,
    size: u64,
    attributes: Attributes,
}

pub async fn run(call: &Call, target: &Target, compression: Compression, body: Result<Body>) -> Report {
    let is_shared = |name: &HeaderName| {
        name == DELETE_AT || name == DELETE_AFTER || name.as_str().starts_with(OBJECT_PREFIX)
    };
    let shared = call.headers.iter().filter(|(name, _)| is_shared(name));
    let (width, mut loan) = memory::batch_width();
    let has_room =
        width > 1 && loan.try_spare(width * memory::FREE_BYTES + (BATCH_BYTES + SMALL_FILE_BYTES) as usize);
    let mut extraction = Extraction {
        call,
        account: target.place().account,
        shared: shared.map(|(name, value)| (name.clone(), value.clone())).collect(),
        report: Report::new("extract", StatusCode::CREATED),
        created: 0,
        new_containers: 0,
        open_containers: HashSet::new(),
        batch: Vec::new(),
        batch_width: if has_room { width } else { 0 },
    };
    let outcome = extraction.unpack(target, compression, body).await;
    extraction.store_batch().await;

    let Extraction { mut report, created, .. } = extraction;
    match outcome {
        Err(refusal) => report.fail(&refusal),
        Ok(()) if created == 0 && report.errors.is_empty() => {
            report.fail(&Refusal::bad_request("Invalid Tar File: No Valid Files"));
        }
        Ok(()) => {}
    }
    report.fields.push(("Number Files Created".into(), created.into()));
    report
}

impl Extraction<'_> {
    async fn unpack(&mut self, target: &Target, compression: Compression, body: Result<Body>) -> Result<()> {
        // No ACL lets a stranger write, so nothing is decompressed for one.
        if self.call.requester.identity().is_none() {
            return Err(StatusCode::UNAUTHORIZED.into());
        }
        let base = target.place().in_container().map_or_else(String::new, |(path, prefix)| {
            format!("{}/", format!("{}/{prefix}", path.container).trim_end_matches('/'))
        });
        let mut loan = Loan::default();
        loan.cover(compression.memory_bytes()).await?;
        let mut archive = Archive::new(body?, compression);
        while self.report.errors.len() < limits::BULK_FAILURES
            && let Some(member) = archive.next_member().await?
        {
            let relative = member.name.strip_prefix(b"./").unwrap_or(&member.name);
            let name =
                [base.as_bytes(), &relative[relative.iter().take_while(|&&byte| byte == b'/').count()..]]
                    .concat();
            // A file at the top of the account has no container to go to.
            if !name.contains(&b'/') {
                continue;
            }
            match self.prepare(&name, member).await {
                Ok(file) => self.accept(file, &mut archive).await?,
                Err(refusal) => {
                    self.report.fail_item(&name[..name.len().min(MAX_REPORTED_NAME_BYTES)], &refusal)
                }
            }
            let notes_bytes =
                self.report.errors.len() * NOTE_BYTES + self.open_containers.len() * NOTE_BYTES / 8;
            loan.cover(compression.memory_bytes() + notes_bytes).await?;
            if self.new_containers > limits::EXTRACTED_CONTAINERS {
                let limit = limits::EXTRACTED_CONTAINERS;
                return Err(Refusal::bad_request(format!(
                    "More than {limit} containers to create from tar."
                )));
            }
        }
        Ok(())
    }

    /// Checks a file's name and attributes, and makes its container if need be.
    async fn prepare(&mut self, name: &[u8], member: Member) -> Result<File> {
        let Target::Object(path) = Target::within(self.account.clone(), path::as_name(name)?)? else {
            return Err(StatusCode::BAD_REQUEST.into());
        };
        if member.is_sparse {
            return Err(StatusCode::UNSUPPORTED_MEDIA_TYPE.into());
        }
        let mut headers = self.shared.clone();
        for (key, value) in &member.attributes {
            headers.extend(header_for(key).map(|name| (Some(name), header::value(value))));
        }
        let attributes = object::new_attributes(self.call, &headers, &path.object)?;

        if !self.open_containers.contains(&path.container) {
            let (call, parent) = (self.call, path.parent());
            let mut found = call.service().find(parent.place()).await?;
            if found.container.is_none() {
                self.new_containers += usize::from(container::create(call, &parent).await?);
                found = call.service().find(parent.place()).await?;
            }
            call.service().may((&call.requester, call), Operation::PutObject, path.place(), &found)?;
            if found
                .account
                .zip(found.container)
                .is_some_and(|(account, it)| !quota::exists(&account.properties, &it))
            {
                self.open_containers.insert(path.container.clone());
            }
        }
        Ok(File { path, size: member.size, attributes })
    }

    /// Stores a file now or with the next batch. An error is the archive's.
    async fn accept(&mut self, file: File, archive: &mut Archive) -> Result<()> {
        let can_wait = self.batch_width > 0
            && file.size <= SMALL_FILE_BYTES
            && self.open_containers.contains(&file.path.container);
        let waiting_bytes: u64 = self.batch.iter().map(|(waiting, _)| waiting.size).sum();
        // Of two files with one name, the later must be stored later.
        let is_repeat = self.batch.iter().any(|(waiting, _)| waiting.path == file.path);
        if is_repeat || self.batch.len() == self.batch_width || waiting_bytes >= BATCH_BYTES {
            self.store_batch().await;
        }
        if can_wait {
            let chunks: Vec<_> = archive.content().try_collect().await?;
            self.batch.push((file, chunks.concat().into()));
            return Ok(());
        }
        let mut fault = None;
        let content =
            archive.content().map_err(|error| io::Error::from(fault.insert(Refusal::from(error)).clone()));
        let outcome = store(self.call, file, content).await;
        fault.map_or(Ok(()), Err)?;
        self.count(outcome);
        Ok(())
    }

    async fn store_batch(&mut self) {
        let call = self.call;
        let writes: Vec<_> =
            self.batch.drain(..).map(|(file, bytes)| store(call, file, Body::from(bytes))).collect();
        for outcome in join_all(writes).await {
            self.count(outcome);
        }
    }

    fn count(&mut self, (path, outcome): (ObjectPath, Result<()>)) {
        match outcome {
            Ok(()) => self.created += 1,
            Err(refusal) => self.report.fail_item(format!("{}/{}", path.container, path.object), &refusal),
        }
    }
}

async fn store(
    call: &Call,
    file: File,
    content: impl Stream<Item = io::Result<Bytes>>,
) -> (ObjectPath, Result<()>) {
    let outcome = match object::destination(call, &file.path).await {
        Ok(destination) => {
            object::store(call, destination, (file.attributes, Some(file.size)), content).await
        }
        Err(refusal) => Err(refusal),
    };
    (file.path, outcome)
}

/// The header that an extended attribute of a file stands for.
fn header_for(pax_key: &str) -> Option<HeaderName> {
    let attribute = pax_key
        .strip_prefix("SCHILY.xattr.user.")
        .or_else(|| pax_key.strip_prefix("LIBARCHIVE.xattr.user."))?;
    if attribute == "mime_type" {
        return Some(CONTENT_TYPE);
    }
    escaped_name(format!("{OBJECT_PREFIX}{}", attribute.strip_prefix("meta.")?).as_bytes()).try_into().ok()
}
