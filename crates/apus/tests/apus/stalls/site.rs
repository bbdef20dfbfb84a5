//! A node that is reached over HTTP or HTTPS alike.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use apus_client::Trust;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use socket2::{Domain, Socket, Type};

use crate::harness::{Launch, Node, PATIENCE};
use crate::tls::over_https;

pub trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Site {
    pub node: Node,
    /// `X-Auth-Token` and its value, as a line of a head.
    pub token: String,
    tls: Option<Arc<ClientConfig>>,
}

impl Site {
    /// The data is put there by `fill`, over plain HTTP.
    pub fn start(launch: Launch, is_secure: bool, fill: impl FnOnce(&Node)) -> Site {
        let launch = launch.env("APUS_HTTP_CLIENT_TIMEOUT", "1h");
        let mut site = Site::plain(launch.start());
        fill(&site.node);
        if !is_secure {
            return site;
        }
        site.node.stop();
        let tls = Trust { insecure: true, ..Trust::default() }.client_config().unwrap();
        Site { node: over_https(launch).start(), token: site.token, tls: Some(tls) }
    }

    pub fn plain(node: Node) -> Site {
        Site { token: format!("X-Auth-Token: {}\r\n", node.client().token.unwrap()), node, tls: None }
    }

    /// A connection with no TLS on it yet. `receive_bytes` sets its buffer in the kernel.
    pub fn tcp(&self, receive_bytes: Option<usize>) -> TcpStream {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        receive_bytes.inspect(|&bytes| socket.set_recv_buffer_size(bytes).unwrap());
        socket.set_tcp_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        socket.connect(&self.node.address().into()).unwrap();
        socket.into()
    }

    /// With TLS on it, if the site has that. The handshake comes with the first write.
    pub fn over(&self, tcp: TcpStream) -> Box<dyn Stream> {
        let Some(config) = &self.tls else { return Box::new(tcp) };
        let session = ClientConnection::new(config.clone(), self.node.address().ip().into()).unwrap();
        Box::new(StreamOwned::new(session, tcp))
    }

    /// The head of a signed-in request for `path` within the account. Each of `headers` ends in CRLF.
    pub fn head(&self, method: &str, path: &str, headers: &str) -> Vec<u8> {
        format!("{method} /v1/AUTH_test{path} HTTP/1.1\r\nHost: apus\r\n{}{headers}\r\n", self.token).into()
    }

    #[track_caller]
    pub fn send(&self, request: &[u8]) -> Box<dyn Stream> {
        let mut stream = self.over(self.tcp(None));
        send(&mut stream, request).unwrap();
        stream
    }

    /// Insists that a new client can check the node's health, write and read.
    #[track_caller]
    pub fn serves_others(&self) {
        let body = crate::harness::noise(7, 300_000);
        let put = self.head("PUT", "/c/other", &format!("Content-Length: {}\r\n", body.len()));
        assert_eq!(status(&mut self.send(b"GET /healthcheck HTTP/1.1\r\n\r\n")), 200);
        assert_eq!(status(&mut self.send(&[&put[..], &body].concat())), 201);
        let mut download = self.send(&self.head("GET", "/c/other", ""));
        assert_eq!(status(&mut download), 200);
        let mut received = vec![0; body.len()];
        download.read_exact(&mut received).unwrap();
        assert!(received == body);
    }
}

pub fn send(stream: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).and_then(|()| stream.flush())
}

/// Reads an answer's head, and no further.
#[track_caller]
pub fn status(stream: &mut impl Read) -> u16 {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") {
        stream.read_exact(&mut byte).expect("an answer comes");
        head.extend(byte);
    }
    assert!(head.starts_with(b"HTTP/1.1 "), "{}", head.escape_ascii());
    str::from_utf8(&head[9..12]).unwrap().parse().unwrap()
}
