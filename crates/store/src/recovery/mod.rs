//! What stands behind the catalog: snapshots of it, a check of it against the volumes, and salvage.

mod check;
mod disks;
mod salvage;
mod snapshot;

pub use self::check::{CopyPlace, Findings};
pub use self::disks::FoundDisk;
pub use self::salvage::{Order, SalvageOptions, Salvaged, salvage, salvage_with_backup};
