//! `apus bench run-scenario`, with ssbench's flags.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::connect::EndpointFlags;
use super::output::Output;
use crate::files::{Conf, parse_conf, parse_scenario};
use crate::source::Source;
use crate::values;
use crate::workload::{Pace, Phases, Scenario, Workload};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    workload: WorkloadFlags,
    #[command(flatten)]
    endpoint: EndpointFlags,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    output: Output,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let scenario = self.workload.scenario(&Source::read(&self.workload.scenario_file)?)?;
        let target = self.endpoint.open(&Conf::default())?;
        self.output.collect(|runs| scenario.run(&target, &self.pace).map(|done| runs.extend(done)))
    }
}

/// Each beats what the file says.
#[derive(clap::Args)]
#[command(next_help_heading = "Workload")]
pub struct WorkloadFlags {
    /// The workload's file. The flags below beat what it says
    #[arg(short = 'f', long, value_name = "FILE")]
    scenario_file: PathBuf,
    /// Users, each with one connection and one request at a time
    #[arg(short, long, value_name = "COUNT", value_parser = values::users)]
    user_count: Option<usize>,
    /// Operations in all
    #[arg(short, long, alias = "operation-count", value_name = "COUNT", value_parser = values::positive_count)]
    op_count: Option<u64>,
    /// How long to run; beats --op-count
    #[arg(short, long, value_name = "SECONDS", value_parser = values::positive_time)]
    run_seconds: Option<Duration>,
    /// Containers that the objects are spread over
    #[arg(short, long, value_name = "COUNT", value_parser = values::containers)]
    container_count: Option<u64>,
    /// One size for every object, such as 4096, 64k or 10MB
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    object_size: Option<u64>,
    /// The containers' storage policy
    #[arg(short, long, value_parser = values::name)]
    policy: Option<String>,
    /// Leave the objects on the server
    #[arg(short, long)]
    keep_objects: bool,
    /// Have each object expire this long after it is written
    #[arg(long, value_name = "SECONDS", value_parser = values::whole_seconds)]
    delete_after: Option<Duration>,
}

impl WorkloadFlags {
    /// The file may be a scenario or a conf.
    pub fn load(&self) -> Result<(Workload, Conf)> {
        let source = Source::read(&self.scenario_file)?;
        if source.is_json() {
            return Ok((Workload::Scenario(self.scenario(&source)?), Conf::default()));
        }
        let (phases, conf) = parse_conf(&source)?;
        Ok((Workload::Phases(self.adjust(phases)?), conf))
    }

    fn scenario(&self, source: &Source) -> Result<Scenario> {
        let file = parse_scenario(source)?;
        let mut scenario = Scenario {
            users: self.user_count.or(file.users),
            operations: self.op_count.or(file.operations),
            duration: self.run_seconds.or(file.duration.filter(|_| self.op_count.is_none())),
            containers: self.container_count.unwrap_or(file.containers),
            policy: self.policy.clone().or(file.policy),
            delete_after: self.delete_after.or(file.delete_after),
            keep_objects: self.keep_objects,
            ..file
        };
        if let Some(size) = self.object_size {
            scenario.set_size(size);
        }
        Ok(scenario)
    }

    fn adjust(&self, file: Phases) -> Result<Phases> {
        ensure!(self.delete_after.is_none(), "--delete-after is for scenario files, and this is a conf");
        let mut phases = Phases {
            objects: self.op_count.unwrap_or(file.objects),
            gets: self.op_count.filter(|_| file.gets > 0).unwrap_or(file.gets),
            time_limit: self.run_seconds,
            containers: self.container_count.unwrap_or(file.containers),
            policy: self.policy.clone().or(file.policy),
            delete: file.delete && !self.keep_objects,
            ..file
        };
        if let Some(users) = self.user_count {
            phases.set_users(users);
        }
        if let Some(size) = self.object_size {
            phases.set_sizes(size..=size);
        }
        Ok(phases)
    }
}
