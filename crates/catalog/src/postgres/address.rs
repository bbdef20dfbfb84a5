//! Reads a postgres:// URL. No message quotes it, since it may hold a password.

use std::error::Error as _;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::password_file::PasswordFile;
use super::tls::{Modes, Tls, TlsOptions};
use crate::{Error, Result};

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a connection outlasts a peer that has vanished.
const SILENCE_MAX: Duration = Duration::from_secs(10);

/// Options of libpq that have no bearing on Apus's connections.
const IGNORED: [&str; 5] =
    ["client_encoding", "fallback_application_name", "gsslib", "krbsrvname", "sslcompression"];

/// One of the URL's hosts.
#[derive(Clone)]
pub struct Address {
    pub name: String,
    pub config: Config,
    pub tls: Tls,
    /// What to try if the server won't have the mode of `config`.
    pub second_mode: Option<SslMode>,
    /// It is read for each new connection, so that a password can be changed while a process runs.
    pub password_file: Option<PasswordFile>,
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
    let (mut tls, mut password_file) = (TlsOptions::default(), None);
    // The URL's own come later, and so beat these.
    let (idle, interval) = (SILENCE_MAX.as_secs() / 2, SILENCE_MAX.as_secs() / 5);
    let mut others = vec![format!("keepalives_idle={idle}&keepalives_interval={interval}")];
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let option = match name {
            "sslmode" => &mut tls.mode,
            "sslrootcert" => &mut tls.roots,
            "sslcert" => &mut tls.certificate,
            "sslkey" => &mut tls.key,
            "passfile" => &mut password_file,
            _ => {
                others.extend(for_driver(name, value)?);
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
    let (modes, tls) = Tls::new(tls)?;
    let password_file = password_file.as_deref().filter(|_| whole.get_password().is_none());
    let address = |index| address(&whole, index, (modes, tls.clone()), password_file);
    Ok((0..whole.get_hosts().len()).map(address).collect())
}

/// One of libpq's options as the driver spells it, unless it changes nothing.
fn for_driver(name: &str, value: &str) -> Result<Option<String>> {
    match (name, value) {
        ("target_session_attrs", "any" | "primary" | "read-write") | ("gssencmode", "disable" | "prefer") => {
            Ok(None)
        }
        ("target_session_attrs", _) => Err(invalid(
            "Apus uses only the primary, so target_session_attrs must be primary, or be left out",
        )),
        ("gssencmode", _) => Err(invalid("Apus has no GSSAPI, so gssencmode must be disable or prefer")),
        ("keepalives_count", "0") => Ok(None),
        ("keepalives_count", _) => Ok(Some(format!("keepalives_retries={value}"))),
        _ => Ok((!IGNORED.contains(&name)).then(|| format!("{name}={value}"))),
    }
}

/// Each host gets a `Config` of its own, so that one which hangs doesn't delay trying the others.
fn address(whole: &Config, index: usize, (modes, tls): (Modes, Tls), password_file: Option<&str>) -> Address {
    let port = whole.get_ports().get(index).or(whole.get_ports().first()).copied().unwrap_or(DEFAULT_PORT);
    let mut config = Config::new();
    let (name, host, second_mode) = match &whole.get_hosts()[index] {
        Host::Tcp(host) => {
            config.host(host).ssl_mode(modes.first);
            (format!("{host}:{port}"), host.as_str(), modes.second)
        }
        Host::Unix(folder) => {
            config.host_path(folder).ssl_mode(SslMode::Disable);
            (folder.display().to_string(), "localhost", None)
        }
    };
    let user = whole.get_user().unwrap_or_default();
    let connection = [host, &port.to_string(), whole.get_dbname().unwrap_or(user), user].map(str::to_owned);
    let password_file = password_file.map(|path| PasswordFile { path: path.into(), connection });
    whole.get_keepalives_interval().map(|interval| config.keepalives_interval(interval));
    whole.get_keepalives_retries().map(|retries| config.keepalives_retries(retries));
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
        .keepalives_idle(whole.get_keepalives_idle());
    Address { name, config, tls, second_mode, password_file }
}

pub fn invalid(cause: &str) -> Error {
    Error::Unusable(format!("its PostgreSQL URL is wrong: {cause}"))
}
