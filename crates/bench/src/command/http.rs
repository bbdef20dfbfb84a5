//! `apus bench http`, with ab's flags.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use apus_client::{Site, Url, header_value};
use http::{HeaderName, Method};

use super::block_on;
use super::connect::ClientFlags;
use super::output::Output;
use crate::client::Body;
use crate::engine::{Outcome, Plan, User};
use crate::results::Run;
use crate::source::read_bytes;
use crate::values;
use crate::workload::Pace;

const MAX_BODY_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Arguments {
    url: Url,
    /// Requests at a time
    #[arg(short, long, value_name = "COUNT", default_value = "1", value_parser = values::users)]
    concurrency: usize,
    /// Requests in all [default: 1, or no limit with -t]
    #[arg(short = 'n', long, value_name = "COUNT", value_parser = values::positive_count)]
    requests: Option<u64>,
    /// Stop after this long
    #[arg(short, long, value_name = "SECONDS", value_parser = values::positive_time)]
    time_limit: Option<Duration>,
    /// Use each connection again, in place of a new one for each request
    #[arg(short, long)]
    keep_alive: bool,
    /// A header, such as 'X-Auth-Token: ...'; may be repeated
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// [default: GET, or PUT with -u]
    #[arg(short, long)]
    method: Option<Method>,
    /// Send this file as the body
    #[arg(short = 'u', long, value_name = "FILE")]
    body: Option<PathBuf>,
    #[command(flatten)]
    client: ClientFlags,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    output: Output,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let body = self.body.as_deref().map(|path| read_bytes(path, MAX_BODY_BYTES)).transpose()?;
        let method = self.method.clone().unwrap_or(if body.is_some() { Method::PUT } else { Method::GET });
        let mut headers = self.header.iter().map(|line| split_header(line)).collect::<Result<Vec<_>>>()?;
        let host = headers.extract_if(.., |(name, _)| name.eq_ignore_ascii_case("host")).last();
        if body.is_some() || method == Method::PUT || method == Method::POST {
            headers.push(("Content-Length", body.as_ref().map_or(0, Vec::len).to_string()));
        }
        if !self.keep_alive {
            headers.push(("Connection", "close".into()));
        }
        let body = Body::Plain(body.as_deref().unwrap_or_default());
        let site = block_on(Site::resolve(&self.url, &self.client.trust))?;
        let engine = self.client.engine(vec![site], None);

        let request = async |User { client, .. }: &mut User, _| {
            let host = host.as_ref().map(|(_, host)| host.as_str());
            client.begin_for_host(method.as_str(), &[self.url.target().as_bytes()], host);
            headers.iter().for_each(|(name, value)| client.header(name, value));
            let result = client.send(body, |_| ()).await;
            if !self.keep_alive {
                client.disconnect();
            }
            Outcome { row: 0, result: result.map(|()| body.length() + client.response.body_bytes) }
        };
        self.output.collect(|runs| {
            let plan = Plan {
                rows: vec![(method.as_str(), "any".into())],
                count: self.requests.or(self.time_limit.is_none().then_some(1)),
                duration: self.time_limit,
                ..self.pace.begin("run", self.concurrency)
            };
            // The query is left out, since it may hold a signature.
            let connections = if self.keep_alive { "keep-alive" } else { "a connection each" };
            let workload =
                format!("{method} /{}, {connections}", self.url.base_path().trim_start_matches('/'));
            runs.push(Run { workload, ..engine.run(&plan, request)? });
            Ok(())
        })
    }
}

fn split_header(line: &str) -> Result<(&str, String)> {
    let (name, value) = line.split_once(':').context("a header must be written 'Name: value'")?;
    let name = name.trim();
    let parsed: HeaderName = name.parse().with_context(|| format!("{name:?} can't be a header's name"))?;
    let is_framing = matches!(parsed.as_str(), "content-length" | "transfer-encoding");
    ensure!(!is_framing, "{name} follows from the body; name a file with -u");
    Ok((name, header_value(name, value.trim())?.to_owned()))
}
