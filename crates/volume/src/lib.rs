//! The record format, volume files and the local disk.
