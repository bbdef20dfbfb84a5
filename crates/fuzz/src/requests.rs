//! Whole requests of an account's owner, which reach the parsers of paths, queries, headers and bodies.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use apus_gateway::{Api, Body, Caller, Context, Request, Restrictions};
use apus_s3::{Foundation, S3};
use apus_swift::Swift;
use bytes::Bytes;
use futures_util::StreamExt;
use http::StatusCode;

use crate::node::Node;

/// What a request stored is parsed again when it is read.
const S3_READS: [&str; 5] =
    ["/bucket/o", "/bucket/small?acl", "/bucket?lifecycle", "/bucket?cors", "/bucket"];
const SWIFT_READS: [&str; 3] = ["/v1/AUTH_test/bucket/o", "/v1/AUTH_test/bucket?format=xml", "/v1/AUTH_test"];

pub fn swift(input: &[u8]) {
    let Some(mut request) = parse(input) else { return };
    crate::block_on(async {
        let auth = Arc::new(crate::headers::auth());
        let context = context(&request);
        let token = crate::headers::sign_in(&auth, context.arrival).token;
        let swift = Swift::new(apus_swift::Settings::default(), auth, Node::filled().await.1);
        request.headers_mut().entry("x-auth-token").or_insert(token.parse().unwrap());
        send(&swift, request, None).await;
        for path in SWIFT_READS {
            let read = http::Request::get(path).header("x-auth-token", &token).body(Body::empty());
            send(&swift, read.unwrap(), None).await;
        }
    });
}

/// `UPLOAD` in the path stands for the id of an unfinished upload.
pub fn s3(input: &[u8]) {
    let Some(mut request) = parse(input) else { return };
    crate::block_on(async {
        let (auth, (node, store)) = (Arc::new(crate::headers::auth()), Node::filled().await);
        let owner = Caller::Known(auth.credentials("test:tester").unwrap().1);
        let swift = Swift::new(apus_swift::Settings::default(), auth.clone(), store.clone());
        let restrictions = Arc::new(Restrictions::new(Default::default(), Default::default()));
        let foundation = Foundation { auth, store, restrictions, upload_bytes_max: 1 << 20 };
        let both = S3::new(apus_s3::Settings::default(), foundation).beside(swift, |_, _| false);
        let uri = request.uri().to_string().replace("UPLOAD", &node.unfinished_upload.unwrap().to_string());
        let Ok(uri) = uri.parse() else { return };
        *request.uri_mut() = uri;
        send(&both, request, Some(&owner)).await;
        for path in S3_READS {
            send(&both, http::Request::get(path).body(Body::empty()).unwrap(), Some(&owner)).await;
        }
    });
}

/// The input changes the headers of a tar file, whose checksums are then made to fit.
pub fn archives(input: &[u8]) {
    let mut builder = tar::Builder::new(Vec::new());
    for name in ["o".to_owned(), "long/".repeat(30) + "name"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(5);
        builder.append_data(&mut header, name, &b"bytes"[..]).unwrap();
    }
    let mut archive = builder.into_inner().unwrap();
    let blocks =
        archive.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[257..].starts_with(b"ustar"));
    for (block, script) in blocks.zip(input.chunks(input.len().div_ceil(3).max(1))) {
        let mut header = tar::Header::new_old();
        header.as_mut_bytes().copy_from_slice(block);
        crate::overwrite(header.as_mut_bytes(), script);
        header.set_cksum();
        *block = *header.as_bytes();
    }
    swift(&[&b"PUT /v1/AUTH_test/bucket?extract-archive=tar HTTP/1.1\r\n\r\n"[..], &archive].concat());
}

/// A head, which may lack its last line break, and a body that runs to the end.
fn parse(input: &[u8]) -> Option<Request> {
    let (padded, mut headers) = ([input, b"\r\n\r\n"].concat(), [httparse::EMPTY_HEADER; 32]);
    let mut head = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(head_bytes) = head.parse(&padded).ok()? else { return None };
    let body = Bytes::copy_from_slice(input.get(head_bytes..).unwrap_or_default());
    let start = http::Request::builder().method(head.method?).uri(head.path?).header("host", "apus.test");
    let start = start.header("content-length", body.len());
    head.headers.iter().fold(start, |request, it| request.header(it.name, it.value)).body(body.into()).ok()
}

/// The addresses are only labels: there is no socket.
fn context(request: &Request) -> Context {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    Context::new(address, address, false, request.headers())
}

/// No input can make a signature fit, so `assumed` is the caller whatever came of checking it.
async fn send(api: &impl Api, mut request: Request, assumed: Option<&Caller>) {
    let mut context = context(&request);
    let proved = api.authenticate(&mut request, &context).await.ok();
    let Some(caller) = assumed.cloned().or(proved) else { return };
    context.caller = caller;
    let response = api.respond(request, context).await;
    assert_ne!(response.status(), StatusCode::INTERNAL_SERVER_ERROR);
    response.into_body().take_while(|chunk| std::future::ready(chunk.is_ok())).count().await;
}
