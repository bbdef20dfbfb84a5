//! Objects: the handlers, and the typed steps that they share with every feature.

mod attributes;
mod delete;
mod get;
mod open;
mod post;
mod put;

pub use attributes::{DELETE_AFTER, DELETE_AT, new_attributes, present};
pub use delete::{delete, delete_addressed, delete_requested};
pub use get::{get, serve};
pub use open::{Content, Opened, open};
pub use post::post;
pub use put::{Destination, Upload, check_empty, created, put};
