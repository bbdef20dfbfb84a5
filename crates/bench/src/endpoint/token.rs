use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use apus_client::Trust;
use apus_client::sign_in::Credentials;
use parking_lot::RwLock;

use crate::client::Client;
use crate::progress::announce;

/// A store that refuses every token isn't asked for new ones more often than this.
const RENEWAL_GAP: Duration = Duration::from_secs(1);

/// The token that all users share, renewed by the first of them to be refused.
pub struct Token {
    /// The token and how many came before it.
    current: RwLock<(String, u64)>,
    credentials: Option<Credentials>,
    trust: Trust,
    last_renewal: tokio::sync::Mutex<Option<Instant>>,
    resent: AtomicU64,
}

impl Token {
    pub fn new(token: String, credentials: Option<Credentials>, trust: Trust) -> Self {
        let current = RwLock::new((token, 0));
        Self { current, credentials, trust, last_renewal: None.into(), resent: AtomicU64::new(0) }
    }

    pub fn authorize(&self, client: &mut Client) -> u64 {
        let (token, generation) = &*self.current.read();
        client.header("X-Auth-Token", token);
        *generation
    }

    pub fn resent(&self) -> u64 {
        self.resent.load(Ordering::Relaxed)
    }

    /// Whether there is now a newer token than the refused one, with which to send the request again.
    pub async fn renew(&self, refused_generation: u64) -> bool {
        let Some(credentials) = &self.credentials else { return false };
        let mut last_renewal = self.last_renewal.lock().await;
        if self.current.read().1 == refused_generation {
            if last_renewal.is_some_and(|time| time.elapsed() < RENEWAL_GAP) {
                return false;
            }
            announce("The token was refused with 401: signing in again.");
            let began = Instant::now();
            match credentials.sign_in(&self.trust).await {
                Ok(session) => {
                    *last_renewal = Some(began);
                    *self.current.write() = (session.token, refused_generation + 1);
                }
                Err(error) => {
                    *last_renewal = Some(Instant::now());
                    announce(&format!("{error:#}"));
                    return false;
                }
            }
        }
        self.resent.fetch_add(1, Ordering::Relaxed);
        true
    }
}
