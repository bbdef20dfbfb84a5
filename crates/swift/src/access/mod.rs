//! Who may do what: tokens, ACLs, temporary URLs, forms and CORS.

pub mod acl;
mod admit;
pub mod cors;
pub mod form_post;
pub mod keystone;
pub mod sign_in;
mod signature;
pub mod temp_url;

pub use admit::Admitted;
pub use apus_gateway::Intent;
pub use signature::{KEY_NAMES, Scope};
