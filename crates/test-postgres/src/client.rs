//! PostgreSQL's own clients.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use crate::programs::{command, program, run};

fn psql(url: &str) -> Command {
    let mut psql = command(program("psql"));
    psql.args(["--no-psqlrc", "-qAt", "--set=ON_ERROR_STOP=1", "--dbname", url]);
    psql
}

/// Runs SQL in the database at `url`, and gives what it prints, unaligned and without headings.
pub fn sql(url: &str, statement: &str) -> String {
    run(psql(url).args(["--command", statement]))
}

/// Runs a program such as `pg_dump` on the database at `url`, and gives what it prints.
pub fn tool(name: &str, url: &str, arguments: &[&str]) -> String {
    run(command(program(name)).args(["--dbname", url]).args(arguments))
}

/// A transaction that keeps its snapshot and its locks until it is dropped, as a dump does.
pub struct OpenTransaction(Child);

impl OpenTransaction {
    pub fn begin(url: &str, statement: &str) -> Self {
        let mut psql = psql(url).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("psql runs");
        let input = psql.stdin.as_mut().expect("it is piped");
        writeln!(input, "BEGIN ISOLATION LEVEL REPEATABLE READ; {statement}; SELECT 'begun';")
            .expect("psql listens");
        let mut lines = BufReader::new(psql.stdout.as_mut().expect("it is piped")).lines();
        assert!(lines.any(|line| line.is_ok_and(|line| line == "begun")), "`{statement}` failed");
        Self(psql)
    }
}

impl Drop for OpenTransaction {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        let _ = self.0.wait();
    }
}
