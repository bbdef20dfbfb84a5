//! What surrounds a store in a simulation, besides its disks.

mod catalog;
mod clock;
mod node;

pub use self::catalog::{CatalogFaults, FaultyCatalog};
pub use self::clock::TokioClock;
pub use self::node::{Node, Run};
