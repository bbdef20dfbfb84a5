//! One node: the store, the API and the listener, wired together.

pub(crate) mod added_folders;
mod backing;
mod buckets;
mod first_user;
pub(crate) mod folders;
pub(crate) mod local_access;
mod promptly;
mod storage;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use apus_admin::{Admin, Deliveries};
use apus_auth::Auth;
use apus_auth::rights::Providers;
use apus_gateway::{Middleware, Pipeline, Plain, Tls};
use apus_s3::{Beside, Foundation, S3};
use apus_store::{NodeRole, Store};
use apus_swift::Swift;
use apus_wsgi::Wsgi;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use self::first_user::FirstUser;
use self::local_access::LocalAccess;
pub(crate) use self::storage::serve_disks;
use crate::address;
use crate::cluster::{self, Sharing};
use crate::{Configuration, Settings, process, root_keys};

const LAST_SNAPSHOT_PATIENCE: Duration = Duration::from_secs(3);
const NO_USER: &str = "
There is no user yet. To make an admin, run this on this machine, with the same settings:

  apus user add ops:root --group .admin,.reseller_admin
";

/// As [`Configuration::serve`], with the newer settings at their defaults.
pub fn serve(settings: Settings, middleware: Middleware) -> Result<()> {
    Configuration::from(settings).serve(middleware)
}

/// As [`Configuration::serve_proxy`], with the newer settings at their defaults.
pub fn serve_proxy(settings: Settings, middleware: Middleware) -> Result<()> {
    Configuration::from(settings).serve_proxy(middleware)
}

impl Configuration {
    /// Runs a node as `apus serve` does, until SIGTERM or SIGINT.
    pub fn serve(self, middleware: Middleware) -> Result<()> {
        serve_as(NodeRole::ProxyAndStorage, self, middleware)
    }

    /// Runs as `apus proxy` does, until SIGTERM or SIGINT.
    pub fn serve_proxy(self, middleware: Middleware) -> Result<()> {
        serve_as(NodeRole::Proxy, self, middleware)
    }

    /// With no user in the settings, it makes one, or finds the one that it made.
    pub async fn open(self) -> Result<Server> {
        Server::open_as(NodeRole::ProxyAndStorage, self).await
    }

    /// A cluster's proxy, which has no disks.
    pub async fn open_proxy(self) -> Result<Server> {
        Server::open_as(NodeRole::Proxy, self).await
    }
}

fn serve_as(role: NodeRole, settings: Configuration, middleware: Middleware) -> Result<()> {
    process::prepare();
    process::block_on(async {
        let mut stop = std::pin::pin!(process::stop_signal()?);
        let server = tokio::select! {
            opened = Server::open_as(role, settings) => opened?,
            () = &mut stop => return Ok(()),
        };
        let _reopening = AbortOnDropHandle::new(tokio::spawn(process::on_hangup(server.reopener())?));
        // Nobody may be reading, which is no reason not to serve.
        let _ = io::stdout().write_all(server.greeting().as_bytes());
        server.run(middleware, stop).await
    })
}

/// A node whose store is open and whose port is bound. Clients wait until it runs.
pub struct Server {
    listener: apus_gateway::Server,
    store: Store,
    /// Serves this node's disks to a cluster for as long as it is held.
    _sharing: Option<Sharing>,
    apis: Beside<Swift>,
    tls: Option<Tls>,
    admin: Admin,
    _local_access: LocalAccess,
    wsgi: Option<Wsgi>,
    /// How to sign in, for the greeting.
    instructions: String,
    /// Empty in a proxy.
    data: Vec<PathBuf>,
    shutdown_timeout: Duration,
    is_lone: bool,
}

impl Server {
    /// As [`Configuration::open`], with the newer settings at their defaults.
    pub async fn open(settings: Settings) -> Result<Server> {
        Configuration::from(settings).open().await
    }

    /// As [`Configuration::open_proxy`], with the newer settings at their defaults.
    pub async fn open_proxy(settings: Settings) -> Result<Server> {
        Configuration::from(settings).open_proxy().await
    }

