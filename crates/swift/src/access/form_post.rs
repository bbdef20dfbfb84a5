//! Uploads from an HTML form that is signed with a temporary URL key.

use std::collections::HashMap;
use std::io;

use apus_gateway::{Body, Form, FormPart, Response};
use apus_service::Scope;
use futures_util::stream;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderName, StatusCode};
use quick_xml::escape::escape;

use super::signature::Signature;
use crate::call::Call;
use crate::object::{self, DELETE_AFTER, DELETE_AT};
use crate::path::{self, ContainerPath, Target, quote};
use crate::refusal::{Refusal, Result};
use crate::{header, reply};

const MAX_FIELD_BYTES: usize = 4096;
/// Other fields are skipped, so that a form can't fill memory with them.
const FIELDS: [&str; 9] = [
    "redirect",
    "max_file_size",
    "max_file_count",
    "expires",
    "signature",
    "x_delete_at",
    "x_delete_after",
    "content-type",
    "content-encoding",
];

pub fn boundary(call: &Call) -> Option<String> {
    Form::boundary(call.headers.get(CONTENT_TYPE)?.as_bytes())
}

struct Submission<'a> {
    call: Call,
    target: &'a Target,
    fields: HashMap<String, String>,
}

/// How a well-formed form ended. This is what its redirect is told.
enum Outcome {
    Stored,
    Stopped { message: &'static str, in_title_case: &'static str },
    Refused(Refusal),
}

pub async fn receive(call: &Call, target: &Target, boundary: String, body: Body) -> Result<Response> {
    let mut submission = Submission { call: call.clone(), target, fields: HashMap::new() };
    let outcome = submission.store_files(Form::new(body, &boundary)).await?;
    let (status, message) = match &outcome {
        Outcome::Stored => (StatusCode::CREATED, ""),
        Outcome::Stopped { message, .. } => (StatusCode::BAD_REQUEST, *message),
        Outcome::Refused(refusal) => (refusal.status(), ""),
    };

    // Following an unsigned redirect would let any site bounce visitors off this one.
    let redirect = submission.field("redirect");
    if !redirect.is_empty() && submission.verify().await.is_ok() {
        if let Outcome::Refused(refusal) = &outcome {
            refusal.log(call.uri.path());
        }
        let separator = if redirect.contains('?') { '&' } else { '?' };
        let url = format!("{redirect}{separator}status={}&message={}", status.as_u16(), quote(message));
        let page =
            format!("<html><body><p><a href=\"{}\">Click to continue...</a></p></body></html>", escape(&url));
        let mut response = reply::content(StatusCode::SEE_OTHER, reply::HTML, page);
        response.headers_mut().insert(LOCATION, header::value(url));
        return Ok(response);
    }
    let line = reply::status_line(status);
    match outcome {
        Outcome::Stored => Ok(reply::content(status, "text/plain", line)),
        Outcome::Stopped { in_title_case, .. } => {
            Err(Refusal::bad_request(format!("{line}\r\nFormPost: {in_title_case}")))
        }
        Outcome::Refused(refusal) => Err(refusal),
    }
}

