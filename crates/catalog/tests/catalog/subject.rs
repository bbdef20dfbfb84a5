//! The catalogs that the contract is run against.

use std::any::Any;
use std::sync::Arc;

use apus_catalog::{Catalog, Embedded, Memory};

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

    pub fn proxy(&self, number: usize) -> Arc<dyn Catalog> {
        self.proxies[number % self.proxies.len()].clone()
    }
}

/// Makes a test of each named function, for each kind of catalog.
macro_rules! for_every_catalog {
    ($($test:ident),* $(,)?) => {
        crate::subject::for_every_catalog!(@ memory: $($test)*);
        crate::subject::for_every_catalog!(@ embedded: $($test)*);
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
