//! Finds PostgreSQL's programs, and runs them as a user that they accept.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The user and group `nobody`. PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// The newest version in Debian's place, or else whatever is on the PATH.
pub fn program(name: &str) -> PathBuf {
    let installed = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let folders =
        installed.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists());
    folders.max().unwrap_or_default().join(name)
}

pub fn command(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.current_dir("/").env("HOME", "/nonexistent").stdin(Stdio::null());
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

pub fn give_to_server(path: &Path) {
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).expect("root may give a file away");
    }
}

pub fn run(command: &mut Command) -> String {
    let name = command.get_program().display().to_string();
    let output = command.output().unwrap_or_else(|error| {
        panic!("can't run {name}: {error}; the tests need PostgreSQL 15 or later (`apt install postgresql`)")
    });
    assert!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
