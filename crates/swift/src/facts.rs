//! What a policy's conditions learn of a request to Swift's API. S3's keys stand for Swift's counterparts.

use apus_iam::{Fact, Facts, Key};
use http::Method;
use http::header::{IF_MATCH, IF_NONE_MATCH, USER_AGENT};
use percent_encoding::percent_decode_str;

use crate::call::Call;
use crate::header::Headers;

impl Facts for Call {
    fn get(&self, key: &Key) -> Fact<'_> {
        match key {
            Key::UserAgent => self.headers.text(USER_AGENT).into(),
            Key::AuthType => match (&self.requester.signed, self.requester.identity()) {
                (Some(_), _) if self.query.get("temp_url_sig").is_some() => Some("REST-QUERY-STRING").into(),
                (Some(_), _) => Some("POST").into(),
                (None, caller) => caller.map(|_| "REST-HEADER").into(),
            },
            Key::Prefix => {
                self.query.folder().map_or_else(|| self.query.get("prefix").into(), |it| Some(it).into())
            }
            Key::Delimiter => {
                self.query.get("path").map(|_| "/").or(self.query.non_empty("delimiter")).into()
            }
            Key::MaxKeys => self.query.non_empty("limit").into(),
            Key::CreatesObject => Some("true").into(),
            Key::Header("if-match") => self.headers.text(IF_MATCH).into(),
            Key::Header("if-none-match") => self.headers.text(IF_NONE_MATCH).into(),
            Key::Header("x-amz-copy-source") => copy_source(self).into(),
            _ => Fact::Absent,
        }
    }
}

/// `CONTAINER/OBJECT`, decoded.
fn copy_source(call: &Call) -> Option<String> {
    let source = match call.method {
        Method::PUT => call.headers.text("x-copy-from").filter(|source| !source.is_empty())?.to_owned(),
        _ if call.method == "COPY" => {
            call.shared.domain_root(&call.headers).ok()?.unwrap_or_default() + call.uri.path()
        }
        _ => return None,
    };
    let source = percent_decode_str(&source).decode_utf8_lossy();
    let source = source.trim_start_matches('/');
    Some(if call.method == Method::PUT { source } else { source.splitn(3, '/').nth(2)? }.to_owned())
}
