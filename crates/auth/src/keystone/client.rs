//! Requests to Keystone, as Apus's service user.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use apus_client::{Content, Headers, Pool, Site, Trust, Url};
use bytes::Bytes;
use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{KeystoneSettings, RETRY_PAUSE, Unavailable};
use crate::memo::Memo;
use crate::{Key, SettingsError};

const ANSWER_BYTES_MAX: usize = 1 << 20;
/// A flood of made-up tokens waits here, not in Keystone.
const REQUESTS_MAX: usize = 32;
/// The service user's token is also renewed whenever Keystone refuses it.
const OWN_TOKEN_LIFE: Duration = Duration::from_mins(30);

pub struct Client {
    pool: Pool,
    /// Ends in `/v3`.
    url: Url,
    sign_in: Bytes,
    own_token: Memo<Result<HeaderValue, Unavailable>>,
    is_denied_secrets: AtomicBool,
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

struct Answer {
    status: StatusCode,
    subject: Option<HeaderValue>,
    body: Bytes,
}

impl Client {
    pub fn new(url: &str, settings: &KeystoneSettings) -> Result<Self, SettingsError> {
        let url = format!("{}/v3", url.trim_end_matches('/').trim_end_matches("/v3"));
        let url = url.parse::<Url>().ok().filter(|_| !url.contains(['?', '#', '@']));
        let url = url.ok_or_else(|| unusable("url must be like https://keystone.example.net:5000/v3"))?;
        let trust = Trust { cacert: settings.ca_file.clone().map(Into::into), insecure: false };
        let site = Site::new(&url, &trust).map_err(|error| {
            let cause = error.root_cause();
            unusable(format!(
                "ca_file must name a PEM file with Keystone's certificate or its authority: {cause}"
            ))
        })?;
        Ok(Self {
            pool: Pool::new(site, "server"),
            url,
            sign_in: sign_in_request(settings)?.to_string().into(),
            own_token: Memo::new(8),
            is_denied_secrets: AtomicBool::new(false),
            turns: Semaphore::new(REQUESTS_MAX),
            timeout: settings.timeout,
        })
    }

    /// The token of a user whose password is right, for a project in the same domain. Keystone itself is asked, and
    /// not its service user.
    pub async fn sign_in(
        &self,
        [domain, project, user]: [Value; 3],
        password: &Key,
    ) -> Result<Option<HeaderValue>, Unavailable> {
        let identity = json!({"methods": ["password"], "password": {"user": {"name": user, "domain": domain, "password": password}}});
        let body = json!({"auth": {"identity": identity, "scope": {"project": {"name": project, "domain": domain}}}});
        let question =
            Question { path: "/auth/tokens?nocatalog", subject: None, body: body.to_string().into() };
        let answer = self.in_turn(self.send(&question, None)).await?;
        match answer.status {
            status if status.is_server_error() => {
                Err(Unavailable::new(format!("{} answered {status}", self.url)))
            }
            status => Ok(answer.subject.filter(|_| status.is_success())),
        }
    }

    /// A token may revoke itself, so the service user needs no right to that.
    pub async fn revoke(&self, token: &HeaderValue) -> Result<(), Unavailable> {
        let question = Question { path: "/auth/tokens", subject: Some(token), ..Question::default() };
        match self.in_turn(self.send_as("DELETE", &question, Some(token))).await?.status {
            status if status.is_success() => Ok(()),
            // It has ended already.
            StatusCode::UNAUTHORIZED | StatusCode::NOT_FOUND => Ok(()),
            status => Err(Unavailable::new(format!("{} answered {status}", self.url))),
        }
    }

    async fn in_turn(
        &self,
        asking: impl Future<Output = Result<Answer, Unavailable>>,
    ) -> Result<Answer, Unavailable> {
        let asking = async {
            let _turn = self.turns.acquire().await;
            asking.await
        };
        let silent = |_| Unavailable::new(format!("{} did not answer within {:?}", self.url, self.timeout));
        tokio::time::timeout(self.timeout, asking).await.map_err(silent)?
    }

