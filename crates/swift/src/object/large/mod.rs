//! Large objects: static ones, whose manifest lists their segments; dynamic ones, which name a prefix;
//! and S3's multipart objects, which show as static ones.

mod delete;
mod open;
mod parts;
mod put;
mod request;

pub use self::delete::delete;
pub use self::open::{requested_part, show};
pub use self::parts::open_part;
pub use self::put::{copy, import, put};
