use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use apus_auth::Identity;
use apus_gateway::{
    Api, Body, Caller, Context, Middleware, Pipeline, Plain, Request, Response, Server, Settings,
};
use bytes::Bytes;
use futures_util::stream;
use http::StatusCode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// Answers with the request's body and its `x-` headers. The caller is whoever `x-user` names.
struct Echo;

impl Api for Echo {
    async fn authenticate(&self, request: &mut Request, _: &Context) -> Result<Caller, Box<Response>> {
        Ok(request.headers().get("x-user").map_or(Caller::Anonymous, |name| {
            Caller::Known(Arc::new(Identity { name: name.to_str().unwrap().into(), ..Identity::default() }))
        }))
    }

    async fn respond(&self, request: Request, _: Context) -> Response {
        let (head, body) = request.into_parts();
        let (status, body) = match head.uri.path() {
            "/refuse" => (StatusCode::FORBIDDEN, "refused".into()),
            "/endless" => {
                (StatusCode::OK, Body::from_stream(stream::repeat_with(|| Ok(vec![0; 65_536].into())), None))
            }
            "/broken" => {
                let chunks = [Ok(Bytes::from("half")), Err(io::Error::other("damaged"))];
                (StatusCode::OK, Body::from_stream(stream::iter(chunks), Some(8)))
            }
            _ => match body.read_to_end(1 << 20).await {
                Ok(bytes) => (StatusCode::OK, bytes.into()),
                Err(error) => (StatusCode::BAD_REQUEST, format!("{:?}", error.kind()).into()),
            },
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        for (name, value) in head.headers.iter().filter(|(name, _)| name.as_str().starts_with("x-")) {
            response.headers_mut().append(name, value.clone());
        }
        response
    }
}

pub struct Running {
    pub address: SocketAddr,
    pub stop: oneshot::Sender<()>,
    pub task: JoinHandle<()>,
}

impl Running {
    pub fn start() -> Self {
        Self::with(Middleware::default(), Duration::from_mins(1))
    }

    pub fn with(middleware: Middleware, client_timeout: Duration) -> Self {
        let settings = Settings { client_timeout, ..Settings::default() };
        let server = Server::bind(([127, 0, 0, 1], 0).into(), settings).unwrap();
        let (stop, stopped) = oneshot::channel();
        let address = server.address();
        Self {
            address,
            stop,
            task: tokio::spawn(server.run(Pipeline::new(Echo, middleware), Plain, stopped)),
        }
    }

    pub async fn send(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(bytes.as_ref()).await.unwrap();
        stream
    }

    /// Everything that the server sends until it closes the connection.
    pub async fn exchange(&self, bytes: impl AsRef<[u8]>) -> String {
        rest_of(self.send(bytes).await).await
    }
}

pub async fn rest_of(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    text
}

pub async fn read_through(stream: &mut TcpStream, ending: &str) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(ending.as_bytes()) {
        bytes.push(stream.read_u8().await.unwrap());
    }
    String::from_utf8(bytes).unwrap()
}
