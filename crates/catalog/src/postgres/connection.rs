use std::future::poll_fn;
use std::ops::Deref;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::task::AbortHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client};

use super::address::Address;
use super::failure::{failed, tls_fault, within};
use crate::{Error, Result};

/// Set on every connection, whatever the server's defaults are.
///
/// A commit must wait for the standby, and the warning that it didn't must arrive.
/// Locks need READ COMMITTED to do their job. Every statement goes by an index, and a plan made while
/// the tables were small must too. The keepalives free the slot and locks of a vanished process.
const SETTINGS: &str = "
    SELECT set_config('synchronous_commit',
        CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);
    SET client_min_messages = warning;
    SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '3s'; SET statement_timeout = '30s'; SET idle_session_timeout = 0;
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET enable_indexscan = on;
    SET jit = off; SET max_parallel_workers_per_gather = 0;
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = '30s'";

/// A connection to a writable primary. Dropping it closes the socket, whatever is in flight.
pub struct Connection {
    client: Client,
    driver: AbortHandle,
}

impl Connection {
    pub async fn open(address: &Address) -> Result<Self> {
        let limit = address.config.get_connect_timeout().copied().unwrap_or_default();
        // Boxed, as a handshake has a large state, and a session opens five at once.
        within(limit, Box::pin(Self::open_patiently(address))).await.map_err(|error| match error {
            Error::Unavailable(cause) => Error::Unavailable(format!("{}: {cause}", address.name)),
            Error::Unusable(cause) => Error::Unusable(format!("{}: {cause}", address.name)),
            error => error,
        })
    }

    /// Tries every host at once.
    pub async fn find_primary(addresses: &[Address]) -> Result<(Self, &Address)> {
        let attempts = addresses.iter().map(|address| async move { (Self::open(address).await, address) });
        let mut attempts: FuturesUnordered<_> = attempts.collect();
        let (mut causes, mut needs_operator) = (Vec::new(), false);
        while let Some((result, address)) = attempts.next().await {
            match result {
                Ok(connection) => return Ok((connection, address)),
                Err(Error::Unavailable(cause)) => causes.push(cause),
                Err(Error::Unusable(cause)) => {
                    needs_operator = true;
                    causes.push(cause);
                }
                Err(error) => causes.push(error.to_string()),
            }
        }
        causes.sort();
        Err(if needs_operator { Error::Unusable } else { Error::Unavailable }(causes.join("; ")))
    }

    async fn open_patiently(address: &Address) -> Result<Self> {
        let (mut config, tls) = (address.config.clone(), address.tls.connector().await);
        if let Some(file) = address.password_file.clone() {
            let read = tokio::task::spawn_blocking(move || file.password()).await;
            if let Some(password) = read.map_err(|error| Error::Unavailable(error.to_string()))?? {
                config.password(password);
            }
        }
        let (client, mut socket) = match (config.connect(tls.clone()).await, address.second_mode) {
            (Err(first), Some(mode)) if has_no_common_tls(&first) || is_shut_out(&first) => {
                // Only an answer to the password says more than the first refusal did.
                let is_further =
                    |second: &tokio_postgres::Error| second.code().is_some() && !is_shut_out(second);
                let connected = config.ssl_mode(mode).connect(tls).await;
                connected.map_err(|second| failed(if is_further(&second) { second } else { first }))?
            }
            (connected, _) => connected.map_err(failed)?,
        };
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                // When the wait for a standby is cancelled, PostgreSQL warns and then reports success.
                // Hanging up leaves that commit's outcome unknown, which is the truth.
                if matches!(message, AsyncMessage::Notice(notice) if notice.file() == Some("syncrep.c")) {
                    break;
                }
            }
        });
        let connection = Self { client, driver: driver.abort_handle() };
        let query = "SELECT current_setting('transaction_read_only')::boolean,
            current_setting('server_version_num')::integer / 10000";
        let row = connection.query_typed_one(query, &[]).await.map_err(failed)?;
        match (row.try_get(0).map_err(failed)?, row.try_get::<_, i32>(1).map_err(failed)?) {
            (true, _) => Err(Error::Unavailable("PostgreSQL is a standby, or read-only".into())),
            (_, version @ ..15) => {
                Err(Error::Unusable(format!("it is PostgreSQL {version}; use 15 or later")))
            }
            _ => connection.batch_execute(SETTINGS).await.map_err(failed).map(|()| connection),
        }
    }
}

/// A certificate that is refused doesn't count, or its expiry would turn encryption off without a word.
fn has_no_common_tls(error: &tokio_postgres::Error) -> bool {
    tls_fault(error).is_some_and(|fault| !matches!(fault, rustls::Error::InvalidCertificate(_)))
}

/// By pg_hba.conf, which may take only connections with TLS, or only those without.
fn is_shut_out(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}
