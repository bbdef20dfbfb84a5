//! HTTP/1.1, written out here because Swift allows UTF-8 in the names of metadata, which hyper refuses.

mod answer;
mod connection;
mod error;
mod headers;
mod pool;

pub use self::answer::Answer;
pub use self::error::Error;
pub use self::headers::{Headers, header_value};
pub use self::pool::{Content, Pool};
