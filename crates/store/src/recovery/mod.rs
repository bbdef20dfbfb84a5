//! What stands behind the catalog: a check of it against the volumes, and salvage.

mod check;
mod salvage;

pub use self::check::{CopyPlace, Findings};
pub use self::salvage::{Order, SalvageOptions, Salvaged, salvage, salvage_with_backup};
