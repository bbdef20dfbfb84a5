//! Parsers of what clients send, called directly.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use apus_auth::{AccountAcl, AclKind, Auth, Key, Session, Settings, User, clean_container_acl};
use apus_gateway::{
    Body, ByteRanges, Conditions, Form, FormPart, Multipart, Precedence, Selection, Validators, Verdict,
};
use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http::HeaderValue;

pub fn ranges(input: &[u8]) {
    let Some(ranges) = ByteRanges::parse(input) else { return };
    for length in [0, 1, 100, 1 << 50] {
        let chosen = match ranges.select(length) {
            Selection::Whole | Selection::Unsatisfiable => continue,
            Selection::One(range) => vec![range],
            Selection::Many(ranges) => ranges,
        };
        assert!(chosen.iter().all(|range| range.start < range.end && range.end <= length));
        assert!(Multipart::new(chosen, b"text/plain", length).length() <= 3 * length + 10_000);
    }
}

pub fn conditions(input: &[u8]) {
    let Ok(value) = HeaderValue::from_bytes(input) else { return };
    let (value, none, object) =
        (Some(&value), Conditions::default(), Validators { etag: b"abc", modified_seconds: 1 << 30 });
    for precedence in [Precedence::Swift, Precedence::Standard] {
        let proceeds = |conditions: Conditions<'_>| conditions.judge(object, precedence) == Verdict::Proceed;
        let matches = proceeds(Conditions { if_match: value, ..none });
        let differs = proceeds(Conditions { if_none_match: value, ..none });
        // The standard lets a weak tag fail both.
        let may_be_weak = precedence == Precedence::Standard && input.windows(2).any(|pair| pair == b"W/");
        assert!(matches != differs || (may_be_weak && !matches));
        assert!(
            proceeds(Conditions { if_modified_since: value, ..none })
                || proceeds(Conditions { if_unmodified_since: value, ..none })
        );
    }
    Conditions { if_range: value, ..none }.allow_range(object);
}

pub fn acls(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let _ = text.parse::<AccountAcl>();
    let _ = clean_container_acl(AclKind::Read, text);
    if let Ok(stored) = clean_container_acl(AclKind::Write, text) {
        assert!(!stored.split(',').any(|entry| entry.starts_with(".r:")), "a referrer may write");
    }
}

pub fn auth() -> Auth {
    let user = User { name: "test:tester".into(), key: Key::new("testing"), groups: vec![".admin".into()] };
    Auth::new(&Settings::default(), [7; 32], &[user]).unwrap()
}

pub fn sign_in(auth: &Auth, now: Duration) -> Session {
    auth.sign_in_from(Ipv4Addr::LOCALHOST.into(), "test:tester", b"testing", now).ok().unwrap()
}

pub fn tokens(input: &[u8]) {
    let auth = auth();
    let genuine = sign_in(&auth, Duration::ZERO).token.into_bytes();
    let mut altered = genuine.clone();
    crate::overwrite(&mut altered, &input[..input.len().min(6)]);
    for token in [input, &altered] {
        assert_eq!(auth.check(token, 0).is_some(), token == genuine);
    }
}

/// A form means the same however the network cuts it up.
pub fn forms(input: &[u8]) {
    Form::boundary(input);
    let [whole, pieces @ ..] =
        [input.len().max(1), 1, 7].map(|bytes| read_form(input, bytes).now_or_never().unwrap().ok());
    // A part's head that is past its limit may still be taken if it arrives at once.
    assert!(input.len() > 8000 || pieces.iter().all(|parts| *parts == whole));
}

async fn read_form(input: &[u8], piece_bytes: usize) -> io::Result<Vec<(FormPart, Vec<u8>)>> {
    let pieces: Vec<_> = input.chunks(piece_bytes).map(|piece| Ok(Bytes::copy_from_slice(piece))).collect();
    let (mut form, mut parts) =
        (Form::new(Body::from_stream(stream::iter(pieces), None), "edge"), Vec::new());
    while let Some(part) = form.next_part().await? {
        let mut bytes = Vec::new();
        while let Some(chunk) = form.next_chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        parts.push((part, bytes));
    }
    Ok(parts)
}
