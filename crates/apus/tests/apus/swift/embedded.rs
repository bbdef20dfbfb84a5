//! A server inside the test's own process.

use apus::gateway::Middleware;
use apus::store::Store;
use apus::{Server, Settings};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::harness::{Client, KEY, USER};

pub struct Embedded {
    pub client: Client,
    pub store: Store,
    pub runtime: Runtime,
    stop: oneshot::Sender<()>,
    running: JoinHandle<anyhow::Result<()>>,
    _folder: TempDir,
}

impl Embedded {
    pub fn start(middleware: Middleware) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let settings = Settings {
            listen: "127.0.0.1:0".into(),
            data: vec![folder.path().join("data")],
            users: vec![format!("{USER}:{KEY}").parse().unwrap()],
            ..Settings::default()
        };
        let runtime = Runtime::new().unwrap();
        let server = runtime.block_on(Server::open(settings)).unwrap();
        let (anonymous, store) = (Client::anonymous(server.address()), server.store().clone());
        let (stop, stopped) = oneshot::channel();
        let running = runtime.spawn(server.run(middleware, stopped));
        Self { client: anonymous.sign_in(USER, KEY), store, runtime, stop, running, _folder: folder }
    }

    pub fn stop(self) {
        drop((self.stop, self.store));
        self.runtime.block_on(self.running).unwrap().unwrap();
    }
}
