//! A blocking HTTP client that sends paths and headers exactly as given, on a new connection each time.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;

use super::{Connection, Node, Response};

#[derive(Clone)]
pub struct Client {
    address: SocketAddr,
    /// What every path is appended to, such as `/v1/AUTH_test`.
    pub root: String,
    pub token: Option<String>,
}

impl Client {
    pub fn anonymous(address: SocketAddr) -> Client {
        Client { address, root: String::new(), token: None }
    }

    pub fn ask_for_token(&self, user: &str, key: &str) -> Request {
        Client::anonymous(self.address)
            .get("/auth/v1.0")
            .header("X-Auth-User", user)
            .header("X-Auth-Key", key)
    }

    #[track_caller]
    pub fn sign_in(&self, user: &str, key: &str) -> Client {
        let response = self.ask_for_token(user, key).expect(200);
        let url = response.header("X-Storage-Url");
        let root = url[url.find("/v1/").unwrap()..].to_owned();
        Client { address: self.address, root, token: Some(response.header("X-Auth-Token").to_owned()) }
    }

    /// The same token, sent to another node or to one that has restarted.
    pub fn at(&self, node: &Node) -> Client {
        Client { address: node.address(), ..self.clone() }
    }

    pub fn request(&self, method: &str, path: impl Display) -> Request {
        let request = Request {
            address: self.address,
            method: method.to_owned(),
            target: format!("{}{path}", self.root),
            headers: Vec::new(),
            body: Vec::new(),
        };
        match &self.token {
            Some(token) => request.header("X-Auth-Token", token),
            None => request,
        }
    }

    pub fn get(&self, path: impl Display) -> Request {
        self.request("GET", path)
    }

    pub fn head(&self, path: impl Display) -> Request {
        self.request("HEAD", path)
    }

    pub fn put(&self, path: impl Display) -> Request {
        self.request("PUT", path).body([])
    }

    pub fn post(&self, path: impl Display) -> Request {
        self.request("POST", path).body([])
    }

    pub fn delete(&self, path: impl Display) -> Request {
        self.request("DELETE", path)
    }
}

#[must_use]
pub struct Request {
    address: SocketAddr,
    method: String,
    target: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Request {
    /// Sets a header, in place of any other of its name.
    pub fn header(mut self, name: &str, value: impl Display) -> Request {
        self = self.without(name);
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn without(mut self, header: &str) -> Request {
        self.headers.retain(|it| !it.0.eq_ignore_ascii_case(header));
        self
    }

    pub fn body(self, body: impl AsRef<[u8]>) -> Request {
        let body = body.as_ref();
        Request { body: body.to_vec(), ..self.header("Content-Length", body.len()) }
    }

    /// Sends the request line and the headers, and leaves the body and the response to the caller.
    pub fn begin(&self) -> io::Result<Connection> {
        let mut head = format!("{} {} HTTP/1.1\r\n", self.method, self.target);
        if !self.headers.iter().any(|it| it.0.eq_ignore_ascii_case("Host")) {
            head += &format!("Host: {}\r\n", self.address);
        }
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        let mut connection = Connection::open(self.address)?;
        connection.write(head + "\r\n")?;
        Ok(connection)
    }

    pub fn try_send(&self) -> io::Result<Response> {
        let mut connection = self.begin()?;
        // A server may answer, and close, before it has read the whole body.
        let _ = connection.write(&self.body);
        if self.method == "HEAD" { connection.head() } else { connection.response() }
    }

    #[track_caller]
    pub fn send(&self) -> Response {
        match self.try_send() {
            Ok(response) => response,
            Err(error) => panic!("{} {}: {error}", self.method, self.target),
        }
    }

    /// Sends the request, and insists on a status.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Response {
        let response = self.send();
        assert_eq!(
            response.status, status,
            "{} {} {:?}: {response:?}",
            self.method, self.target, self.headers
        );
        response
    }
}
