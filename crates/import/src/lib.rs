//! Moving in from another store: [`Import`] copies accounts over Swift's API, and [`config`] translates settings.
//!
//! An import keeps no state of its own. It compares the two sides' listings and makes up the difference, so
//! resuming after a kill and catching up with changes are the same thing as starting.

mod account;
mod census;
mod compare;
pub mod config;
mod container;
mod evidence;
mod import;
mod listing;
mod object;
mod plan;
mod properties;
mod remote;
mod run;
mod tally;
mod time;
mod workers;

pub use import::Import;
pub use remote::Side;
pub use tally::Summary;
