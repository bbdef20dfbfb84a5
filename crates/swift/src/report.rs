//! The answer to a long operation: a status of its own inside the body, and blanks to keep the connection up.

use std::fmt::Write;
use std::time::Duration;

use apus_gateway::{Body, Response};
use apus_service::memory;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use quick_xml::escape::partial_escape;
use serde_json::{Map, Value};
use tokio::time::timeout;

use crate::format::Format;
use crate::path::quote;
use crate::refusal::Refusal;
use crate::reply;

/// How often a long operation shows that it is alive.
pub const HEARTBEAT: Duration = Duration::from_secs(10);

const XML_DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

/// What a long operation did.
#[derive(Debug)]
pub struct Report {
    /// The root element in XML.
    root: &'static str,
    pub status: StatusCode,
    pub message: String,
    /// Such as `Number Deleted`.
    pub fields: Vec<(String, Value)>,
    /// A percent-encoded name, and what went wrong with it.
    pub errors: Vec<(String, String)>,
}

/// How a number of deletions went.
pub struct Tally {
    pub report: Report,
    deleted: usize,
    not_found: usize,
}

impl Default for Tally {
    fn default() -> Self {
        Self { report: Report::new("delete", StatusCode::OK), deleted: 0, not_found: 0 }
    }
}

impl Tally {
    pub fn count(&mut self, name: impl AsRef<[u8]>, outcome: Result<(), Refusal>) {
        match outcome {
            Ok(()) => self.deleted += 1,
            Err(refusal) if refusal.status() == StatusCode::NOT_FOUND => self.not_found += 1,
            Err(refusal) => self.report.fail_item(name, &refusal),
        }
    }

    pub fn finish(mut self) -> Report {
        for (name, count) in [("Number Deleted", self.deleted), ("Number Not Found", self.not_found)] {
            self.report.fields.push((name.into(), count.into()));
        }
        self.report
    }
}

impl Report {
    pub fn new(root: &'static str, status: StatusCode) -> Self {
        Self { root, status, message: String::new(), fields: Vec::new(), errors: Vec::new() }
    }

    /// Notes that one item failed. The whole is then 400, or 502 once the fault was the server's.
    pub fn fail_item(&mut self, name: impl AsRef<[u8]>, refusal: &Refusal) {
        let (name, status) = (quote(name), refusal.status());
        refusal.log(&name);
        self.errors.push((name, reply::status_line(status)));
        let is_ours = status.is_server_error() || self.status == StatusCode::BAD_GATEWAY;
        self.status = if is_ours { StatusCode::BAD_GATEWAY } else { StatusCode::BAD_REQUEST };
    }

    /// Notes why the whole operation stopped.
    pub fn fail(&mut self, refusal: &Refusal) {
        refusal.log(self.root);
        self.status = refusal.status();
        self.message = refusal.message().unwrap_or_default().to_owned();
    }

    pub fn render(self, format: Format) -> String {
        let Self { root, status, message, mut fields, errors } = self;
        fields.extend([
            ("Response Body".into(), message.into()),
            ("Response Status".into(), reply::status_line(status).into()),
        ]);
        fields.sort_by(|(one, _), (other, _)| one.cmp(other));
        Self::write(root, fields, errors, format)
    }

    /// The errors alone, for an answer that has a status of its own.
    pub fn of_errors(root: &str, errors: Vec<(String, String)>, format: Format) -> String {
        Self::write(root, Vec::new(), errors, format)
    }

    fn write(
        root: &str,
        fields: Vec<(String, Value)>,
        errors: Vec<(String, String)>,
        format: Format,
    ) -> String {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let mut text = String::new();
        match format {
            Format::Json => {
                let mut object: Map<_, _> = fields.into_iter().collect();
                object.insert("Errors".into(), errors.into_iter().map(<[String; 2]>::from).collect());
                text = Value::Object(object).to_string();
            }
            Format::Text => {
                text.extend(fields.iter().map(|(name, value)| format!("{name}: {}\n", plain(value))));
                text.push_str("Errors:\n");
                text.extend(errors.iter().map(|(name, error)| format!("{name}, {error}\n")));
            }
            Format::Xml | Format::TextXml => {
                let _ = writeln!(text, "<{root}>");
                for (name, value) in &fields {
                    let tag = name.to_ascii_lowercase().replace(' ', "_");
                    let _ = writeln!(text, "<{tag}>{}</{tag}>", partial_escape(plain(value)));
                }
                text.push_str("<errors>\n");
                for (name, error) in errors {
                    let (name, error) = (partial_escape(name), partial_escape(error));
                    let _ = writeln!(text, "<object><name>{name}</name><status>{error}</status></object>");
                }
                let _ = writeln!(text, "</errors>\n</{root}>");
            }
        }
        text
    }

    /// Answers with `status` and the report of `work`.
    ///
    /// The head waits for the first heartbeat, so that a client that expects `100 Continue` gets it first.
    pub async fn respond(
        status: StatusCode,
        format: Format,
        work: impl Future<Output = Self> + Send + 'static,
    ) -> Response {
        let mut work = Box::pin(work);
        match timeout(HEARTBEAT, &mut work).await {
            Ok(report) => reply::text(status, format.media_type(), report.render(format)),
            Err(_) => Self::stream(status, format, work),
        }
    }

    /// Answers with `status` at once, and sends blanks until `work` has its report.
    pub fn stream(
        status: StatusCode,
        format: Format,
        work: impl Future<Output = Self> + Send + 'static,
    ) -> Response {
        let opening = if matches!(format, Format::Xml | Format::TextXml) { XML_DECLARATION } else { " " };
        let rest = stream::unfold(Some(Box::pin(work)), move |work| async move {
            let mut work = work?;
            Some(match timeout(HEARTBEAT, &mut work).await {
                Ok(report) => (memory::held(format!("\r\n\r\n{}", report.render(format)).into()), None),
                Err(_) => (Bytes::from(" "), Some(work)),
            })
        });
        let body = Body::from_stream(stream::iter([Bytes::from(opening)]).chain(rest).map(Ok), None);
        reply::content(status, format.media_type(), body)
    }
}

#[cfg(test)]
mod tests {
    use super::{Format, HEARTBEAT, Report, StatusCode};

    #[tokio::test(start_paused = true)]
    async fn a_slow_operation_sends_blanks_until_its_report() {
        let work = async {
            tokio::time::sleep(HEARTBEAT * 7 / 2).await;
            Report::new("delete", StatusCode::OK)
        };
        let body = Report::respond(StatusCode::OK, Format::Text, work).await.into_body();
        assert_eq!(
            body.read_to_end(100).await.unwrap(),
            "   \r\n\r\nResponse Body: \nResponse Status: 200 OK\nErrors:\n"
        );
    }
}
