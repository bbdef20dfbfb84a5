use std::fmt::Debug;
use std::net::SocketAddr;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use apus::{auth, gateway, s3, store, swift};

use super::{any, gives};

fn cluster_settings() {
    let _ = apus::ClusterSettings {
        secret: any::<Option<auth::Key>>(),
        tls: any::<bool>(),
        listen: any::<Option<String>>(),
    };
    implements!(apus::ClusterSettings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + serde::de::DeserializeOwned);
}

fn server() {
    implements!(apus::Server: Send + Sync + Unpin);
    gives::<anyhow::Result<apus::Server>>(apus::Server::open(any::<apus::Settings>()));
    gives::<anyhow::Result<apus::Server>>(apus::Server::open_proxy(any::<apus::Settings>()));
    let _: fn(&apus::Server) -> SocketAddr = apus::Server::address;
    let _: fn(&apus::Server) -> &store::Store = apus::Server::store;
    let _: fn(&apus::Server) -> String = apus::Server::greeting;
    async fn run(it: apus::Server, middleware: gateway::Middleware, stop: impl Future) -> anyhow::Result<()> {
        apus::Server::run(it, middleware, stop).await
    }
}

fn settings() {
    let _ = apus::Settings {
        listen: any::<String>(),
        data: any::<Vec<PathBuf>>(),
        catalog: any::<Option<String>>(),
        region: any::<String>(),
        zone: any::<String>(),
        advertise: any::<Option<String>>(),
        cluster: any::<apus::ClusterSettings>(),
        shutdown_timeout: any::<Duration>(),
        repair_delay: any::<Duration>(),
        users: any::<Vec<auth::User>>(),
        policies: any::<Vec<store::PolicySettings>>(),
        access_log: any::<apus_admin::AccessLogSettings>(),
        console: any::<apus_admin::ConsoleSettings>(),
        metrics: any::<apus_admin::MetricsSettings>(),
        auth: any::<auth::Settings>(),
        http: any::<gateway::Settings>(),
        tls: any::<apus::TlsSettings>(),
        s3: any::<s3::Settings>(),
        store: any::<apus::StoreSettings>(),
        swift: any::<swift::Settings>(),
        wsgi: any::<apus_wsgi::Settings>(),
    };
    implements!(apus::Settings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + serde::de::DeserializeOwned + Default);
    let _: fn(Option<&Path>) -> anyhow::Result<apus::Settings> = apus::Settings::load;
}

fn store_settings() {
    let _ = apus::StoreSettings {
        cache_size: any::<bytesize::ByteSize>(),
        upload_memory: any::<bytesize::ByteSize>(),
        download_memory: any::<bytesize::ByteSize>(),
        disk_timeout: any::<Duration>(),
        audit_rate: any::<bytesize::ByteSize>(),
        upkeep_interval: any::<Duration>(),
        grace: any::<Duration>(),
        snapshot_interval: any::<Duration>(),
    };
    implements!(apus::StoreSettings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + Default);
}

fn tls_settings() {
    let _ = apus::TlsSettings { cert: any::<Option<PathBuf>>(), key: any::<Option<PathBuf>>() };
    implements!(apus::TlsSettings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Default + serde::de::DeserializeOwned);
}

fn functions_constants_and_aliases() {
    let _: fn() -> ExitCode = apus::commands::main;
    let _: fn(apus::Settings, gateway::Middleware) -> anyhow::Result<()> = apus::serve;
    let _: fn(apus::Settings, gateway::Middleware) -> anyhow::Result<()> = apus::serve_proxy;
}
