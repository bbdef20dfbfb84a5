//! Callers whom OpenStack's identity service vouches for, by a v3 token or an EC2 credential.

mod client;
mod ec2;
mod rules;
mod settings;
mod token;

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, StatusCode};
use serde_json::json;

use self::client::{Client, Question};
pub use self::rules::Rules;
pub use self::settings::{KeystoneReseller, KeystoneSettings};
use self::token::Token;
use crate::memo::Memo;
use crate::{Identity, Key, SettingsError};

const REMEMBERED_MAX: usize = 100_000;
/// Far more than Fernet or JWS tokens need, and less than web servers take in a header.
const TOKEN_BYTES_MAX: usize = 4096;
/// How long a failure to reach Keystone is the answer to the same question.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const CACHE_TIME_MAX: Duration = Duration::from_hours(24);

/// Keystone could not say yes or no.
#[derive(Clone, Debug, thiserror::Error)]
#[error("Keystone is unavailable: {0}")]
pub struct Unavailable(Arc<str>);

impl Unavailable {
    fn new(cause: String) -> Self {
        Self(cause.into())
    }
}

type Verdict<T> = Result<Option<T>, Unavailable>;

pub struct Keystone {
    client: Client,
    rules: Arc<Rules>,
    tokens: Memo<Verdict<Arc<Token>>>,
    /// Tokens for which a service vouches, even if they have expired.
    vouched_tokens: Memo<Verdict<Arc<Token>>>,
    credentials: Memo<Verdict<(Key, Arc<Identity>)>>,
    settings: KeystoneSettings,
}

impl Keystone {
    /// `None` if the settings name no Keystone. It is first contacted when a token needs it.
    pub(crate) fn new(settings: &KeystoneSettings) -> Result<Option<Self>, SettingsError> {
        let Some(url) = &settings.url else { return Ok(None) };
        if settings.cache_time > CACHE_TIME_MAX {
            return Err(SettingsError::Keystone("cache_time must be at most 24h".into()));
        }
        Ok(Some(Self {
            client: Client::new(url.trim(), settings)?,
            rules: Arc::new(Rules::new(settings)?),
            tokens: Memo::new(REMEMBERED_MAX),
            vouched_tokens: Memo::new(REMEMBERED_MAX),
            credentials: Memo::new(REMEMBERED_MAX),
            settings: settings.clone(),
        }))
    }

    pub fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    /// Who sent `token`, unless it or the service token is not valid for this request. `path` is only
    /// called for an application credential with access rules.
    pub async fn identify(
        &self,
        token: &HeaderValue,
        service_token: Option<&HeaderValue>,
        method: &str,
        path: impl FnOnce() -> String,
    ) -> Verdict<Arc<Identity>> {
        let mut service = None;
        if let Some(token) = service_token {
            let Some(valid) = self.validate(token, false).await? else { return Ok(None) };
            service = Some(valid);
        }
        let is_vouched =
            service.as_ref().is_some_and(|it| rules::has_any(it.roles(), &self.settings.service_token_roles));
        let user = self.validate(token, is_vouched).await?;
        let user = user.filter(|user| is_vouched || user.covers(&self.settings.service_type, method, path));
        Ok(user.map(|user| {
            let mut identity = Arc::clone(&user.identity);
            if let Some(service) = service
                && let Some(principal) = &mut Arc::make_mut(&mut identity).keystone
            {
                principal.service_roles = service.roles().to_vec();
            }
            identity
        }))
    }

    /// A token for `PROJECT:USER`, if that is its password. Both are in the domain of this name, or the default one.
    #[doc(hidden)]
    pub async fn sign_in(&self, name: &str, domain: Option<&str>, password: &Key) -> Verdict<HeaderValue> {
        let Some((project, user)) = name.split_once(':') else { return Ok(None) };
        let domain = domain
            .map_or_else(|| json!({"id": self.settings.default_domain_id}), |name| json!({"name": name}));
        self.client.sign_in([domain, project.into(), user.into()], password).await
    }

    /// Has Keystone end a token. Gives how long other proxies may still remember it as valid.
    #[doc(hidden)]
    pub async fn sign_out(&self, token: &HeaderValue) -> Result<Duration, Unavailable> {
        self.client.revoke(token).await?;
        self.tokens.forget(token.as_bytes(), |_| true);
        Ok(CACHE_TIME_MAX)
    }

    async fn validate(&self, token: &HeaderValue, may_have_expired: bool) -> Verdict<Arc<Token>> {
        if !(1..=TOKEN_BYTES_MAX).contains(&token.len()) || !token.as_bytes().iter().all(u8::is_ascii_graphic)
        {
            return Ok(None);
        }
        let (memo, path) = match may_have_expired {
            true => (&self.vouched_tokens, "/auth/tokens?nocatalog&allow_expired=1"),
            false => (&self.tokens, "/auth/tokens?nocatalog"),
        };
        let find = || async {
            let question = Question { path, subject: Some(token), ..Question::default() };
            let answer = self.client.ask(question, &[StatusCode::NOT_FOUND]).await;
            let parse = |body: bytes::Bytes| Token::parse(&body, &self.rules).map(Arc::new);
            let verdict = answer.and_then(|body| body.map(parse).transpose());
            self.with_life(verdict, |token| if may_have_expired { Duration::MAX } else { token.life_left() })
        };
        memo.get(token.as_bytes(), find).await
    }

    /// Adds how long to remember a verdict. A failure is logged here, once for all who wait for it.
    fn with_life<T>(
        &self,
        verdict: Verdict<T>,
        limit: impl FnOnce(&T) -> Duration,
    ) -> (Verdict<T>, Duration) {
        let life = match &verdict {
            Ok(found) => found.as_ref().map_or(Duration::MAX, limit).min(self.settings.cache_time),
            Err(failure) => {
                tracing::error!("{failure}");
                RETRY_PAUSE
            }
        };
        (verdict, life)
    }
}
