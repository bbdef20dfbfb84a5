//! Requests to Keystone, as Apus's service user.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::memo::Memo;
use super::{KeystoneSettings, RETRY_PAUSE, Unavailable};
use crate::SettingsError;

const ANSWER_BYTES_MAX: usize = 1 << 20;
/// A flood of made-up tokens waits here, not in Keystone.
const REQUESTS_MAX: usize = 32;
/// The service user's token is also renewed whenever Keystone refuses it.
const OWN_TOKEN_LIFE: Duration = Duration::from_mins(30);
/// Below the 5 s after which Apache closes an idle connection.
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(2);

pub struct Client {
    http: hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    /// Ends in `/v3`.
    url: String,
    sign_in: Bytes,
    own_token: Memo<Result<HeaderValue, Unavailable>>,
    turns: Semaphore,
    timeout: Duration,
}

/// What to ask. With a body it is a POST.
#[derive(Default)]
pub struct Question<'a> {
    pub path: &'a str,
    pub subject: Option<&'a HeaderValue>,
    pub body: Bytes,
}

impl Client {
    pub fn new(url: &str, settings: &KeystoneSettings) -> Result<Self, SettingsError> {
        let parsed = url.parse::<Uri>().ok().filter(|uri| uri.query().is_none() && !url.contains('@'));
        let is_secure = match parsed.as_ref().and_then(Uri::scheme_str) {
            Some("http") => false,
            Some("https") => true,
            _ => return Err(unusable("url must be like https://keystone.example.net:5000/v3")),
        };
        let roots =
            if is_secure { authorities(settings.ca_file.as_deref())? } else { RootCertStore::empty() };
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| unusable(format!("url needs TLS, which failed: {error}")))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
        Ok(Self {
            http: hyper_util::client::legacy::Client::builder(TokioExecutor::new())
                .pool_idle_timeout(IDLE_CONNECTION_LIFE)
                .build(connector),
            url: format!("{}/v3", url.trim_end_matches('/').trim_end_matches("/v3")),
            sign_in: sign_in_request(settings)?.to_string().into(),
            own_token: Memo::new(8),
            turns: Semaphore::new(REQUESTS_MAX),
            timeout: settings.timeout,
        })
    }

    /// The body of a success, or `None` if Keystone answers with one of the statuses that mean `no`.
    pub async fn ask(&self, question: Question<'_>, no: &[StatusCode]) -> Result<Option<Bytes>, Unavailable> {
        let asking = async {
            let _turn = self.turns.acquire().await;
            let token = self.own_token().await?;
            let answer = self.send(&question, Some(&token)).await?;
            if answer.status() != StatusCode::UNAUTHORIZED {
                return Ok(answer);
            }
            self.own_token.forget(b"", |known| known.as_ref().is_ok_and(|known| *known == token));
            self.send(&question, Some(&self.own_token().await?)).await
        };
        let silent = |_| Unavailable::new(format!("{} did not answer within {:?}", self.url, self.timeout));
        let answer = tokio::time::timeout(self.timeout, asking).await.map_err(silent)??;
        match answer.status() {
            status if status.is_success() => Ok(Some(answer.into_body())),
            status if no.contains(&status) => Ok(None),
            StatusCode::FORBIDDEN => Err(Unavailable::new(format!(
                "its policy forbids the service user {}; give that user a role that may",
                question.path
            ))),
            status => Err(Unavailable::new(format!("{}{} answered {status}", self.url, question.path))),
        }
    }

    async fn own_token(&self) -> Result<HeaderValue, Unavailable> {
        let sign_in = || async {
            let question =
                Question { path: "/auth/tokens?nocatalog", subject: None, body: self.sign_in.clone() };
            let token = self.send(&question, None).await.and_then(|answer| {
                answer.headers().get("x-subject-token").cloned().ok_or_else(|| {
                    let status = answer.status();
                    Unavailable::new(format!(
                        "the service user can't sign in ({status}); check auth.keystone"
                    ))
                })
            });
            let life = if token.is_ok() { OWN_TOKEN_LIFE } else { RETRY_PAUSE };
            (token, life)
        };
        self.own_token.get(b"", sign_in).await
    }

    async fn send(
        &self,
        question: &Question<'_>,
        token: Option<&HeaderValue>,
    ) -> Result<Response<Bytes>, Unavailable> {
        let url = format!("{}{}", self.url, question.path);
        let mut request = match question.body.is_empty() {
            true => Request::get(url),
            false => Request::post(url).header(CONTENT_TYPE, "application/json"),
        };
        if let Some(token) = token {
            request = request.header("x-auth-token", token);
        }
        if let Some(subject) = question.subject {
            // Keystone confirms a token with access rules only to those who say that they enforce them.
            request =
                request.header("x-subject-token", subject).header("openstack-identity-access-rules", "1");
        }
        let failed = |error: &(dyn Error + 'static)| {
            let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
            Unavailable::new(format!("{}: {cause}", self.url))
        };
        let request = request.body(Full::new(question.body.clone())).map_err(|error| failed(&error))?;
        let (head, body) = self.http.request(request).await.map_err(|error| failed(&error))?.into_parts();
        let body = Limited::new(body, ANSWER_BYTES_MAX).collect().await.map_err(|error| failed(&*error))?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}

fn unusable(problem: impl Into<String>) -> SettingsError {
    SettingsError::Keystone(problem.into())
}

fn authorities(file: Option<&Path>) -> Result<RootCertStore, SettingsError> {
    let certificates = match file {
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| unusable(format!("ca_file {} can't be read: {error}", file.display())))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        return Err(unusable("ca_file must name a PEM file with the authority of Keystone's certificate"));
    }
    Ok(roots)
}

fn sign_in_request(settings: &KeystoneSettings) -> Result<Value, SettingsError> {
    if let (Some(id), Some(secret)) =
        (&settings.application_credential_id, &settings.application_credential_secret)
    {
        let credential = json!({"id": id, "secret": secret});
        let identity = json!({"methods": ["application_credential"], "application_credential": credential});
        return Ok(json!({"auth": {"identity": identity}}));
    }
    let (Some(name), Some(password)) = (&settings.username, &settings.password) else {
        return Err(unusable(
            "username and password must be set, or else application_credential_id and its secret",
        ));
    };
    let domain = |id: &str, name: &Option<String>| match name {
        Some(name) => json!({"name": name}),
        None => json!({"id": id}),
    };
    let project = match (&settings.project_id, &settings.project_name) {
        (Some(id), _) => json!({"id": id}),
        (None, Some(name)) => {
            json!({"name": name, "domain": domain(&settings.project_domain_id, &settings.project_domain_name)})
        }
        (None, None) => return Err(unusable("project_name must name the service user's project")),
    };
    let domain = domain(&settings.user_domain_id, &settings.user_domain_name);
    let user = json!({"name": name, "domain": domain, "password": password});
    let identity = json!({"methods": ["password"], "password": {"user": user}});
    Ok(json!({"auth": {"identity": identity, "scope": {"project": project}}}))
}
