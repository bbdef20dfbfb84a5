//! What stands behind the catalog: a check of it against the volumes, and salvage.

mod check;
mod hold;
mod salvage;

pub use self::check::{CheckReport, CopyPlace, Findings};
pub use self::hold::{HeldExpiry, HoldReview};
pub use self::salvage::{Order, Precautions, SalvageOptions, Salvaged, salvage, salvage_with_backup};
