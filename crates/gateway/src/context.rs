use std::fmt;
use std::net::SocketAddr;

use std::time::{Duration, SystemTime};

use apus_auth::Identity;
use apus_service::{Caller, Origin, Protocol};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};

const TRANS_ID: HeaderName = HeaderName::from_static("x-trans-id");
const REQUEST_ID: HeaderName = HeaderName::from_static("x-openstack-request-id");
const S3_REQUEST_ID: HeaderName = HeaderName::from_static("x-amz-request-id");
const TRANS_ID_EXTRA: HeaderName = HeaderName::from_static("x-trans-id-extra");
const MAX_EXTRA_BYTES: usize = 32;

/// What is known of a request beyond its own bytes. Middleware finds it in the request's extensions.
#[derive(Clone, Debug)]
pub struct Context {
    pub client: SocketAddr,
    /// The address that the server listens on.
    pub server: SocketAddr,
    /// Whether the client is using TLS.
    pub secure: bool,
    /// When the request arrived, since the Unix epoch.
    pub arrival: Duration,
    pub transaction: TransactionId,
    pub caller: Caller,
}

/// In a request's extensions, it says that the console has sent it to S3's API, in path style, for a caller whose
/// token was checked.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Relayed(pub Caller);

impl Context {
    /// The context of an anonymous request that arrives now.
    pub fn new(client: SocketAddr, server: SocketAddr, secure: bool, headers: &HeaderMap) -> Self {
        let arrival = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let extra = headers.get(&TRANS_ID_EXTRA).map_or(&[][..], HeaderValue::as_bytes);
        let transaction = TransactionId::new(arrival.as_secs(), extra);
        Self { client, server, secure, arrival, transaction, caller: Caller::Anonymous }
    }

    #[doc(hidden)]
    pub fn origin<'a>(&'a self, protocol: Protocol, referrer: Option<&'a str>) -> Origin<'a> {
        Origin {
            protocol,
            referrer,
            client: Some(self.client.ip()),
            is_secure: self.secure,
            arrival_seconds: self.arrival.as_secs(),
            request: Some(&self.transaction),
        }
    }

    pub fn identity(&self) -> Option<&Identity> {
        match &self.caller {
            Caller::Known(identity) => Some(identity),
            Caller::Anonymous | Caller::Rejected => None,
        }
    }
}

/// Names one request in its answer and in logs: `tx`, 21 random hex digits, `-`, and the time in 10.
#[derive(Clone, Debug)]
pub struct TransactionId(HeaderValue);

impl TransactionId {
    fn new(seconds: u64, extra: &[u8]) -> Self {
        let digits = |value: u128, count: u32| {
            (0..count).rev().map(move |place| b"0123456789abcdef"[(value >> (4 * place)) as usize & 15])
        };
        let mut text = Vec::with_capacity(34);
        text.extend(b"tx");
        text.extend(digits(fastrand::u128(..), 21));
        text.push(b'-');
        text.extend(digits(seconds.into(), 10));
        if !extra.is_empty() {
            text.push(b'-');
            // The id goes into logs, so the client's part keeps only harmless characters.
            for &byte in extra.iter().take(MAX_EXTRA_BYTES) {
                if byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte) {
                    text.push(byte);
                } else {
                    text.extend(format!("%{byte:02X}").bytes());
                }
            }
        }
        Self(HeaderValue::from_maybe_shared(Bytes::from(text)).expect("the id is printable ASCII"))
    }

    pub fn header_value(&self) -> &HeaderValue {
        &self.0
    }

    /// An answer of S3's has the id under that API's names already.
    pub(crate) fn stamp(self, headers: &mut HeaderMap) {
        if headers.contains_key(S3_REQUEST_ID) {
            return;
        }
        headers.insert(TRANS_ID, self.0.clone());
        headers.insert(REQUEST_ID, self.0);
    }
}

/// For a request that goes on with an earlier one's work.
impl From<HeaderValue> for TransactionId {
    fn from(id: HeaderValue) -> Self {
        Self(id)
    }
}

impl fmt::Display for TransactionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.to_str().unwrap_or_default())
    }
}
