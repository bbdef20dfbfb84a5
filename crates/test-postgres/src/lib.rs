//! A throwaway PostgreSQL server for tests, on a free loopback port. Every failure panics.

mod client;
mod programs;

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal};

pub use crate::client::{OpenTransaction, sql, tool};
use crate::programs::{command, give_to_server, program, run};

const USER: &str = "apus";
/// Tests stop processes, never the machine, so they needn't wait for flushes.
const SETTINGS: &str = "listen_addresses = '127.0.0.1'
unix_socket_directories = ''
max_connections = 400
shared_buffers = 32MB
fsync = off";

/// The server stops and its files go when this is dropped, or when the process ends in any way.
pub struct Server {
    dir: PathBuf,
    port: u16,
    password: String,
    databases: AtomicU32,
    /// Cleans up once its standard input closes.
    watchdog: Child,
}

impl Server {
    pub fn start() -> Self {
        let mut server = Self::unstarted(std::iter::repeat_with(fastrand::alphanumeric).take(24).collect());
        let password_file = server.write_file("password", server.password.as_bytes());
        let options = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=password", "--username", USER];
        run(command(program("initdb"))
            .args(options)
            .arg("--pwfile")
            .arg(password_file)
            .arg(server.data_dir()));
        server.configure(SETTINGS);
        server.start_on_free_port();
        server
    }

    /// Starts a standby that follows this server asynchronously.
    pub fn start_standby(&self) -> Self {
        let mut standby = Self::unstarted(self.password.clone());
        let options = ["--no-sync", "--checkpoint=fast", "--write-recovery-conf", "--dbname", &self.url()];
        run(command(program("pg_basebackup")).args(options).arg("--pgdata").arg(standby.data_dir()));
        standby.start_on_free_port();
        standby
    }

    /// Starts a standby that every commit on this server then waits for.
    pub fn start_synchronous_standby(&self) -> Self {
        let standby = self.start_standby();
        self.configure("synchronous_standby_names = '*'");
        run(self.control().arg("reload"));
        let is_awaited = || sql(&self.url(), "SELECT sync_state FROM pg_stat_replication") == "sync";
        assert!((0..10_000).any(|_| is_awaited()), "the standby didn't connect:\n{}", standby.log());
        standby
    }

    /// The URL of the first database, `postgres`.
    pub fn url(&self) -> String {
        self.url_of(&[self], "postgres")
    }

    /// A URL with this server's user and password, and the addresses of `hosts`.
    pub fn url_of(&self, hosts: &[&Self], database: &str) -> String {
        let hosts: Vec<_> = hosts.iter().map(|host| format!("127.0.0.1:{}", host.port)).collect();
        format!("postgres://{USER}:{}@{}/{database}", self.password, hosts.join(","))
    }

    /// Creates an empty database, and gives its URL.
    pub fn new_database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        sql(&self.url(), &format!("CREATE DATABASE {name}"));
        self.url_of(&[self], &name)
    }

    /// Adds lines to postgresql.conf, for the next start.
    pub fn configure(&self, lines: &str) {
        let file = fs::File::options().append(true).open(self.data_dir().join("postgresql.conf"));
        writeln!(file.expect("postgresql.conf exists"), "{lines}").expect("postgresql.conf is writable");
    }

    /// Writes a file that only the server's user may read, such as a private key.
    pub fn write_file(&self, name: &str, contents: &[u8]) -> PathBuf {
        let path = self.dir.join(name);
        fs::write(&path, contents).expect("the server's folder is writable");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).expect("the file is ours");
        give_to_server(&path);
        path
    }

    /// Stops at once, as a crash would.
    pub fn stop(&self) {
        run(self.control().args(["stop", "--mode=immediate"]));
    }

    /// Starts again after `stop`, on the same port.
    pub fn start_again(&self) {
        assert!(self.try_start(), "PostgreSQL didn't start again:\n{}", self.log());
    }

    pub fn promote(&self) {
        run(self.control().arg("promote"));
    }

    /// Pauses every process of the server, leaving its sockets open.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    /// The server's own processes: the postmaster, then its children.
    pub fn processes(&self) -> Vec<i32> {
        let pid_file = fs::read_to_string(self.data_dir().join("postmaster.pid")).unwrap_or_default();
        let Some(postmaster) = pid_file.lines().next() else { return Vec::new() };
        let children = fs::read_dir("/proc").expect("/proc is mounted").flatten().filter_map(|entry| {
            let status = fs::read_to_string(entry.path().join("status")).ok()?;
            status
                .contains(&format!("\nPPid:\t{postmaster}\n"))
                .then(|| entry.file_name().into_string().ok())?
        });
        [postmaster.to_owned()].into_iter().chain(children).filter_map(|pid| pid.parse().ok()).collect()
    }

    fn unstarted(password: String) -> Self {
        let dir =
            tempfile::Builder::new().prefix("apus-postgres-").tempdir().expect("a scratch folder").keep();
        give_to_server(&dir);
        let script = r#"read -r _; "$0" stop --mode=immediate --pgdata "$1/data"; rm -rf "$1""#;
        let mut watchdog = command("sh".into());
        watchdog.args(["-c", script]).arg(program("pg_ctl")).arg(&dir).process_group(0);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self {
            watchdog: watchdog.spawn().expect("sh runs"),
            dir,
            port: 0,
            password,
            databases: AtomicU32::new(0),
        }
    }

    /// Another process can take the port before PostgreSQL does, so this tries several.
    fn start_on_free_port(&mut self) {
        for _ in 0..5 {
            let address = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
            self.port = address.expect("a free port").port();
            if self.try_start() {
                return;
            }
        }
        panic!("PostgreSQL didn't start:\n{}", self.log());
    }

    fn try_start(&self) -> bool {
        let mut start = self.control();
        start.args(["start", "-o", &format!("-p {}", self.port), "--log"]).arg(self.dir.join("log"));
        start.stdout(Stdio::null()).stderr(Stdio::null()).status().expect("pg_ctl runs").success()
    }

    fn control(&self) -> std::process::Command {
        let mut control = command(program("pg_ctl"));
        control.args(["--wait", "--timeout=120", "--pgdata"]).arg(self.data_dir());
        control
    }

    fn signal(&self, signal: Signal) {
        for pid in self.processes().into_iter().filter_map(Pid::from_raw) {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.join("data")
    }

    fn log(&self) -> String {
        fs::read_to_string(self.dir.join("log")).unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.thaw();
        // Waiting closes the watchdog's standard input first.
        let _ = self.watchdog.wait();
    }
}
