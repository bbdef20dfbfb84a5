//! What surrounds a store in a simulation, besides its disks.

mod catalog;
mod clock;
mod network;
mod node;

pub use self::catalog::{CatalogFaults, FaultyCatalog, Hold, LATE_COMMIT_MAX};
pub use self::clock::TokioClock;
pub use self::network::{Cut, Network};
pub use self::node::{Node, Run};
