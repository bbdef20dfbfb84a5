//! An object store that speaks OpenStack Swift's API: its commands, its settings and the wiring of its parts.

pub mod commands;
pub mod process;
mod settings;

pub use settings::Settings;
