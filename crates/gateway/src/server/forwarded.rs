//! What a trusted reverse proxy says of the request that it passes on.

use std::net::{IpAddr, SocketAddr};

use http::header::{FORWARDED, HOST};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue};
use ipnet::IpNet;
use serde::Deserialize;

use crate::Context;

/// An address, or a network such as `10.0.0.0/8`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Network(IpNet);

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        network.map(Self).map_err(|_| format!("{text:?} is no address or network, such as 10.0.0.0/8"))
    }
}

pub(super) fn is_trusted(proxies: &[Network], address: IpAddr) -> bool {
    proxies.iter().any(|network| network.0.contains(&address.to_canonical()))
}

/// One proxy's account of its own client.
#[derive(Default)]
struct Hop<'a> {
    client: Option<IpAddr>,
    scheme: Option<&'a str>,
    host: Option<&'a str>,
}

/// Gives a request from a trusted proxy the client, the scheme and the host that it first had.
pub(super) fn restore(proxies: &[Network], headers: &mut HeaderMap, context: &mut Context) {
    let last = |name| from_last(headers, name).next();
    let (hop, port) = if headers.contains_key(FORWARDED) && !headers.contains_key("x-forwarded-for") {
        (outermost(proxies, from_last(headers, "forwarded").map(parse_element)), None)
    } else {
        let clients = from_last(headers, "x-forwarded-for").map(parse_client);
        let client = outermost(proxies, clients.map(|client| Hop { client, ..Hop::default() })).client;
        let hop = Hop { client, scheme: last("x-forwarded-proto"), host: last("x-forwarded-host") };
        (hop, last("x-forwarded-port").and_then(|port| port.parse::<u16>().ok()))
    };
    if let Some(client) = hop.client {
        context.client = SocketAddr::new(client, 0);
    }
    if let Some(scheme) = hop.scheme {
        context.secure = scheme.eq_ignore_ascii_case("https");
    }
    let port = port.filter(|&port| port != if context.secure { 443 } else { 80 });
    let host = hop.host.or_else(|| port.and(last("host"))).filter(|host| !host.contains('@'));
    let host =
        host.and_then(|host| host.parse::<Authority>().ok()).map(|host| match (host.port_u16(), port) {
            (None, Some(port)) => format!("{host}:{port}"),
            _ => host.to_string(),
        });
    if let Some(host) = host.and_then(|host| HeaderValue::try_from(host).ok()) {
        headers.insert(HOST, host);
    }
}

/// Proxies append, so a list is read from its end. What the client itself wrote there needn't be text.
fn from_last<'a>(headers: &'a HeaderMap, name: &'static str) -> impl Iterator<Item = &'a str> {
    let items =
        headers.get_all(name).into_iter().rev().flat_map(|line| line.as_bytes().rsplit(|&it| it == b','));
    items.map(|item| str::from_utf8(item).unwrap_or_default().trim())
}

/// Stops at the first client that is no trusted proxy: it may have made up everything before it.
fn outermost<'a>(proxies: &[Network], hops: impl Iterator<Item = Hop<'a>>) -> Hop<'a> {
    let mut found = Hop::default();
    for Hop { client, scheme, host } in hops {
        found = Hop {
            client: client.or(found.client),
            scheme: scheme.or(found.scheme),
            host: host.or(found.host),
        };
        if !client.is_some_and(|client| is_trusted(proxies, client)) {
            break;
        }
    }
    found
}

/// One element of RFC 7239's `Forwarded`.
fn parse_element(element: &str) -> Hop<'_> {
    let value = |wanted| {
        let mut pairs = element.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim_matches('"'))
    };
    Hop { client: value("for").and_then(parse_client), scheme: value("proto"), host: value("host") }
}

fn parse_client(text: &str) -> Option<IpAddr> {
    let with_port = text.parse::<SocketAddr>().map(|address| address.ip());
    with_port.or_else(|_| text.trim_matches(['[', ']']).parse()).ok()
}

#[cfg(test)]
mod tests {
    use http::{HeaderMap, HeaderName, HeaderValue};

    use super::{Context, Network, restore};

    #[test]
    fn the_client_is_the_nearest_hop_that_is_no_trusted_proxy() {
        let proxies = [Network::try_from("10.0.0.0/8".to_owned()).unwrap()];
        for (lines, expected) in [
            ("", "10.0.0.1 false inner"),
            ("x-forwarded-for: 192.0.2.9, 192.0.2.1, 10.0.0.2", "192.0.2.1 false inner"),
            ("x-forwarded-for: 192.0.2.9\nx-forwarded-for: [2001:db8::1]:4711", "2001:db8::1 false inner"),
            ("x-forwarded-for: é, 192.0.2.1:80", "192.0.2.1 false inner"),
            ("x-forwarded-for: 192.0.2.9, unknown", "10.0.0.1 false inner"),
            ("x-forwarded-for: 192.0.2.1\nforwarded: for=192.0.2.9;proto=https", "192.0.2.1 false inner"),
            (
                "x-forwarded-proto: HTTPS\nx-forwarded-host: outer\nx-forwarded-port: 443",
                "10.0.0.1 true outer",
            ),
            ("x-forwarded-port: 8443", "10.0.0.1 false inner:8443"),
            ("x-forwarded-host: a/b", "10.0.0.1 false inner"),
            (
                "forwarded: for=192.0.2.9;host=forged, For=\"[2001:db8::1]\";proto=https;host=outer, for=10.0.0.2",
                "2001:db8::1 true outer",
            ),
        ] {
            let mut headers = HeaderMap::new();
            for (name, value) in lines.lines().chain(["host: inner"]).filter_map(|line| line.split_once(": "))
            {
                headers.append(
                    name.parse::<HeaderName>().unwrap(),
                    HeaderValue::from_bytes(value.as_bytes()).unwrap(),
                );
            }
            let address = ([10, 0, 0, 1], 1).into();
            let mut context = Context::new(address, address, false, &headers);
            restore(&proxies, &mut headers, &mut context);
            let host = headers["host"].to_str().unwrap();
            assert_eq!(format!("{} {} {host}", context.client.ip(), context.secure), expected, "{lines}");
        }
    }
}
