//! Asking a provider for its keys, and checking tokens with them.

use std::sync::Arc;
use std::time::Duration;

use apus_client::{Content, Headers, Pool, Site, Trust, Url};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::rules::Rule;
use super::settings::ProviderSettings;
use crate::memo::Memo;

const ANSWER_BYTES_MAX: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(10);
const KEYS_LIFE: Duration = Duration::from_mins(5);
/// Tokens with an unknown key have the keys fetched again, but no oftener than this.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refused {
    #[error("the identity provider can't be asked: {0}")]
    Unavailable(String),
    #[error("the web identity token has expired")]
    Expired,
    #[error("the web identity token is not valid: {0}")]
    Invalid(String),
    #[error("no rule of the settings gives this identity an account")]
    NoRule,
}

pub struct Provider {
    pub settings: ProviderSettings,
    pub(super) rules: Vec<Rule>,
    issuer: Url,
    keys: Memo<Result<Arc<Keys>, Refused>>,
    metadata: Memo<Result<Arc<Value>, Refused>>,
}

struct Keys {
    fetched: Instant,
    by_id: Vec<(Option<String>, DecodingKey)>,
}

/// One browser's way to the provider and back.
pub struct Journey<'a> {
    pub redirect: &'a str,
    /// Known only to that browser. The state and the nonce follow from it.
    pub verifier: &'a str,
}

impl Journey<'_> {
    pub fn state(&self) -> String {
        hex::encode(&blake3::derive_key("Apus sign-in state, version 1", self.verifier.as_bytes())[..16])
    }
}

impl Provider {
    pub(super) fn new(settings: &ProviderSettings) -> Result<Self, String> {
        let issuer = settings.issuer.parse().map_err(|cause| format!("issuer: {cause}"))?;
        if settings.client_id.is_empty() || settings.rules.is_empty() {
            return Err("it needs a client_id, and at least one rule".into());
        }
        let rule =
            |(rule, number): (_, u32)| Rule::new(rule).map_err(|cause| format!("rule {number}: {cause}"));
        let rules = settings.rules.iter().zip(1..).map(rule).collect::<Result<_, _>>()?;
        let provider =
            Self { settings: settings.clone(), rules, issuer, keys: Memo::new(8), metadata: Memo::new(8) };
        provider.site(&provider.issuer).map_err(|cause| format!("ca_file: {cause}"))?;
        Ok(provider)
    }

