//! The command line. Each command is a file with its `Arguments` and a `run`.

mod access;
mod account;
mod admin_flags;
mod bucket;
mod catalog;
mod check;
mod clock;
mod completions;
mod disk;
mod doctor;
mod drain;
mod encryption;
mod flags;
mod health;
mod hold;
mod import;
mod import_config;
mod import_people;
mod input;
mod key;
mod man_pages;
mod output;
mod overseer;
mod policy;
mod proxy;
mod repair;
mod replication;
mod report;
mod salvage;
mod serve;
mod status;
mod storage;
#[cfg(test)]
mod tests;
mod upgrade;
mod user;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// An object store that speaks OpenStack Swift's API and S3's.
#[derive(Parser)]
#[command(name = "apus", version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a whole store on this machine
    Serve(serve::Arguments),
    /// Serve a cluster's API, with no disks of its own
    Proxy(proxy::Arguments),
    /// Give this machine's disks to a cluster
    Storage(storage::Arguments),
    /// Show whether writes work and every volume has its copies, and what to do if not
    Status(status::Arguments),
    /// Exit with 0 if the node on this machine is ready, as a container's check does
    Health(health::Arguments),
    /// Add a disk to a running node
    Disk(disk::Arguments),
    /// Release the brakes on repair, or limit its rate
    Repair(repair::Arguments),
    /// Settle a doubt about the time of day
    Clock(clock::Arguments),
    /// Empty a disk or a node, and say when it may be pulled
    Drain(drain::Arguments),
    /// List and add storage policies, and set their copies
    Policy(policy::Arguments),
    /// Make and rotate the keys of encryption at rest, and encrypt what is older
    Encryption(encryption::Arguments),
    /// Follow an upgrade, and finish it
    Upgrade(upgrade::Arguments),
    /// Add, list, change and remove users
    User(user::Arguments),
    /// Give users keys that have a scope or an expiry, and end them
    Key(key::Arguments),
    /// Find out why a request is allowed or denied
    Access(access::Arguments),
    /// See what accounts store and use, set their quotas, and suspend them
    Account(account::Arguments),
    /// Link one account's bucket into another, for S3's clients
    Bucket(bucket::Arguments),
    /// Compare a bucket with its replicas, and mend them
    Replication(replication::Arguments),
    /// Print the script that completes these commands in a shell
    Completions(completions::Arguments),
    /// Write the man pages of these commands
    ManPages(man_pages::Arguments),
    /// Verify the catalog against the volumes, and name what is damaged
    Check(check::Arguments),
    /// Rebuild a lost catalog from its last snapshot and the newer records
    Salvage(salvage::Arguments),
    /// Work on the catalog
    Catalog(catalog::Arguments),
    /// Measure any Swift or S3 service
    #[command(subcommand)]
    Bench(apus_bench::Command),
    /// Say what slows this machine or makes its benchmarks noisy, changing nothing
    Doctor(doctor::Arguments),
    /// Copy accounts from a running Swift or buckets from an S3 store, or what has changed since the last time
    Import(Box<import::Arguments>),
    /// Turn Swift's configuration into settings for Apus
    ImportConfig(import_config::Arguments),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = CommandLine::parse().command;
    crate::process::prepare();
    let outcome = match command {
        Command::Serve(arguments) => serve::run(arguments),
        Command::Proxy(arguments) => proxy::run(arguments),
        Command::Storage(arguments) => storage::run(arguments),
        Command::Status(arguments) => status::run(arguments),
        Command::Health(arguments) => health::run(arguments),
        Command::Disk(arguments) => disk::run(arguments),
        Command::Repair(arguments) => repair::run(arguments),
        Command::Clock(arguments) => clock::run(arguments),
        Command::Drain(arguments) => drain::run(arguments),
        Command::Policy(arguments) => policy::run(arguments),
        Command::Encryption(arguments) => encryption::run(arguments),
        Command::Upgrade(arguments) => upgrade::run(arguments),
        Command::User(arguments) => user::run(arguments),
        Command::Key(arguments) => key::run(arguments),
        Command::Access(arguments) => access::run(arguments),
        Command::Account(arguments) => account::run(arguments),
        Command::Bucket(arguments) => bucket::run(arguments),
        Command::Replication(arguments) => replication::run(arguments),
        Command::Completions(arguments) => completions::run(arguments),
        Command::ManPages(arguments) => man_pages::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Salvage(arguments) => salvage::run(arguments),
        Command::Catalog(arguments) => catalog::run(arguments),
        Command::Bench(command) => apus_bench::run(command),
        Command::Doctor(arguments) => doctor::run(arguments),
        Command::Import(arguments) => import::run(*arguments),
        Command::ImportConfig(arguments) => import_config::run(arguments),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("apus: {error:#}");
        ExitCode::FAILURE
    })
}