    /// The body of a success, or `None` if Keystone answers with one of the statuses that mean `no`.
    pub async fn ask(&self, question: Question<'_>, no: &[StatusCode]) -> Result<Option<Bytes>, Unavailable> {
        let answer = self.ask_as_service(&question).await?;
        self.read(answer, &question, no)
    }

    /// `None` if there is no such credential, or the service user may not see it.
    pub async fn ask_for_secret(&self, path: &str) -> Result<Option<Bytes>, Unavailable> {
        let question = Question { path, ..Question::default() };
        let answer = self.ask_as_service(&question).await?;
        if answer.status == StatusCode::FORBIDDEN && !self.is_denied_secrets.swap(true, Relaxed) {
            tracing::warn!(
                "Keystone shows its service user no EC2 secrets, so it is asked about each S3 request"
            );
        }
        self.read(answer, &question, &[StatusCode::FORBIDDEN, StatusCode::NOT_FOUND])
    }

    pub fn is_denied_secrets(&self) -> bool {
        self.is_denied_secrets.load(Relaxed)
    }

    async fn ask_as_service(&self, question: &Question<'_>) -> Result<Answer, Unavailable> {
        let asking = async {
            let token = self.own_token().await?;
            let answer = self.send(question, Some(&token)).await?;
            if answer.status != StatusCode::UNAUTHORIZED || self.is_own_token_valid(question, &token).await? {
                return Ok(answer);
            }
            self.own_token.forget(b"", |known| known.as_ref().is_ok_and(|known| *known == token));
            self.send(question, Some(&self.own_token().await?)).await
        };
        self.in_turn(asking).await
    }

    /// A wrong signature gets 401 too, and must not cost a sign-in.
    async fn is_own_token_valid(
        &self,
        refused: &Question<'_>,
        token: &HeaderValue,
    ) -> Result<bool, Unavailable> {
        let question =
            Question { path: "/auth/tokens?nocatalog", subject: Some(token), ..Question::default() };
        Ok(!refused.body.is_empty() && self.send(&question, Some(token)).await?.status.is_success())
    }

    fn read(
        &self,
        answer: Answer,
        question: &Question<'_>,
        no: &[StatusCode],
    ) -> Result<Option<Bytes>, Unavailable> {
        // A policy that refuses the service user names its rule. A trust that has lost its roles is refused without.
        let is_about_subject =
            question.subject.is_some() && !String::from_utf8_lossy(&answer.body).contains("identity:");
        match answer.status {
            status if status.is_success() => Ok(Some(answer.body)),
            status if no.contains(&status) => Ok(None),
            StatusCode::FORBIDDEN if is_about_subject => Ok(None),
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
                answer.subject.ok_or_else(|| {
                    let status = answer.status;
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
    ) -> Result<Answer, Unavailable> {
        self.send_as(if question.body.is_empty() { "GET" } else { "POST" }, question, token).await
    }

    async fn send_as(
        &self,
        method: &str,
        question: &Question<'_>,
        token: Option<&HeaderValue>,
    ) -> Result<Answer, Unavailable> {
        let mut headers = Headers::default();
        if let Some(token) = token {
            headers.0.insert("x-auth-token".into(), token.as_bytes().into());
        }
        if let Some(subject) = question.subject {
            headers.0.insert("x-subject-token".into(), subject.as_bytes().into());
            // Keystone confirms a token with access rules only to those who say that they enforce them.
            headers.set("openstack-identity-access-rules", "1");
        }
        let content = if question.body.is_empty() {
            Content::None
        } else {
            headers.set("content-type", "application/json");
            Content::Bytes(&question.body)
        };
        let failed = |error| Unavailable::new(format!("{}: {error}", self.url));
        let target = format!("{}{}", self.url.base_path(), question.path);
        let mut answer = self.pool.send(method, &target, &headers, content).await.map_err(failed)?;
        Ok(Answer {
            status: StatusCode::from_u16(answer.status).unwrap_or(StatusCode::BAD_GATEWAY),
            subject: answer.headers.0.get("x-subject-token").and_then(|it| HeaderValue::from_bytes(it).ok()),
            body: answer.bytes(ANSWER_BYTES_MAX).await.map_err(failed)?.into(),
        })
    }
}

fn unusable(problem: impl Into<String>) -> SettingsError {
    SettingsError::Keystone(problem.into())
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
