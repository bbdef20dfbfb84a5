//! The ways in: tokens, temporary URLs, forms, container sync and CORS.

pub mod container_sync;
pub mod cors;
pub mod form_post;
pub mod keystone;
pub mod question;
pub mod sign_in;
mod signature;
pub mod temp_url;
