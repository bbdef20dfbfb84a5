//! A raw socket, for tests that choose every byte and the moment it is sent.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};

use super::PATIENCE;

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn open(address: SocketAddr) -> io::Result<Connection> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Connection(BufReader::new(stream)))
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())
    }

    /// Stops sending, and returns all that the server says before it closes the connection too.
    pub fn hang_up(mut self) -> String {
        let mut said = Vec::new();
        // A reset closes the connection as well as anything does.
        let _ = self.0.get_ref().shutdown(Shutdown::Write).and_then(|()| self.0.read_to_end(&mut said));
        String::from_utf8_lossy(&said).into_owned()
    }

    /// The next response, up to its body.
    pub fn head(&mut self) -> io::Result<Response> {
        let status = self.line()?.split(' ').nth(1).and_then(|it| it.parse().ok());
        let status = status.ok_or_else(|| io::Error::other("not a status line"))?;
        let mut headers = Vec::new();
        while let Some((name, value)) = self.line()?.split_once(':') {
            headers.push((name.to_owned(), value.trim().to_owned()));
        }
        Ok(Response { status, headers, body: Vec::new() })
    }

    /// The next response, whole. A body that is cut short is an error.
    pub fn response(&mut self) -> io::Result<Response> {
        let mut response = self.head()?;
        if matches!(response.status, 100..200 | 204 | 304) {
            return Ok(response);
        }
        if response.find_header("Transfer-Encoding").is_some() {
            while let length @ 1.. = usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)? {
                response.body.extend(self.read(length)?);
                self.line()?;
            }
            self.line()?;
        } else if let Some(length) = response.find_header("Content-Length") {
            response.body = self.read(length.parse().map_err(io::Error::other)?)?;
        } else {
            self.0.read_to_end(&mut response.body)?;
        }
        Ok(response)
    }

    /// All that the server says before it closes the connection.
    pub fn rest(mut self) -> io::Result<Vec<u8>> {
        let mut said = Vec::new();
        self.0.read_to_end(&mut said).map(|_| said)
    }

    pub fn read(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        line.strip_suffix("\r\n").map(str::to_owned).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}

pub struct Response {
    pub status: u16,
    /// As sent, in their order and letter case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn find_header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1.as_str())
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.find_header(name).unwrap_or_else(|| panic!("no {name} in {self:?}"))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn lines(&self) -> Vec<String> {
        self.text().lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(300)]);
        write!(f, "{} {:?} {start:?}", self.status, self.headers)
    }
}
