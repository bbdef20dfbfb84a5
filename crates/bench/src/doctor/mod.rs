//! What slows a node or makes its benchmarks noisy. Nothing here changes anything.

mod device;
mod finding;
mod folder;
mod kernel;
mod speed;

use std::path::Path;

pub use finding::{Finding, Topic, Verdict, text};
pub use folder::{Role, examine_folder};

pub fn examine_system() -> Topic {
    let open_files = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
    Topic { name: "System".into(), findings: kernel::examine(Path::new("/"), open_files), speed: None }
}

/// One of the kernel's little files.
fn setting(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}
