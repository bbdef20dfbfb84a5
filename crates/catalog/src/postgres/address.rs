//! Reads a postgres:// URL. No message quotes it, since it may hold a password.

use std::error::Error as _;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::{Tls, TlsOptions};
use crate::{Error, Result};

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a connection outlasts a peer that has vanished.
const SILENCE_MAX: Duration = Duration::from_secs(10);

/// One of the URL's hosts.
#[derive(Clone)]
pub struct Address {
    pub name: String,
    pub config: Config,
    pub tls: Tls,
}

pub fn parse(url: &str) -> Result<Vec<Address>> {
    let url = url.trim();
    let Some(("postgres" | "postgresql", rest)) = url.split_once("://") else {
        return Err(invalid("it must start with postgres://"));
    };
    // Otherwise part of a password would be taken for a host, and be sent and shown as one.
    if rest.rsplit_once('@').is_some_and(|(credentials, _)| credentials.contains(['@', '/', '?'])) {
        return Err(invalid("within a user, password or option, write @ as %40, / as %2F and ? as %3F"));
    }
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut tls, mut others) = (TlsOptions::default(), Vec::new());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let option = match name {
            "sslmode" => &mut tls.mode,
            "sslrootcert" => &mut tls.roots,
            "sslcert" => &mut tls.certificate,
            "sslkey" => &mut tls.key,
            _ => {
                others.push(parameter);
                continue;
            }
        };
        *option = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
    }
    let whole: Config =
        format!("{base}?{}", others.join("&")).parse().map_err(|error: tokio_postgres::Error| {
            invalid(&error.source().map_or_else(|| error.to_string(), ToString::to_string))
        })?;
    if whole.get_hosts().is_empty() {
        return Err(invalid("it names no host"));
    }
    let (mode, tls) = Tls::new(tls)?;
    Ok((0..whole.get_hosts().len()).map(|index| address(&whole, index, mode, tls.clone())).collect())
}

/// Each host gets a `Config` of its own, so that one which hangs doesn't delay trying the others.
fn address(whole: &Config, index: usize, mode: SslMode, tls: Tls) -> Address {
    let port = whole.get_ports().get(index).or(whole.get_ports().first()).copied().unwrap_or(DEFAULT_PORT);
    let mut config = Config::new();
    let name = match &whole.get_hosts()[index] {
        Host::Tcp(host) => {
            config.host(host).ssl_mode(mode);
            format!("{host}:{port}")
        }
        Host::Unix(folder) => {
            config.host_path(folder).ssl_mode(SslMode::Disable);
            folder.display().to_string()
        }
    };
    whole.get_hostaddrs().get(index).map(|&address| config.hostaddr(address));
    whole.get_user().map(|user| config.user(user));
    whole.get_password().map(|password| config.password(password));
    whole.get_dbname().map(|database| config.dbname(database));
    whole.get_options().map(|options| config.options(options));
    config
        .port(port)
        .application_name(whole.get_application_name().unwrap_or("apus"))
        .channel_binding(whole.get_channel_binding())
        .ssl_negotiation(whole.get_ssl_negotiation())
        .connect_timeout(whole.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT))
        .tcp_user_timeout(whole.get_tcp_user_timeout().copied().unwrap_or(SILENCE_MAX))
        .keepalives_idle(SILENCE_MAX / 2)
        .keepalives_interval(SILENCE_MAX / 5);
    Address { name, config, tls }
}

pub fn invalid(cause: &str) -> Error {
    Error::Unusable(format!("its PostgreSQL URL is wrong: {cause}"))
}
