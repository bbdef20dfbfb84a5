//! A disk on this machine: a folder with a label and a file for each copy.

mod allowance;
mod disk;
mod folder;
mod jobs;
mod label;

pub use self::disk::LocalDisk;
pub use self::folder::Folder;
pub use self::label::Label;
