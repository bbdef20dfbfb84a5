//! `X-Apus-Call`: what is known of a request beyond its bytes, as JSON in base64, in both directions.

use std::net::SocketAddr;

use anyhow::{Context as _, Result, ensure};
use apus_auth::Identity;
use apus_gateway::Context;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

pub const HEADER: HeaderName = HeaderName::from_static("x-apus-call");
const VERSION: u32 = 1;

/// A filter's request of its own, which stems from no client's, has only a version and a caller.
#[derive(Deserialize, Serialize)]
pub struct Call {
    version: u32,
    pub client: Option<SocketAddr>,
    pub server: Option<SocketAddr>,
    #[serde(default)]
    pub secure: bool,
    pub transaction: Option<String>,
    pub caller: Caller,
    /// Asks whether the caller may make the request, in place of making it.
    pub authorize: Option<Question>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Caller {
    Anonymous,
    Rejected,
    Known(Identity),
    /// Whoever the request's own headers say.
    ByToken,
}

#[derive(Deserialize, Serialize)]
pub struct Question {
    pub acl: Option<String>,
}

impl Call {
    pub fn header_for(context: &Context) -> Result<HeaderValue> {
        let call = Self {
            version: VERSION,
            client: Some(context.client),
            server: Some(context.server),
            secure: context.secure,
            transaction: Some(context.transaction.to_string()),
            caller: match &context.caller {
                apus_gateway::Caller::Anonymous => Caller::Anonymous,
                apus_gateway::Caller::Rejected => Caller::Rejected,
                apus_gateway::Caller::Known(identity) => Caller::Known(Identity::clone(identity)),
            },
            authorize: None,
        };
        Ok(STANDARD.encode(serde_json::to_vec(&call)?).try_into()?)
    }

    pub fn take_from(headers: &mut HeaderMap) -> Result<Self> {
        let json = STANDARD.decode(headers.remove(HEADER).context("it has no X-Apus-Call")?)?;
        let json: serde_json::Value = serde_json::from_slice(&json)?;
        ensure!(json["version"] == VERSION, "the host speaks version {}, not {VERSION}", json["version"]);
        Ok(serde_json::from_value(json)?)
    }
}
