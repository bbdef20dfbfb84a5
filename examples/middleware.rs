//! Apus with two layers of its operator's own.
//!
//!     cargo run --release --example middleware [SETTINGS.toml]

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Instant;

use apus::gateway::{Context, Middleware, Next, Request, Response};
use http::{HeaderValue, Method, StatusCode};
use tower::layer::layer_fn;
use tower::{ServiceExt, service_fn};

fn main() -> anyhow::Result<()> {
    let file = std::env::args_os().nth(1).map(PathBuf::from);
    apus::serve(apus::Settings::load(file.as_deref())?, middleware())
}

pub fn middleware() -> Middleware {
    Middleware::default()
        .before_auth(layer_fn(|next: Next| service_fn(move |request| time(request, next.clone()))))
        .after_auth(layer_fn(|next: Next| service_fn(move |request| sign(request, next.clone()))))
}

/// Tells every client how long the head of its answer took.
async fn time(request: Request, next: Next) -> Result<Response, Infallible> {
    let start = Instant::now();
    let mut response = next.oneshot(request).await?;
    let timing = format!("apus;dur={:.3}", start.elapsed().as_secs_f64() * 1000.0);
    response.headers_mut().insert("server-timing", timing.parse().expect("the text is ASCII"));
    Ok(response)
}

/// Notes in an object's metadata who wrote it, and refuses writes from callers without a name.
async fn sign(mut request: Request, next: Next) -> Result<Response, Infallible> {
    if matches!(*request.method(), Method::PUT | Method::POST) {
        let identity = request.extensions().get::<Context>().and_then(Context::identity);
        let Some(Ok(name)) = identity.map(|identity| HeaderValue::try_from(&identity.name)) else {
            let mut refusal = Response::new("Sign in to write.".into());
            *refusal.status_mut() = StatusCode::UNAUTHORIZED;
            return Ok(refusal);
        };
        request.headers_mut().insert("x-object-meta-written-by", name);
    }
    next.oneshot(request).await
}
