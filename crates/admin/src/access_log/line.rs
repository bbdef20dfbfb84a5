//! A line of the log, built without `fmt`, which would cost more than the rest of logging.

use std::io::Write;
use std::net::IpAddr;
use std::time::{Duration, UNIX_EPOCH};

use apus_gateway::{Context, Request, TransactionId};
use http::header::USER_AGENT;
use http::{HeaderValue, StatusCode, Uri};

use crate::LogFormat;

/// The query parameters whose values are logged. Any other may be a signature, a token or a key.
const HARMLESS_PARAMETERS: &[&str] = &[
    "delimiter",
    "end_marker",
    "format",
    "key-marker",
    "limit",
    "list-type",
    "marker",
    "max-keys",
    "multipart-manifest",
    "part-number",
    "partNumber",
    "path",
    "prefix",
    "reverse",
    "start-after",
    "symlink",
    "temp_url_expires",
    "version-id",
    "versionId",
    "x-id",
];
const AGENT_BYTES_MAX: usize = 200;

/// What the log needs of a request, which is gone by the time of its answer.
pub(crate) struct Arrival {
    time: Duration,
    client: IpAddr,
    target: Uri,
    transaction: TransactionId,
    agent: Option<HeaderValue>,
}

pub(crate) struct Entry<'a> {
    pub arrival: &'a Arrival,
    pub user: Option<&'a str>,
    pub api: &'static str,
    pub method: &'a str,
    pub status: StatusCode,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub duration: Duration,
}

#[derive(Default)]
pub(super) struct Lines {
    pub bytes: Vec<u8>,
    /// The last second that was spelt out, and how.
    second: (u64, String),
}

impl Arrival {
    pub fn of(request: &Request, context: &Context) -> Self {
        Self {
            time: context.arrival,
            client: context.client.ip().to_canonical(),
            target: request.uri().clone(),
            transaction: context.transaction.clone(),
            agent: request.headers().get(USER_AGENT).cloned(),
        }
    }
}

impl Lines {
    pub fn push(&mut self, entry: &Entry<'_>, format: LogFormat) {
        match format {
            LogFormat::Text => self.push_as::<false>(entry),
            LogFormat::Json => self.push_as::<true>(entry),
        }
    }

    /// Both formats have the same fields in the same order, and differ in what stands between them.
    fn push_as<const IS_JSON: bool>(&mut self, entry: &Entry<'_>) {
        let Entry { arrival, .. } = entry;
        let either = |text: &'static str, json: &'static str| if IS_JSON { json } else { text };
        let agent = arrival.agent.as_ref().map_or(&[][..], HeaderValue::as_bytes);

        self.raw(either("", r#"{"time":""#)).time(arrival.time);
        self.raw(either(" ", r#"","client":""#)).address(arrival.client);
        self.raw(either(" ", r#"","user":"#));
        match entry.user {
            Some(user) if IS_JSON => drop(serde_json::to_writer(&mut self.bytes, user)),
            Some(user) => self.word(user.as_bytes()),
            None => drop(self.raw(either("-", "null"))),
        }
        self.raw(either(" ", r#","api":""#)).raw(entry.api);
        self.raw(either(" ", r#"","method":""#)).word(entry.method.as_bytes());
        self.raw(either(" ", r#"","target":""#)).target(&arrival.target);
        self.raw(either(" ", r#"","status":"#)).raw(entry.status.as_str());
        self.raw(either(" ", r#","received_bytes":"#)).number(entry.received_bytes);
        self.raw(either(" ", r#","sent_bytes":"#)).number(entry.sent_bytes);
        self.raw(either(" ", r#","seconds":"#)).number(entry.duration.as_secs()).fraction(entry.duration);
        self.raw(either(" ", r#","transaction":""#)).word(arrival.transaction.header_value().as_bytes());
        self.raw(either(" \"", r#"","agent":""#)).escaped(&agent[..agent.len().min(AGENT_BYTES_MAX)], b' ');
        self.raw(either("\"\n", "\"}\n"));
    }

    /// Inlined, a constant text is copied without a call.
    #[inline(always)]
    fn raw(&mut self, text: &str) -> &mut Self {
        self.bytes.extend_from_slice(text.as_bytes());
        self
    }

    fn number(&mut self, number: u64) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    /// A point and six digits.
    fn fraction(&mut self, time: Duration) -> &mut Self {
        self.raw(".").raw(&itoa::Buffer::new().format(1_000_000 + time.subsec_micros())[1..])
    }

    fn time(&mut self, time: Duration) {
        if self.second.0 != time.as_secs() {
            self.second = (time.as_secs(), humantime::format_rfc3339_seconds(UNIX_EPOCH + time).to_string());
        }
        self.bytes.extend_from_slice(self.second.1.trim_end_matches('Z').as_bytes());
        self.fraction(time).raw("Z");
    }

    fn address(&mut self, address: IpAddr) {
        let IpAddr::V4(address) = address else { return drop(write!(self.bytes, "{address}")) };
        for octet in address.octets() {
            self.number(octet.into()).raw(".");
        }
        self.bytes.pop();
    }

    fn target(&mut self, target: &Uri) {
        self.word(Some(target.path()).filter(|path| !path.is_empty()).unwrap_or("-").as_bytes());
        let parameters = target.query().into_iter().flat_map(|query| query.split(['&', ';']));
        for (index, parameter) in parameters.enumerate() {
            self.raw(if index == 0 { "?" } else { "&" });
            match parameter.split_once('=') {
                Some((name, value)) if !value.is_empty() && !HARMLESS_PARAMETERS.contains(&name) => {
                    self.word(name.as_bytes());
                    self.raw("=...");
                }
                _ => self.word(parameter.as_bytes()),
            }
        }
    }

    fn word(&mut self, bytes: &[u8]) {
        self.escaped(bytes, b'!');
    }

    /// Percent-encodes whatever could end a field or a line in either format, or drive a terminal.
    fn escaped(&mut self, bytes: &[u8], lowest: u8) {
        let is_plain = |byte: u8| (lowest..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
        // Without an early exit the check is vectorised.
        if bytes.iter().fold(true, |all, &byte| all & is_plain(byte)) {
            return self.bytes.extend_from_slice(bytes);
        }
        for &byte in bytes {
            if is_plain(byte) {
                self.bytes.push(byte);
            } else {
                self.raw(percent_encoding::percent_encode_byte(byte));
            }
        }
    }
}
