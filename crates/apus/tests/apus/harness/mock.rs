//! An HTTP server that answers as a test tells it to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

pub struct Request {
    /// The request line and the headers.
    pub head: String,
    pub body: Vec<u8>,
    /// How many came before it.
    pub number: usize,
    /// The mock's own.
    pub url: String,
}

pub struct Mock {
    pub url: String,
    connections: Arc<AtomicUsize>,
}

pub fn answer(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

impl Mock {
    pub fn start(respond: impl Fn(Request) -> String + Send + Sync + 'static) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            Mock { url: format!("http://{}", listener.local_addr().unwrap()), connections: Arc::default() };
        let connections = mock.connections.clone();
        let shared = Arc::new((respond, AtomicUsize::new(0), mock.url.clone()));
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                connections.fetch_add(1, SeqCst);
                let shared = shared.clone();
                thread::spawn(move || {
                    let (respond, requests, url) = &*shared;
                    let mut reader = BufReader::new(&socket);
                    while let Some((head, body)) = read_request(&mut reader) {
                        let request =
                            Request { head, body, number: requests.fetch_add(1, SeqCst), url: url.clone() };
                        let _ = (&socket).write_all(respond(request).as_bytes());
                    }
                });
            }
        });
        mock
    }

    pub fn connections(&self) -> usize {
        self.connections.load(SeqCst)
    }
}

fn read_request(reader: &mut BufReader<&TcpStream>) -> Option<(String, Vec<u8>)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|length| *length > 0)?;
    }
    let lowered = head.to_lowercase();
    let length = lowered.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some((head, body))
}
