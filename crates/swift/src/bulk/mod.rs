//! Many objects in one request: bulk delete and archive extraction.
//!
//! Both answer 200 at once if they take long, so their real status is in their report.

mod archive;
mod delete;
mod extract;

use apus_gateway::{Body, Response};
use http::{Method, StatusCode};

use self::archive::Compression;

use crate::call::Call;
use crate::format::Format;
use crate::path::Target;
use crate::refusal::{Refusal, Result};

use crate::report::Report;

pub enum Operation {
    Delete,
    Extract(Compression),
}

impl Operation {
    pub fn requested(call: &Call) -> Result<Option<Self>> {
        if matches!(call.method, Method::POST | Method::DELETE) {
            return Ok(call.query.get("bulk-delete").map(|_| Self::Delete));
        }
        let Some(format) = call.query.get("extract-archive").filter(|_| call.method == Method::PUT) else {
            return Ok(None);
        };
        Ok(Some(Self::Extract(match format.to_ascii_lowercase().trim_matches('.') {
            "tar" => Compression::None,
            "tar.gz" => Compression::Gzip,
            "tar.bz2" => Compression::Bzip2,
            _ => return Err(Refusal::bad_request("Unsupported archive format")),
        })))
    }

    pub async fn run(self, call: &Call, target: &Target, body: Body) -> Response {
        let format = Format::accepted(&call.headers).ok();
        let (call, target) = (call.clone(), target.clone());
        Report::respond(StatusCode::OK, format.unwrap_or(Format::Text), async move {
            let checked = format.ok_or_else(|| StatusCode::NOT_ACCEPTABLE.into()).and(call.check_framing());
            let body = checked.map(|()| body);
            match self {
                Self::Delete => delete::run(&call, target.place().account, body).await,
                Self::Extract(compression) => extract::run(&call, &target, compression, body).await,
            }
        })
        .await
    }
}
