//! Whether this process can take a write now, and the words for what keeps it from doing so.

mod probe;
mod problem;

pub use self::probe::Readiness;
pub(crate) use self::probe::{PATIENCE, Probe, within};
pub use self::problem::Problem;
