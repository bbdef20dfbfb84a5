//! The transit engine of Vault or OpenBao. Apus asks it for new keys and has it unwrap them, and never makes a key there.

use std::time::Duration;

use anyhow::{Context, ensure};
use apus_client::{Content, Headers, Pool, Site, Trust, Url};
use apus_store::{Error, KeyService, Result, Secret};
use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::settings::VaultSettings;

const PATIENCE: Duration = Duration::from_secs(5);
const ANSWER_BYTES_MAX: usize = 64 << 10;

pub(super) struct Vault {
    pool: Pool,
    settings: VaultSettings,
}

#[derive(Deserialize)]
struct Answer {
    data: Keys,
}

#[derive(Deserialize)]
struct Keys {
    plaintext: String,
    #[serde(default)]
    ciphertext: String,
}

impl Vault {
    /// `None` if the settings name none.
    pub fn new(settings: &VaultSettings) -> anyhow::Result<Option<Self>> {
        let Some(url) = &settings.url else { return Ok(None) };
        let url: Url = url.parse().context("encryption.vault.url")?;
        ensure!(
            settings.token.is_some() != settings.token_file.is_some(),
            "Vault needs one of encryption.vault.token and encryption.vault.token_file"
        );
        let is_path = settings.mount.split('/').all(apus_store::is_key_name);
        ensure!(
            is_path,
            "encryption.vault.mount must be a path such as transit, with no slash at either end"
        );
        let trust = Trust { cacert: settings.cacert.clone().map(Into::into), insecure: false };
        let site = Site::new(&url, &trust).context("encryption.vault.cacert")?;
        Ok(Some(Self { pool: Pool::new(site, "Vault server"), settings: settings.clone() }))
    }

    async fn token(&self) -> Result<String> {
        let token = match (&self.settings.token, &self.settings.token_file) {
            (_, Some(file)) => tokio::fs::read_to_string(file).await.map_err(|error| {
                Error::Unusable(format!("cannot read Vault's token in {}: {error}", file.display()))
            })?,
            (token, None) => token.as_ref().map(|token| token.reveal().to_owned()).unwrap_or_default(),
        };
        Ok(token.trim().to_owned())
    }

    /// `None` if Vault lacks the key, or it doesn't fit.
    async fn ask(&self, operation: &str, name: &str, body: Value) -> Result<Option<(Secret, String)>> {
        let (url, mut headers) = (&self.pool.site.url, Headers::default());
        headers.set("x-vault-token", self.token().await?);
        headers.set("content-type", "application/json");
        self.settings.namespace.iter().for_each(|namespace| headers.set("x-vault-namespace", namespace));
        let (target, body) =
            (format!("{}/v1/{}/{operation}/{name}", url.base_path(), self.settings.mount), body.to_string());
        let exchange = async || {
            let mut answer =
                self.pool.send("POST", &target, &headers, Content::Bytes(body.as_bytes())).await?;
            Ok::<_, apus_client::Error>((answer.status, answer.bytes(ANSWER_BYTES_MAX).await?))
        };
        // A connection that was kept may have died with a Vault that has since come back.
        let twice = async {
            match exchange().await {
                Err(_) => exchange().await,
                answered => answered,
            }
        };
        let away = |cause: String| Error::Unavailable(format!("Vault at {url} can't be used: {cause}"));
        let answered = tokio::time::timeout(PATIENCE, twice)
            .await
            .map_err(|_| away(format!("no answer within {PATIENCE:?}")))?;
        match answered.map_err(|error| away(error.to_string()))? {
            (200, text) => {
                let keys = serde_json::from_slice::<Answer>(&text).ok().map(|answer| answer.data);
                let keys = keys.and_then(|it| {
                    Some((Secret(STANDARD.decode(it.plaintext).ok()?.try_into().ok()?), it.ciphertext))
                });
                keys.map(Some).ok_or_else(|| away("its answer holds no key".into()))
            }
            (400, _) => Ok(None),
            (403, _) => Err(Error::Unusable(format!(
                "Vault at {url} refuses the token for {target}; renew it, or give it the right to update that path"
            ))),
            (404, _) => Err(Error::Unusable(format!(
                "Vault at {url} has no {target}; enable its transit engine, or set encryption.vault.mount"
            ))),
            (503, _) => Err(away("it is sealed, or has no active node".into())),
            (status, _) => Err(away(format!("it answers {status}"))),
        }
    }
}

#[async_trait]
impl KeyService for Vault {
    async fn generate(&self, name: &str) -> Result<Option<(Secret, Bytes)>> {
        let made = self.ask("datakey/plaintext", name, json!({ "bits": 256 })).await?;
        Ok(made.filter(|(_, wrapped)| !wrapped.is_empty()).map(|(key, wrapped)| (key, wrapped.into())))
    }

    async fn unwrap(&self, name: &str, wrapped: &[u8]) -> Result<Option<Secret>> {
        let body = json!({ "ciphertext": String::from_utf8_lossy(wrapped) });
        Ok(self.ask("decrypt", name, body).await?.map(|(key, _)| key))
    }
}
