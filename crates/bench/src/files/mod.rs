//! Reading ssbench's scenario files and swift-bench's conf files.

mod conf;
mod json_line;
mod scenario;

pub use conf::{Conf, parse_conf};
pub use scenario::parse_scenario;
