//! Objects: the handlers, and the typed steps that they share with every feature.

mod attributes;
mod copy;
mod delete;
mod get;
mod large;
mod names;
mod open;
mod post;
mod put;
mod removal;
mod symlink;
mod upload;
mod versions;

pub use attributes::new_attributes;
pub use copy::{is_copy, pull, push};
pub use delete::delete_requested;
pub use get::{get, serve};
pub use names::{DELETE_AFTER, DELETE_AT};
pub use open::open;
pub use post::post;
pub use put::put;
pub use removal::delete;
pub use upload::{destination, store};
