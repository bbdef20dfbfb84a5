//! Reading ssbench's scenario files and swift-bench's conf files.

mod conf;
mod json_line;
mod scenario;
mod text;
pub mod values;

pub use conf::{Conf, parse_conf};
pub use scenario::parse_scenario;
pub use text::{Source, read_bytes, read_text};
