//! Access policies in Amazon's language: reading them, and finding the statement that decides a request.
//!
//! [`Policy::parse`] refuses whatever Apus can't enforce, so a policy that was stored means all that it says.
//! The crate does no I/O, and learns of a request only through [`Facts`].

mod action;
mod condition;
mod invalid;
mod json;
mod key;
mod pattern;
mod policy;
mod principal;
mod resource;
mod statement;

pub use crate::action::Action;
pub use crate::condition::parse_time;
pub use crate::invalid::Invalid;
pub use crate::key::{Fact, Facts, Key};
pub use crate::policy::{POLICY_BYTES_MAX, Policy, Purpose};
pub use crate::principal::Principal;
pub use crate::statement::{Effect, Request, Statement};