    /// The claims of a token that this provider signed for Apus, and that is in force.
    pub(super) async fn verify(&self, token: &str) -> Result<Value, Refused> {
        let invalid = |error: jsonwebtoken::errors::Error| match error.kind() {
            ErrorKind::ExpiredSignature => Refused::Expired,
            _ => Refused::Invalid(error.to_string()),
        };
        let header = jsonwebtoken::decode_header(token).map_err(invalid)?;
        let fits = |(id, key): &&(Option<String>, DecodingKey)| {
            (header.kid.is_none() || *id == header.kid) && key.family().algorithms().contains(&header.alg)
        };
        let mut keys = self.keys().await?;
        if !keys.by_id.iter().any(|key| fits(&key)) {
            self.keys.forget(b"", |known| known.as_ref().is_ok_and(|it| it.fetched.elapsed() > RETRY_PAUSE));
            keys = self.keys().await?;
        }
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["aud", "exp", "iss", "sub"]);
        rules.set_audience(&[&self.settings.client_id]);
        rules.set_issuer(&[&self.settings.issuer]);
        rules.validate_nbf = true;
        let mut outcome = Err(Refused::Invalid("none of the provider's keys signed it".into()));
        for (_, key) in keys.by_id.iter().filter(fits) {
            outcome = outcome
                .or_else(|_| jsonwebtoken::decode(token, key, &rules).map(|it| it.claims).map_err(invalid));
        }
        outcome
    }

    /// Where to send a browser to sign in.
    pub async fn authorization_url(&self, journey: &Journey<'_>) -> Result<String, Refused> {
        let metadata = self.metadata().await?;
        let endpoint = metadata["authorization_endpoint"].as_str().unwrap_or_default();
        endpoint
            .parse::<Url>()
            .map_err(|cause| Refused::Unavailable(format!("authorization_endpoint: {cause}")))?;
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("response_type", "code")
            .append_pair("client_id", &self.settings.client_id)
            .append_pair("scope", format!("openid {}", self.settings.scopes.join(" ")).trim_end())
            .append_pair("redirect_uri", journey.redirect)
            .append_pair("state", &journey.state())
            .append_pair("nonce", &journey.state())
            .append_pair("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(journey.verifier)))
            .append_pair("code_challenge_method", "S256")
            .finish();
        Ok(format!("{endpoint}{}{query}", if endpoint.contains('?') { '&' } else { '?' }))
    }

    /// The claims of whoever came back with `code`.
    pub(super) async fn redeem(&self, code: &str, journey: &Journey<'_>) -> Result<Value, Refused> {
        let url = self.endpoint(self.settings.token_url.as_deref(), ("token_endpoint", "token_url")).await?;
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "authorization_code")
            .append_pair("client_id", &self.settings.client_id)
            .append_pair("code", code)
            .append_pair("redirect_uri", journey.redirect)
            .append_pair("code_verifier", journey.verifier)
            .finish();
        let answer = self.fetch(&url, Some(&form)).await?;
        let claims = self.verify(answer["id_token"].as_str().unwrap_or_default()).await?;
        let is_for_this_browser = claims["nonce"] == journey.state();
        is_for_this_browser.then_some(claims).ok_or_else(|| Refused::Invalid("it has another nonce".into()))
    }

    async fn keys(&self) -> Result<Arc<Keys>, Refused> {
        let find = async || {
            let document = match self.settings.keys.as_deref() {
                Some(path) if !path.contains("://") => {
                    let unreadable = |cause: String| Refused::Unavailable(format!("{path}: {cause}"));
                    let text =
                        tokio::fs::read_to_string(path).await.map_err(|it| unreadable(it.to_string()))?;
                    serde_json::from_str(text.trim_start_matches('\u{feff}'))
                        .map_err(|it| unreadable(it.to_string()))?
                }
                named => self.fetch(&self.endpoint(named, ("jwks_uri", "keys")).await?, None).await?,
            };
            let listed = document["keys"].as_array().into_iter().flatten();
            Ok(Arc::new(Keys { fetched: Instant::now(), by_id: listed.filter_map(signing_key).collect() }))
        };
        self.keys.get(b"", async || with_life(find().await)).await
    }

    async fn metadata(&self) -> Result<Arc<Value>, Refused> {
        let find = async || {
            let url =
                format!("{}/.well-known/openid-configuration", self.settings.issuer.trim_end_matches('/'));
            let url = url.parse().map_err(|cause| Refused::Unavailable(format!("issuer: {cause}")))?;
            self.fetch(&url, None).await.map(Arc::new)
        };
        self.metadata.get(b"", async || with_life(find().await)).await
    }

    /// Apus contacts only hosts that its settings name, so what the provider says counts only for its own.
    async fn endpoint(&self, named: Option<&str>, (field, setting): (&str, &str)) -> Result<Url, Refused> {
        let unusable = |cause| Refused::Unavailable(format!("{field}: {cause}"));
        if let Some(named) = named {
            return named.parse::<Url>().map_err(unusable);
        }
        let url: Url =
            self.metadata().await?[field].as_str().unwrap_or_default().parse().map_err(unusable)?;
        match (url.is_secure(), url.authority()) == (self.issuer.is_secure(), self.issuer.authority()) {
            true => Ok(url),
            false => Err(Refused::Unavailable(format!(
                "{url} is not on the issuer's host; name it in oidc.{setting}"
            ))),
        }
    }

    async fn fetch(&self, url: &Url, form: Option<&str>) -> Result<Value, Refused> {
        let failed = |cause: String| Refused::Unavailable(format!("{url}: {cause}"));
        let mut headers = Headers::default();
        if form.is_some() {
            headers.set("content-type", "application/x-www-form-urlencoded");
            if let Some(secret) = &self.settings.client_secret {
                let encoded =
                    |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
                let pair = format!("{}:{}", encoded(&self.settings.client_id), encoded(secret.reveal()));
                headers.set("authorization", format!("Basic {}", STANDARD.encode(pair)));
            }
        }
        let pool = Pool::new(self.site(url).map_err(failed)?, "provider");
        let (method, content) =
            form.map_or(("GET", Content::None), |form| ("POST", Content::Bytes(form.as_bytes())));
        let exchange = async {
            let mut answer =
                pool.send(method, url.target(), &headers, content).await.map_err(|it| it.to_string())?;
            if !answer.is_success() {
                let excerpt = answer.excerpt().await;
                return Err(format!("it answered {}: {excerpt}", answer.status));
            }
            let body = answer.bytes(ANSWER_BYTES_MAX).await.map_err(|it| it.to_string())?;
            serde_json::from_slice(&body).map_err(|it| it.to_string())
        };
        let silent = |_| Err(format!("no answer within {PATIENCE:?}"));
        tokio::time::timeout(PATIENCE, exchange).await.unwrap_or_else(silent).map_err(failed)
    }

    fn site(&self, url: &Url) -> Result<Arc<Site>, String> {
        let trust = Trust { cacert: self.settings.ca_file.clone().map(Into::into), insecure: false };
        Site::new(url, &trust).map_err(|cause| format!("{cause:#}"))
    }
}

/// A shared secret among public keys would let anyone sign.
fn signing_key(listed: &Value) -> Option<(Option<String>, DecodingKey)> {
    let jwk: Jwk = serde_json::from_value(listed.clone()).ok()?;
    let signs = matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
    let key =
        DecodingKey::from_jwk(&jwk).ok().filter(|key| signs && key.family() != AlgorithmFamily::Hmac)?;
    Some((jwk.common.key_id, key))
}

/// A failure is logged here, once for all who wait for it.
fn with_life<T>(outcome: Result<T, Refused>) -> (Result<T, Refused>, Duration) {
    let life = outcome
        .as_ref()
        .inspect_err(|failure| tracing::error!("{failure}"))
        .map_or(RETRY_PAUSE, |_| KEYS_LIFE);
    (outcome, life)
}
