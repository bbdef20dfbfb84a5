//! A machine whose disks misbehave as real ones may, and always the same way for the same seed.
//!
//! A [`Machine`] outlasts crashes. Each [`Process`] is one run on it, and is the [`super::Fs`].

mod inode;
mod machine;
mod process;
mod tree;

pub use self::machine::{Crash, Faults, Machine};
pub use self::process::Process;
