//! The client, against servers on loopback.
#![cfg(test)]

use std::sync::Arc;

use apus_client::sign_in::Credentials;
use apus_client::{Content, Error, Headers, Pool, Site, Trust, Url};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

/// A server that gives each request the same answer, and the request lines that each of its connections brought.
async fn server(answer: String) -> (Url, Arc<Mutex<Vec<Vec<String>>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://localhost:{}", listener.local_addr().unwrap().port()).parse().unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            noted.lock().push(Vec::new());
            let mut lines = BufReader::new(socket).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                if line.ends_with("HTTP/1.1") {
                    noted.lock().last_mut().unwrap().push(line);
                } else if line.is_empty() {
                    lines.get_mut().write_all(answer.as_bytes()).await.unwrap();
                }
            }
        }
    });
    (url, seen)
}

fn pool(url: &Url) -> Pool {
    Pool::new(Site::new(url, &Trust::default()).unwrap(), "mock")
}

#[tokio::test]
async fn a_redirect_is_an_answer_and_is_not_followed() {
    let (elsewhere, reached) = server(String::new()).await;
    let (url, _) =
        server(format!("HTTP/1.1 307 X\r\nLocation: {elsewhere}\r\nContent-Length: 0\r\n\r\n")).await;
    let answer = pool(&url).send("GET", "/", &Headers::default(), Content::None).await;
    assert_eq!(answer.unwrap().status, 307);
    let credentials = Credentials::V1 { auth_url: url, user: "user".into(), key: "key".into() };
    let refusal = credentials.sign_in(&Trust::default()).await.err().unwrap();
    assert!(format!("{refusal:#}").contains("a redirect"), "{refusal:#}");
    assert!(reached.lock().is_empty());
}

#[tokio::test]
async fn a_connection_is_used_again_only_once_its_answer_was_read_whole() {
    let chunked =
        "HTTP/1.1 200 X\r\nX-Größe: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n";
    let (url, seen) = server(chunked.into()).await;
    let pool = pool(&url);
    let get = async |target| pool.send("GET", target, &Headers::default(), Content::None).await.unwrap();
    assert_eq!(get("/1").await.bytes(3).await.unwrap(), b"abc");
    assert!(matches!(get("/2").await.bytes(1).await, Err(Error::TooLarge { .. })));
    assert_eq!(get("/3").await.headers.text("x-größe"), Some("1"));
    assert_eq!(*seen.lock(), [vec!["GET /1 HTTP/1.1", "GET /2 HTTP/1.1"], vec!["GET /3 HTTP/1.1"]]);
}

#[tokio::test]
async fn nothing_is_sent_that_would_break_out_of_its_line() {
    let (url, seen) = server(String::new()).await;
    for (target, name, value) in
        [("/a b", "x", ""), ("/a\r\n", "x", ""), ("/", "x: y", ""), ("/", "x", "a\nb")]
    {
        let headers = Headers([(name.to_owned(), value.into())].into());
        let outcome = pool(&url).send("GET", target, &headers, Content::None).await;
        assert!(matches!(outcome, Err(Error::Unsendable { .. })), "{target:?} {name:?} {value:?}");
    }
    assert!(seen.lock().is_empty());
}
