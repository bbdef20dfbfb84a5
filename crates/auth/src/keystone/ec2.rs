//! EC2 credentials, with which Keystone's users sign requests to S3.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use hmac::{Hmac, KeyInit, Mac};
use http::StatusCode;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::client::{Client, Question};
use super::rules::Rules;
use super::token::Token;
use super::{Keystone, Verdict};
use crate::{Identity, Key};

impl Keystone {
    /// The secret and the owner of an EC2 credential. The caller must still check the request's signature.
    /// It is `None` too if Keystone keeps secrets from the service user.
    pub async fn ec2_credential(&self, access_key: &str) -> Verdict<(Key, Arc<Identity>)> {
        let (access, project) = split(access_key);
        let find = || async {
            let verdict = find_credential(&self.client, &self.rules, access).await;
            self.with_life(verdict, |_| Duration::MAX)
        };
        let found = self.credentials.get(access.as_bytes(), find).await?;
        Ok(found.map(|(secret, identity)| (secret, self.rules.at_project(identity, project))))
    }

    /// Has Keystone check one signature, if it shows Apus no secrets. It shows none to an application credential.
    #[doc(hidden)]
    pub async fn ec2_signer(&self, access_key: &str, text: &[u8], signature: &str) -> Verdict<Arc<Identity>> {
        if !self.client.is_denied_secrets() {
            return Ok(None);
        }
        let (access, project) = split(access_key);
        let signer = find_signer(&self.client, &self.rules, access, (text, signature)).await;
        Ok(signer?.map(|identity| self.rules.at_project(identity, project)))
    }
}

/// As in Swift, `ACCESS:PROJECT` has a key work in another project's account, with no more rights.
fn split(access_key: &str) -> (&str, Option<&str>) {
    access_key.split_once(':').map_or((access_key, None), |(access, project)| (access, Some(project)))
}

/// Reads the secret, and signs with it to learn the roles. One answer so serves every signature.
async fn find_credential(client: &Client, rules: &Rules, access: &str) -> Verdict<(Key, Arc<Identity>)> {
    const TEXT: &[u8] = b"Apus";
    let answer =
        client.ask_for_secret(&format!("/credentials/{}", hex::encode(Sha256::digest(access)))).await?;
    let Some(secret) = answer.as_deref().and_then(secret_in) else { return Ok(None) };
    let Ok(mac) = Hmac::<sha1::Sha1>::new_from_slice(secret.reveal().as_bytes()) else { return Ok(None) };
    let signature = STANDARD.encode(mac.chain_update(TEXT).finalize().into_bytes());
    Ok(Some(secret).zip(find_signer(client, rules, access, (TEXT, &signature)).await?))
}

async fn find_signer(
    client: &Client,
    rules: &Rules,
    access: &str,
    (text, signature): (&[u8], &str),
) -> Verdict<Arc<Identity>> {
    let proof = json!({"access": access, "token": URL_SAFE.encode(text), "signature": signature});
    let question =
        Question { path: "/s3tokens", subject: None, body: json!({"credentials": proof}).to_string().into() };
    let answer = client.ask(question, &[StatusCode::UNAUTHORIZED, StatusCode::NOT_FOUND]).await?;
    answer.map(|body| Ok(Token::parse(&body, rules)?.identity)).transpose()
}

fn secret_in(answer: &[u8]) -> Option<Key> {
    let answer: Value = serde_json::from_slice(answer).ok()?;
    let blob: Value = serde_json::from_str(answer["credential"]["blob"].as_str()?).ok()?;
    blob["secret"].as_str().map(Key::new)
}
