//! One node: the store, the API and the listener, wired together.

mod first_user;
mod folders;

use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use apus_auth::Auth;
use apus_gateway::{Middleware, Pipeline, Plain};
use apus_store::Store;
use apus_swift::Swift;
use tokio::sync::oneshot;

use self::first_user::FirstUser;
use crate::{Settings, process};

/// Runs a node as `apus serve` does, until SIGTERM or SIGINT.
pub fn serve(settings: Settings, middleware: Middleware) -> Result<()> {
    process::prepare();
    process::block_on(async {
        let stop = process::stop_signal()?;
        let server = Server::open(settings).await?;
        // Nobody may be reading, which is no reason not to serve.
        let _ = io::stdout().write_all(server.greeting().as_bytes());
        server.run(middleware, stop).await
    })
}

/// A node whose store is open and whose port is bound. Clients wait until it runs.
pub struct Server {
    listener: apus_gateway::Server,
    store: Store,
    swift: Swift,
    first_user: Option<FirstUser>,
    shutdown_timeout: Duration,
}

impl Server {
    /// With no user in the settings, it makes one, or finds the one that it made.
    pub async fn open(settings: Settings) -> Result<Server> {
        // What can be refused without the store is refused first, so that a mistake leaves no folder behind.
        Auth::new(&settings.auth, [0; 32], &settings.users)?;
        let listener = listen(&settings).await?;
        let store = folders::open_store(&settings).await?;

        let Settings { mut users, data, auth, swift, shutdown_timeout, .. } = settings;
        let first_user = users.is_empty().then(|| FirstUser::find_or_create(&data)).transpose()?;
        users.extend(first_user.iter().map(|first| first.user.clone()));
        let auth = Arc::new(Auth::new(&auth, store.token_secret(), &users)?);
        let swift = Swift::new(swift, auth, store.clone());
        Ok(Server { listener, store, swift, first_user, shutdown_timeout })
    }

    /// With the port that the system chose, if the settings gave 0.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Where the node listens and, if it made its own user, how to sign in.
    pub fn greeting(&self) -> String {
        let instructions = self.first_user.as_ref().map(|first| first.instructions(self.address()));
        format!("Apus is listening on http://{}\n{}", self.address(), instructions.unwrap_or_default())
    }

    /// Serves until `stop` completes, lets running requests finish, and closes the store.
    pub async fn run(self, middleware: Middleware, stop: impl Future) -> Result<()> {
        let Server { listener, store, swift, shutdown_timeout, .. } = self;
        let (drain, draining) = oneshot::channel::<()>();
        let mut serving = tokio::spawn(listener.run(Pipeline::new(swift, middleware), Plain, draining));
        tokio::select! {
            _ = stop => drop(drain),
            ended = &mut serving => return ended.context("the listener failed"),
        }
        match tokio::time::timeout(shutdown_timeout, serving).await {
            Ok(ended) => ended.context("the listener failed")?,
            Err(_) => tracing::warn!("cutting off the requests that outlasted shutdown_timeout"),
        }
        store.close().await;
        Ok(())
    }
}

async fn listen(settings: &Settings) -> Result<apus_gateway::Server> {
    let name = &settings.listen;
    let unusable = || format!("cannot listen on {name:?}, which must be HOST:PORT, as in 127.0.0.1:8080");
    let addresses = tokio::net::lookup_host(name.trim()).await.with_context(unusable)?;
    // Clients that are told `localhost` all reach 127.0.0.1, and not all of them ::1.
    let address = addresses.min_by_key(SocketAddr::is_ipv6).with_context(unusable)?;
    apus_gateway::Server::bind(address, settings.http.clone()).map_err(|error| {
        let cause = match error.kind() {
            ErrorKind::AddrInUse => "the port is already in use by another process".to_owned(),
            ErrorKind::AddrNotAvailable => "it is not an address of this machine".to_owned(),
            ErrorKind::PermissionDenied => "this user may not open that port".to_owned(),
            _ => error.to_string(),
        };
        anyhow!("cannot listen on {address}: {cause}; choose another with --listen")
    })
}
