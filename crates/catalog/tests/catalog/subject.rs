//! The catalogs that the contract is run against.

use std::any::Any;
use std::sync::{Arc, LazyLock};

use apus_catalog::{Catalog, Embedded, Memory, Postgres};
use apus_test_postgres::Server;
use futures_util::future::try_join_all;

/// For the tests that need a database and leave the server alone.
pub static SERVER: LazyLock<Server> = LazyLock::new(Server::start);

/// An empty catalog, as each of the proxies that share it sees it.
pub struct Subject {
    proxies: Vec<Arc<dyn Catalog>>,
    _home: Box<dyn Any>,
}

impl Subject {
    pub async fn memory() -> Self {
        Self { proxies: vec![Arc::new(Memory::new())], _home: Box::new(()) }
    }

    pub async fn embedded() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { proxies: vec![Arc::new(Embedded::open(dir.path()).unwrap())], _home: Box::new(dir) }
    }

    pub async fn logged() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let catalog =
            crate::log::real::create(&["a", "b", "c"].map(|name| dir.path().join(name)), None).await;
        Self { proxies: vec![Arc::new(catalog)], _home: Box::new(dir) }
    }

    /// The proxies start at once, so they race to create the schema.
    pub async fn postgres() -> Self {
        let url = SERVER.new_database();
        let proxies = try_join_all((0..3).map(|_| Postgres::connect(&url))).await.unwrap();
        Self { proxies: proxies.into_iter().map(|proxy| Arc::new(proxy) as _).collect(), _home: Box::new(()) }
    }

    pub fn proxy(&self, number: usize) -> Arc<dyn Catalog> {
        self.proxies[number % self.proxies.len()].clone()
    }
}

/// Makes a test of each named function, for each kind of catalog.
macro_rules! for_every_catalog {
    ($($test:ident),* $(,)?) => {
        crate::subject::for_every_catalog!(@ memory: $($test)*);
        crate::subject::for_every_catalog!(@ embedded: $($test)*);
        crate::subject::for_every_catalog!(@ logged: $($test)*);
        crate::subject::for_every_catalog!(@ postgres: $($test)*);
    };
    (@ $kind:ident: $($test:ident)*) => {
        mod $kind {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $test() {
                super::$test(&crate::subject::Subject::$kind().await).await;
            })*
        }
    };
}
pub(crate) use for_every_catalog;