impl Submission<'_> {
    async fn store_files(&mut self, mut form: Form) -> Result<Outcome> {
        let mut files = 0;
        while let Some(part) = form.next_part().await.map_err(malformed)? {
            if part.filename.as_ref().is_none_or(String::is_empty) {
                let name = part.name.to_ascii_lowercase();
                if FIELDS.contains(&name.as_str()) {
                    self.fields.insert(name, form.text(MAX_FIELD_BYTES).await.map_err(malformed)?);
                }
                continue;
            }
            files += 1;
            if files > self.number("max_file_count", "max_file_count")? {
                return Ok(Outcome::Stopped {
                    message: "max file count exceeded",
                    in_title_case: "Max File Count Exceeded",
                });
            }
            let room = self.number("max_file_size", "max_file_size")?;
            if self.number("expires", "expired")? <= self.call.context.arrival.as_secs().into() {
                return Err(Refusal::new(StatusCode::UNAUTHORIZED, "FormPost: Form Expired"));
            }
            self.call.requester.signed = Some(self.verify().await?);
            if let Err(refusal) = self.store_file(&mut form, part, room).await? {
                return Ok(Outcome::Refused(refusal));
            }
        }
        if files == 0 {
            return Ok(Outcome::Stopped {
                message: "no files to process",
                in_title_case: "No Files To Process",
            });
        }
        Ok(Outcome::Stored)
    }

    /// The outer error is the form's fault, and the inner one the store's answer.
    async fn store_file(&self, form: &mut Form, part: FormPart, room_bytes: i128) -> Result<Result<()>> {
        let (container, prefix) = self.destination()?;
        let name = format!("{prefix}{}", part.filename.unwrap_or_default());
        let mut headers = HeaderMap::new();
        let mut take = |name: HeaderName, field: &str, fallback: Option<String>| {
            let value = Some(self.field(field).to_owned()).filter(|value| !value.is_empty()).or(fallback);
            headers.extend(value.map(|value| (name, header::value(value))));
        };
        take(CONTENT_TYPE, "content-type", part.content_type);
        take(CONTENT_ENCODING, "content-encoding", part.content_encoding);
        take(DELETE_AT, "x_delete_at", None);
        take(DELETE_AFTER, "x_delete_after", None);

        let mut fault = None;
        let content = stream::try_unfold((form, &mut fault, room_bytes), |(form, fault, room)| async move {
            let refusal = match form.next_chunk().await {
                Ok(None) => return Ok(None),
                Ok(Some(chunk)) if chunk.len() as i128 <= room => {
                    let room = room - chunk.len() as i128;
                    return Ok(Some((chunk, (form, fault, room))));
                }
                Ok(Some(_)) => Refusal::bad_request("FormPost: max_file_size exceeded"),
                Err(error) => malformed(error),
            };
            Err(io::Error::from(fault.insert(refusal).clone()))
        });
        let call = &self.call;
        let stored = async {
            let destination = object::destination(call, &container.object(&name)?).await?.for_form();
            let attributes = object::new_attributes(call, &headers, &name)?;
            object::store(call, destination, (attributes, None), content).await
        };
        let stored = stored.await;
        fault.map_or(Ok(stored), Err)
    }

    /// Checks the signature against the fields so far.
    async fn verify(&self) -> Result<Scope> {
        let (container, prefix) = self.destination()?;
        let signature = Signature::parse(self.field("signature"), &self.call.settings().allowed_digests);
        let number = |name| Some(self.field(name)).filter(|text| !text.is_empty()).unwrap_or("0");
        let sent = path::decode(self.call.uri.path().as_bytes())?;
        let slash = if prefix.is_empty() && !sent.ends_with('/') { "" } else { "/" };
        let message = format!(
            "/v1/{}/{}{slash}{prefix}\n{}\n{}\n{}\n{}",
            container.account,
            container.container,
            self.field("redirect"),
            number("max_file_size"),
            number("max_file_count"),
            number("expires"),
        );
        let found = self.call.service().find(container.place()).await?;
        signature.and_then(|signature| signature.scope(&[message], &container, &found)).ok_or_else(unsigned)
    }

    /// The container, and the prefix of the files' names.
    fn destination(&self) -> Result<(ContainerPath, &str)> {
        self.target.place().in_container().ok_or_else(unsigned)
    }

    fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", |value| value.trim_end_matches(['\r', '\n']))
    }

    fn number(&self, name: &str, called: &str) -> Result<i128> {
        match self.field(name).trim() {
            "" => Ok(0),
            text => {
                text.parse().map_err(|_| Refusal::bad_request(format!("FormPost: {called} not an integer")))
            }
        }
    }
}

fn unsigned() -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, "FormPost: Invalid Signature")
}

fn malformed(error: io::Error) -> Refusal {
    match error.kind() {
        io::ErrorKind::InvalidData => Refusal::bad_request(format!("FormPost: {error}")),
        _ => error.into(),
    }
}
