//! The Swift API.

mod settings;

pub use settings::Settings;
