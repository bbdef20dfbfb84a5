//! What a policy's conditions learn of a request to S3's API.

use std::borrow::Cow;

use apus_gateway::header::Headers;
use apus_iam::{Fact, Facts, Key};
use apus_store::Lock;
use http::Method;
use http::header::{AUTHORIZATION, USER_AGENT};
use percent_encoding::percent_decode_str;

use crate::call::Call;
use crate::signature::{ALGORITHM, Proof};
use crate::tags::{self, Tags};
use crate::{lock, time};

/// A call's facts, with those that only its body tells.
pub struct WithBody<'a> {
    pub call: &'a Call<'a>,
    pub tags: Option<&'a Tags>,
    pub location: Option<&'a str>,
}

impl Facts for WithBody<'_> {
    fn get(&self, key: &Key) -> Fact<'_> {
        match key {
            Key::LocationConstraint => self.location.into(),
            Key::RequestTag(_) | Key::RequestTagKeys => self.tags.map_or(Fact::Absent, |tags| tags.fact(key)),
            _ => self.call.get(key),
        }
    }
}

/// A call's facts, with the lock that its body asks for.
pub struct WithLock<'a> {
    pub call: &'a Call<'a>,
    pub lock: Lock,
}

impl Facts for WithLock<'_> {
    fn get(&self, key: &Key) -> Fact<'_> {
        match lock::is_about_lock(key) {
            true => lock::fact(self.lock, key, self.call.service().now()),
            false => self.call.get(key),
        }
    }
}

impl Facts for Call<'_> {
    fn get(&self, key: &Key) -> Fact<'_> {
        let (headers, query) = (&self.headers, &self.query);
        let (is_start, is_later_step) = (query.has("uploads"), query.has("uploadId"));
        let is_part = is_later_step && self.method == Method::PUT;
        match key {
            Key::UserAgent => headers.text(USER_AGENT).into(),
            Key::Prefix => query.get("prefix").into(),
            Key::Delimiter => query.get("delimiter").into(),
            Key::MaxKeys => query.get("max-keys").into(),
            Key::AuthType => self.signing().map(|(place, _)| place).into(),
            Key::SignatureVersion => {
                self.signing().map(|(_, is_v4)| if is_v4 { ALGORITHM } else { "AWS" }).into()
            }
            Key::SignatureAge => {
                let start =
                    query.get("X-Amz-Date").or(headers.text("x-amz-date")).and_then(time::parse_compact);
                start
                    .map(|start| (self.context.arrival.as_secs().saturating_sub(start) * 1000).to_string())
                    .into()
            }
            Key::CreatesObject => Some(if is_start || is_part { "false" } else { "true" }).into(),
            Key::Header(name @ "x-amz-content-sha256") => {
                headers.text(*name).or(query.has("X-Amz-Signature").then_some("UNSIGNED-PAYLOAD")).into()
            }
            Key::Header("if-match" | "if-none-match") if is_start || is_part => Fact::JudgedElsewhere,
            Key::Header(name @ ("if-match" | "if-none-match")) => headers.text(*name).into(),
            Key::Header("x-amz-copy-source") if is_start || (is_later_step && !is_part) => {
                Fact::JudgedElsewhere
            }
            // However it is spelt, a policy sees `BUCKET/KEY`.
            Key::Header(name @ "x-amz-copy-source") => {
                let source = headers.text(*name).map(|text| percent_decode_str(text).decode_utf8_lossy());
                source.map(|source| source.trim_start_matches('/').to_owned()).into()
            }
            // What is said of a multipart object is said when its upload begins.
            _ if is_later_step => Fact::JudgedElsewhere,
            Key::LocationConstraint if self.method == Method::PUT && self.address.key.is_none() => {
                Fact::JudgedElsewhere
            }
            Key::RequestTag(_) | Key::RequestTagKeys
                if query.has("tagging") && self.method == Method::PUT =>
            {
                Fact::JudgedElsewhere
            }
            Key::RequestTag(_) | Key::RequestTagKeys => {
                let tags =
                    headers.get(tags::HEADER).and_then(|value| Tags::from_header(value.as_bytes()).ok());
                tags.map_or(Fact::Absent, |tags| tags.fact(key))
            }
            _ if lock::is_about_lock(key) && matches!(self.method, Method::PUT | Method::POST) => {
                if self.method == Method::PUT && (query.has("retention") || query.has("legal-hold")) {
                    return Fact::JudgedElsewhere;
                }
                let now = self.service().now();
                lock::fact(lock::requested(headers, now).unwrap_or_default(), key, now)
            }
            Key::Header(name) => {
                headers.get(*name).map(|value| String::from_utf8_lossy(value.as_bytes())).into()
            }
            _ => Fact::Absent,
        }
    }
}

impl Call<'_> {
    /// Where its signature is, and whether that is of version 4.
    fn signing(&self) -> Option<(&'static str, bool)> {
        self.requester.identity()?;
        Some(match &self.proof {
            _ if self.form_caller.get().is_some() => {
                ("POST", self.headers.text("x-amz-algorithm") == Some(ALGORITHM))
            }
            Proof::V4Header(_) => ("REST-HEADER", true),
            _ if self.query.has("X-Amz-Algorithm") => ("REST-QUERY-STRING", true),
            _ if self.query.has("AWSAccessKeyId") => ("REST-QUERY-STRING", false),
            _ => self.headers.get(AUTHORIZATION).map(|_| ("REST-HEADER", false))?,
        })
    }
}

impl Tags {
    fn fact(&self, key: &Key) -> Fact<'static> {
        match key {
            Key::RequestTag(name) => {
                self.iter().find(|(key, _)| key == name).map(|(_, it)| it.to_owned()).into()
            }
            _ => Fact::Many(self.iter().map(|(key, _)| Cow::Owned(key.to_owned())).collect()),
        }
    }
}