    async fn open_as(role: NodeRole, mut settings: Configuration) -> Result<Server> {
        let given = if role == NodeRole::Proxy { Vec::new() } else { settings.data.clone() };
        let data = tokio::task::spawn_blocking(move || added_folders::with_added(&given)).await?;
        settings.data.clone_from(&data);
        // What can be refused without the store is refused first, so that a mistake leaves no folder behind.
        let trial = Auth::new(&settings.auth, [0; 32], &settings.users)?;
        let providers =
            Providers::new(&settings.added.oidc, trial.resellers()).map_err(anyhow::Error::msg)?;
        let buckets = buckets::check(&settings.added.buckets)?;
        let (tls, scheme) = (settings.tls.open()?, settings.tls.scheme());
        let (wsgi, erasure) = (Wsgi::open(&settings.wsgi)?, settings.erasure()?);
        let roots = tokio::task::spawn_blocking({
            let (encryption, data) = (settings.added.encryption.clone(), data.clone());
            move || root_keys::load(&encryption, &data)
        })
        .await??;
        let mut endpoints = settings.endpoints()?;
        let cluster = backing::find_cluster(&settings, role).await?;
        let is_lone = cluster.is_none();
        root_keys::await_vault(roots.as_ref()).await;
        let listener = listen(&settings).await?;
        let (store, _sharing) =
            backing::open((&settings, roots.as_ref()), cluster, role, listener.address()).await?;
        if let Some(roots) = roots {
            store.unlock(roots).await?;
        }
        store.obey_read_only(settings.read_only_accounts());
        store.post_read_only().await?;
        for (policy, change) in erasure {
            store.follow_erasure_settings(&policy, change).await?;
        }

        let (alias, cluster_token) = (settings.alias(), cluster::admin_token(&settings, &store));
        let Configuration { settings, added } = settings;
        let Settings { mut users, auth, swift, s3, shutdown_timeout, .. } = settings;
        // A folder whose disk is away is left untouched, and keeps no node from starting.
        let folders = store.occupied_folders();
        if !users.is_empty()
            && let Err(error) = FirstUser::displace(&store, &folders).await
        {
            tracing::warn!(%error, "the first user is still in the catalog, where a proxy without users finds it");
        }
        let makes_user = users.is_empty() && !folders.is_empty();
        let first_user =
            if makes_user { Some(FirstUser::find_or_create(&store, &folders).await?) } else { None };
        users.extend(first_user.iter().map(|first| first.user.clone()));
        if users.is_empty() && !is_lone {
            users.extend(FirstUser::inherited(&store).await?);
        }
        let auth = Arc::new(Auth::new(&auth, store.token_secret(), &users)?);
        let home = users.first().map(|user| auth.identity_of(user)).transpose()?.map(|it| it.home);
        buckets::create(&store, home, &buckets, s3.global_bucket_names).await?;
        let instructions = match (&first_user, &added.access_key) {
            (Some(first), _) => first.instructions(scheme, listener.address(), &s3.region),
            (None, Some(id)) => {
                format!("\nS3, Swift and the console take the access key {id}, with its secret.\n")
            }
            (None, None) if users.is_empty() && store.users().await?.is_empty() => NO_USER.to_owned(),
            (None, None) => String::new(),
        };
        auth.trust(providers);
        let (storage_domains, upload_bytes_max) =
            ([&swift.storage_domains[..], &s3.domains].concat(), swift.max_file_size.as_u64());
        let swift = Swift::new(swift, auth.clone(), store.clone());
        endpoints.sync_info.take().into_iter().for_each(|realms| swift.advertise("container_sync", realms));
        let node = apus_admin::Node {
            store: store.clone(),
            auth: auth.clone(),
            configured_users: users,
            alias,
            cluster_token,
            certificate_expiry: tls.as_ref().map(Tls::expiry),
            connections: listener.connections(),
            storage_domains,
            metrics: settings.metrics,
            access_log: settings.access_log,
            audit_log: added.audit_log,
            console: settings.console,
        };
        let deliveries = Deliveries { endpoints, restrictions: swift.restrictions(), upload_bytes_max };
        let admin = Admin::open(node, deliveries).await?;
        let _local_access = LocalAccess::publish(&folders, scheme, listener.address(), admin.local_token());
        let foundation =
            Foundation { auth, store: store.clone(), restrictions: swift.restrictions(), upload_bytes_max };
        let apis = apis(swift, S3::new(s3, foundation), &admin);
        Ok(Server {
            listener,
            store,
            _sharing,
            apis,
            tls,
            admin,
            _local_access,
            wsgi,
            instructions,
            data,
            shutdown_timeout,
            is_lone,
        })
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
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("Apus is listening on {scheme}://{}\n{}", self.address(), self.instructions)
    }

    /// A function that reopens the access log and reads the TLS certificate again.
    fn reopener(&self) -> impl Fn() + Send + use<> {
        let (admin, reload_tls) = (self.admin.clone(), self.tls.as_ref().map(Tls::reloader));
        move || {
            admin.reopen_log();
            reload_tls.iter().for_each(|reload| reload());
        }
    }

    /// Serves until `stop` completes, lets running requests finish, and closes the store.
    pub async fn run(self, middleware: Middleware, stop: impl Future) -> Result<()> {
        let Server { listener, store, apis, tls, admin, wsgi, data, shutdown_timeout, is_lone, .. } = self;
        let middleware = wsgi.into_iter().fold(middleware, |layers, wsgi| wsgi.add_to(layers, apis.clone()));
        store.start_upkeep();
        let adding = AbortOnDropHandle::new(tokio::spawn(added_folders::watch(store.clone(), data)));
        let (drain, draining) = oneshot::channel::<()>();
        let _watching = AbortOnDropHandle::new(tokio::spawn(admin.clone().watch()));
        let delivering = AbortOnDropHandle::new(tokio::spawn(admin.feed().run()));
        let pipeline = admin.around(Pipeline::new(apis, middleware));
        let mut serving = match tls {
            Some(tls) => tokio::spawn(listener.run(pipeline, tls, draining)),
            None => tokio::spawn(listener.run(pipeline, Plain, draining)),
        };
        tokio::select! {
            _ = stop => drop(drain),
            ended = &mut serving => return ended.context("the listener failed"),
        }
        admin.feed().dismiss_listeners();
        match tokio::time::timeout(shutdown_timeout, serving).await {
            Ok(ended) => ended.context("the listener failed")?,
            Err(_) => tracing::warn!("cutting off the requests that outlasted shutdown_timeout"),
        }
        drop((adding, delivering));
        admin.close().await;
        if is_lone {
            store.snapshot_before_stopping(LAST_SNAPSHOT_PATIENCE).await;
        }
        store.close().await;
        Ok(())
    }
}

fn apis(swift: Swift, s3: S3, admin: &Admin) -> Beside<Swift> {
    swift.advertise("s3api", S3::capabilities());
    swift.attach(admin.office());
    s3.attach(admin.office());
    s3.beside(swift, Swift::recognises)
}

async fn listen(settings: &Settings) -> Result<apus_gateway::Server> {
    let address = address::resolve(&settings.listen).await?;
    let max_connections = process::affordable_connections(settings.http.max_connections);
    let bound = apus_gateway::Server::bind(
        address,
        apus_gateway::Settings { max_connections, ..settings.http.clone() },
    );
    bound.map_err(|error| address::refused(address, &error, "--listen"))
}
