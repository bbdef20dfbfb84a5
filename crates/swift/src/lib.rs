//! The Swift API.
