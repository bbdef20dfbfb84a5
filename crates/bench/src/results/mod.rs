//! What was measured, in the shape that a result file has.

mod file;
mod latency;
mod limit;
mod merge;
mod run;
mod section;

pub use file::{load, save};
pub use latency::Latency;
pub use limit::{Limit, find_limit};
pub use merge::merge;
pub use run::{Cause, Parameter, Point, Row, Run, Second};
pub use section::{Ratio, Section, Series, sections};
