use std::time::Duration;

use apus_gateway::Middleware;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::echo::{Running, read_through, rest_of};

fn impatient() -> Running {
    Running::with(Middleware::default(), Duration::from_millis(400))
}

#[tokio::test]
async fn answers_have_title_case_names_and_a_transaction_id() {
    let answer =
        Running::start().exchange("GET / HTTP/1.0\r\nx-a-b: é\r\nX-Trans-Id-Extra: my job\r\n\r\n").await;
    assert!(answer.contains("\r\nX-A-B: é\r\n"), "{answer}");
    let id = answer.lines().find_map(|line| line.strip_prefix("X-Trans-Id: ")).unwrap();
    assert_eq!((&id[..2], &id[23..24], &id[34..]), ("tx", "-", "-my%20job"));
    assert!(answer.contains(&format!("X-Openstack-Request-Id: {id}\r\n")));
}

#[tokio::test]
async fn header_names_beyond_ascii_come_back_as_sent_and_bodies_are_untouched() {
    let body = "GET / HTTP/1.1\r\nX-é^c3: 1\r\n\r\n";
    let request = format!("PUT / HTTP/1.1\r\nX-Meta-é☃: ü\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let server = Running::start();
    let mut stream = server.send("").await;
    for piece_bytes in [request.len(), 1, 25] {
        for piece in request.as_bytes().chunks(piece_bytes) {
            stream.write_all(piece).await.unwrap();
            tokio::task::yield_now().await;
        }
        let answer = read_through(&mut stream, body).await;
        assert!(answer.starts_with("HTTP/1.1 200 OK\r\nX-Meta-é☃: ü\r\n"), "{answer}");
    }
    let pipelined = server.exchange(format!("{request}{request}GET / HTTP/1.0\r\n\r\n")).await;
    assert_eq!(pipelined.matches("X-Meta-é☃: ü").count(), 2, "{pipelined}");
}

#[tokio::test]
async fn a_malformed_head_gets_one_answer_that_says_why() {
    let server = Running::start();
    let hidden = "GET / HTTP/1.1\r\nX-é: 1\r\n\r\n";
    for (request, status, reason) in [
        (format!("PUT / HTTP/1.1\r\nContent-Length: x\r\n\r\n{hidden}"), 400, "content-length"),
        (format!("PUT /<> HTTP/1.1\r\nContent-Length: 27\r\n\r\n{hidden}"), 400, "URI"),
        ("GET / HTTP/1.1\r\nX-é y: 1\r\n\r\n".to_owned(), 400, "header"),
        (format!("GET / HTTP/1.1\r\nX-Big: {}\r\n\r\n", "a".repeat(200_000)), 400, "73728 bytes"),
        (format!("GET / HTTP/1.1\r\n{}\r\n", "X-Many: a\r\n".repeat(161)), 400, "160 headers"),
    ] {
        let answer = server.exchange(request).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(reason), "{answer}");
        assert_eq!(answer.matches("X-Trans-Id").count(), 1, "{answer}");
    }
}

#[tokio::test]
async fn an_early_refusal_reaches_a_client_that_sends_everything_before_it_reads() {
    let head = "PUT /refuse HTTP/1.1\r\nContent-Length: 20000000\r\n\r\n";
    let answer = Running::start().exchange([head.as_bytes(), &vec![0; 20_000_000]].concat()).await;
    assert!(answer.starts_with("HTTP/1.1 403") && answer.contains("Connection: close"), "{answer}");
}

#[tokio::test]
async fn a_client_is_told_to_continue_only_if_its_body_is_wanted() {
    let server = Running::start();
    let head = |path| format!("PUT {path} HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
    assert!(server.exchange(head("/refuse")).await.starts_with("HTTP/1.1 403"));
    assert_eq!(read_through(&mut server.send(head("/")).await, "\r\n").await, "HTTP/1.1 100 Continue\r\n");
}

#[tokio::test]
async fn a_body_that_fails_leaves_the_answer_visibly_short() {
    let answer = Running::start().exchange("GET /broken HTTP/1.1\r\n\r\n").await;
    assert!(answer.contains("Content-Length: 8") && answer.ends_with("\r\n\r\nhalf"), "{answer}");
}

#[tokio::test]
async fn a_cut_off_upload_is_an_error_not_a_short_body() {
    let server = Running::start();
    for framing in ["Content-Length: 9\r\n\r\nhalf", "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"] {
        let mut stream = server.send(format!("PUT / HTTP/1.1\r\n{framing}")).await;
        stream.shutdown().await.unwrap();
        assert!(rest_of(stream).await.ends_with("UnexpectedEof"));
    }
}

#[tokio::test]
async fn clients_that_stall_while_sending_are_dropped() {
    let server = impatient();
    let (idle, head, body) = tokio::join!(
        server.exchange(""),
        server.exchange("GET / HT"),
        server.exchange("PUT / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf"),
    );
    assert_eq!((&*idle, &*head), ("", ""));
    assert!(body.ends_with("TimedOut"), "{body}");
}

#[tokio::test]
async fn a_client_that_stops_reading_does_not_hold_up_shutdown() {
    let server = impatient();
    let mut stream = server.send("GET /endless HTTP/1.1\r\n\r\n").await;
    read_through(&mut stream, "200 OK").await;
    drop(server.stop);
    server.task.await.unwrap();
}

#[tokio::test]
async fn shutdown_closes_idle_connections_and_lets_a_running_request_finish() {
    let server = Running::start();
    let mut idle = server.send("GET / HTTP/1.1\r\n\r\n").await;
    read_through(&mut idle, "\r\n\r\n").await;
    let mut running =
        server.send("PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n").await;
    read_through(&mut running, "\r\n\r\n").await;

    drop(server.stop);
    assert_eq!(rest_of(idle).await, "");
    assert!(TcpStream::connect(server.address).await.is_err());
    assert!(!server.task.is_finished());
    running.write_all(b"late").await.unwrap();
    assert!(rest_of(running).await.ends_with("late"));
    server.task.await.unwrap();
}
