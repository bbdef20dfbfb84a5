//! The subcommands of `apus bench`.

mod connect;
mod http;
mod output;
mod phases;
mod report;
mod scenario;
mod series;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run an ssbench scenario file: a mix of creates, reads, updates and deletes
    RunScenario(Box<scenario::Arguments>),
    /// Run a swift-bench conf file: PUT, then GET, then DELETE
    Phases(Box<phases::Arguments>),
    /// Request one URL many times, as ab does
    Http(Box<http::Arguments>),
    /// Run a workload at several object sizes, or numbers of users or containers
    Sweep(Box<series::Sweep>),
    /// Run a workload on several endpoints in alternating rounds, and give the ratios
    Compare(Box<series::Compare>),
    /// Show saved results as tables, CSV or a page of charts, adding up those of several load machines
    Report(Box<report::Arguments>),
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::RunScenario(arguments) => arguments.run(),
        Command::Phases(arguments) => arguments.run(),
        Command::Http(arguments) => arguments.run(),
        Command::Sweep(arguments) => arguments.run(),
        Command::Compare(arguments) => arguments.run(),
        Command::Report(arguments) => arguments.run(),
    }
}

/// For looking up names and signing in, before any load.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
