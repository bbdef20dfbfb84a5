//! `apus bench phases`, with swift-bench's flags.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::connect::EndpointFlags;
use super::output::Output;
use crate::files::parse_conf;
use crate::source::Source;
use crate::values;
use crate::workload::{Pace, Phases};

#[derive(clap::Args)]
#[command(mut_arg("stats_file", |flag| flag.short(None)))]
#[command(mut_arg("storage_url", |flag| flag.visible_short_alias('u')))]
pub struct Arguments {
    /// A swift-bench conf file. Flags beat what it says
    file: Option<PathBuf>,
    /// Users in every phase [default: 10]
    #[arg(short, long, value_name = "COUNT", value_parser = values::users)]
    concurrency: Option<usize>,
    /// Users that PUT
    #[arg(long, value_name = "COUNT", value_parser = values::users)]
    put_concurrency: Option<usize>,
    /// Users that GET
    #[arg(long, value_name = "COUNT", value_parser = values::users)]
    get_concurrency: Option<usize>,
    /// Users that DELETE
    #[arg(long, value_name = "COUNT", value_parser = values::users)]
    delete_concurrency: Option<usize>,
    /// Such as 4096, 64k or 10MB [default: 1]
    #[arg(short = 's', long, value_name = "SIZE", value_parser = values::size)]
    object_size: Option<u64>,
    /// Make sizes uniform from this one up to --object-size
    #[arg(short, long, value_name = "SIZE", value_parser = values::size)]
    lower_object_size: Option<u64>,
    /// Objects to PUT [default: 1000]
    #[arg(short, long, value_name = "COUNT", value_parser = values::positive_count)]
    num_objects: Option<u64>,
    /// GETs, each of an object at random [default: 10000]
    #[arg(short = 'g', long, value_name = "COUNT", value_parser = values::count)]
    num_gets: Option<u64>,
    /// Containers that the objects are spread over [default: 20]
    #[arg(short = 'C', long, value_name = "COUNT", value_parser = values::containers)]
    num_containers: Option<u64>,
    /// What the containers' names start with [default: a random one]
    #[arg(long, value_name = "NAME", value_parser = values::name)]
    container_name: Option<String>,
    /// The containers' storage policy
    #[arg(short = 'P', long, value_name = "NAME", value_parser = values::name)]
    policy_name: Option<String>,
    /// Leave the objects and containers on the server
    #[arg(short = 'x', long)]
    no_delete: bool,
    /// Wait this long before deleting
    #[arg(short, long, value_name = "SECONDS", value_parser = values::time)]
    delay: Option<Duration>,
    /// End the PUTs, and the GETs, after this long, even if their count isn't reached
    #[arg(short, long, value_name = "SECONDS", value_parser = values::positive_time)]
    run_seconds: Option<Duration>,
    /// Unless told otherwise, sign in to a Swift All In One: test:tester at localhost:8080
    #[arg(long)]
    saio: bool,
    #[arg(short, long, hide = true)]
    bench_clients: Vec<String>,
    #[command(flatten)]
    endpoint: EndpointFlags,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    output: Output,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        ensure!(
            self.bench_clients.is_empty(),
            "there are no remote clients: run this on each load machine with --start-at and --stats-file, \
             then add the files up with `apus bench report`"
        );
        let file = self.file.as_deref().map(|path| parse_conf(&Source::read(path)?)).transpose()?;
        let (phases, mut conf) = file.unwrap_or_default();
        if self.saio {
            conf.auth_url.get_or_insert("http://localhost:8080/auth/v1.0".parse()?);
            conf.user.get_or_insert("test:tester".into());
            conf.key.get_or_insert("testing".into());
        }
        let phases = self.adjust(phases)?;
        let target = self.endpoint.open(&conf)?;
        self.output.collect(|runs| phases.run(&target, &self.pace).map(|done| runs.extend(done)))
    }

    fn adjust(&self, file: Phases) -> Result<Phases> {
        let mut phases = Phases {
            put_users: self.put_concurrency.or(self.concurrency).unwrap_or(file.put_users),
            get_users: self.get_concurrency.or(self.concurrency).unwrap_or(file.get_users),
            delete_users: self.delete_concurrency.or(self.concurrency).unwrap_or(file.delete_users),
            objects: self.num_objects.unwrap_or(file.objects),
            gets: self.num_gets.unwrap_or(file.gets),
            containers: self.num_containers.unwrap_or(file.containers),
            container_name: self.container_name.clone().or(file.container_name),
            policy: self.policy_name.clone().or(file.policy),
            delete: file.delete && !self.no_delete,
            delay: self.delay.unwrap_or(file.delay),
            time_limit: self.run_seconds,
            ..file
        };
        if self.object_size.is_some() || self.lower_object_size.is_some() {
            let most = self.object_size.unwrap_or(*phases.sizes.end());
            let least = self.lower_object_size.unwrap_or(most);
            ensure!(
                least <= most,
                "--lower-object-size is above the upper size, {most}; raise --object-size"
            );
            phases.set_sizes(least..=most);
        }
        Ok(phases)
    }
}
