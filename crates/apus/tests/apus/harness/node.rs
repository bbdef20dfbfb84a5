//! A process of the binary.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};

use super::{Client, eventually, repository};

pub const USER: &str = "test:tester";
pub const KEY: &str = "testing";

/// A command line, its variables and the scratch folder that it runs in. Clones share the folder, so relative
/// paths, the default `apus-data` among them, last from one start to the next.
#[derive(Clone)]
pub struct Launch {
    folder: Arc<TempDir>,
    arguments: Vec<OsString>,
    variables: Vec<(String, OsString)>,
    preamble: Option<String>,
}

impl Launch {
    /// `apus COMMAND`, with nothing set.
    pub fn new(command: &str) -> Launch {
        let folder = Arc::new(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        Launch::within(folder, command)
    }

    fn within(folder: Arc<TempDir>, command: &str) -> Launch {
        Launch { folder, arguments: vec![command.into()], variables: Vec::new(), preamble: None }
    }

    /// `apus serve` on a free port, for [`USER`].
    pub fn serve() -> Launch {
        Launch::new("serve").args(["--listen", "127.0.0.1:0", "--user", &format!("{USER}:{KEY}")])
    }

    /// `apus serve` on a free port, with the users and settings of `examples/conformance.toml`.
    pub fn conformance() -> Launch {
        let settings = repository().join("examples/conformance.toml");
        Launch::new("serve").args(["--listen", "127.0.0.1:0", "--config"]).args([settings])
    }

    /// Another command in the same folder, with nothing set.
    pub fn beside(&self, command: &str) -> Launch {
        Launch::within(self.folder.clone(), command)
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Launch {
        self.arguments.extend(arguments.into_iter().map(|it| it.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Launch {
        self.variables.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Writes `apus.toml` and names it with `--config`.
    pub fn settings(self, toml: &str) -> Launch {
        fs::write(self.path("apus.toml"), toml).unwrap();
        self.args(["--config", "apus.toml"])
    }

    /// Runs a shell command first, such as `ulimit`, in the process that then becomes Apus.
    pub fn under(self, preamble: &str) -> Launch {
        Launch { preamble: Some(preamble.to_owned()), ..self }
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// Removes a stopped node's catalog from a data folder: the index, and the log that could rebuild it.
    pub fn lose_catalog(&self, data: &str) {
        fs::remove_dir_all(self.path(data).join("catalog")).unwrap();
        let _ = fs::remove_dir_all(self.path(data).join("catalog-log"));
    }

    pub fn command(&self) -> Command {
        // Another build shows whether a test fails on an earlier release.
        let binary = std::env::var("APUS_BINARY").unwrap_or(env!("CARGO_BIN_EXE_apus").to_owned());
        let binary = binary.as_str();
        let mut command = Command::new(if self.preamble.is_some() { "/bin/sh" } else { binary });
        if let Some(preamble) = &self.preamble {
            command.args(["-ec", &format!("{preamble}; exec \"$0\" \"$@\""), binary]);
        }
        command.args(&self.arguments).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env_clear().envs(self.variables.iter().cloned());
        command
    }

    /// Starts a server, and waits until it listens.
    #[track_caller]
    pub fn start(&self) -> Node {
        let mut process = Process::spawn(self.command());
        let address = eventually("the server listens", || {
            let ended = process.child.try_wait().unwrap();
            assert!(ended.is_none(), "the server ended with {ended:?}");
            process.address()
        });
        Node { launch: self.clone(), process, address }
    }

    /// What a command that must fail says.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let mut process = Process::spawn(self.command());
        let status = eventually("the command ends", || {
            assert!(process.address().is_none(), "the server started");
            process.child.try_wait().unwrap()
        });
        assert!(matches!(status.code(), Some(1 | 2)), "the command ended with {status}");
        process.output()
    }
}

/// Killed when dropped. A failing test shows what it printed.
struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    fn spawn(mut command: Command) -> Process {
        let output = NamedTempFile::new().unwrap();
        let append = || File::options().append(true).open(output.path()).unwrap();
        Process { child: command.stdout(append()).stderr(append()).spawn().unwrap(), output }
    }

    fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).unwrap()).into_owned()
    }

    fn address(&self) -> Option<SocketAddr> {
        let output = self.output();
        let (url, _) = output.split_once("listening on ")?.1.split_once('\n')?;
        url.split_once("://")?.1.parse().ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("---- apus printed ----\n{}", self.output());
        }
    }
}

/// A server that has begun to listen.
pub struct Node {
    process: Process,
    launch: Launch,
    address: SocketAddr,
}

impl Node {
    /// One node on default settings, for [`USER`].
    #[track_caller]
    pub fn start() -> Node {
        Launch::serve().start()
    }

    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn auth_url(&self) -> String {
        format!("http://{}/auth/v1.0", self.address)
    }

    /// Standard output and error so far.
    pub fn output(&self) -> String {
        self.process.output()
    }

    /// One of the files in which Linux describes the process, such as `status`.
    pub fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.process.child.id())).unwrap()
    }

    /// A path in the scratch folder as the process sees it, with the mounts that only it has.
    pub fn own_path(&self, relative: &str) -> PathBuf {
        format!("/proc/{}/cwd/{relative}", self.process.child.id()).into()
    }

    /// A client without a token, whose paths begin at the server's root.
    pub fn anonymous(&self) -> Client {
        Client::anonymous(self.address)
    }

    /// [`USER`]'s client, whose paths begin at the account.
    #[track_caller]
    pub fn client(&self) -> Client {
        self.anonymous().sign_in(USER, KEY)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.process.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the server ends", || self.process.child.try_wait().unwrap())
    }

    /// `kill -9`
    pub fn kill(&mut self) {
        self.process.child.kill().unwrap();
        self.wait();
    }

    /// SIGTERM, which must end in success.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        let status = self.wait();
        assert!(status.success(), "the server ended with {status}");
    }

    /// Starts again on the same data and a new port, after stopping if it still runs.
    #[track_caller]
    pub fn restart(&mut self) {
        if !self.has_ended() {
            self.stop();
        }
        *self = self.launch.start();
    }
}
