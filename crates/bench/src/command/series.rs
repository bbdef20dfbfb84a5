//! `apus bench sweep` and `apus bench compare`: one workload, run many times.

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::connect::EndpointFlags;
use super::output::Output;
use super::scenario::WorkloadFlags;
use crate::engine::interrupted;
use crate::progress::note;
use crate::results::{Parameter, Point, Run};
use crate::values;
use crate::workload::{Pace, Target, Workload};

#[derive(clap::Args)]
#[command(mut_arg("vary", |flag| flag.required(true)))]
pub struct Sweep {
    #[command(flatten)]
    series: Series,
}

#[derive(clap::Args)]
#[command(mut_arg("rounds", |flag| flag.default_value("3")))]
#[command(mut_args(|flag| match flag.get_id().as_str() {
    "auth_url" | "storage_url" | "token" | "s3" | "label" => flag.hide(true),
    _ => flag,
}))]
pub struct Compare {
    /// Two or more, the baseline first. URL is an auth URL, or S3's with s3+ in front. The options user=, key=,
    /// key-env= and region= beat the flags; with token=, URL is a storage URL
    #[arg(required = true, num_args = 1.., value_name = "[NAME=]URL[,OPTION=VALUE...]")]
    endpoints: Vec<String>,
    #[command(flatten)]
    series: Series,
}

#[derive(clap::Args)]
#[command(mut_arg("scenario_file", |flag| flag.help("A scenario or conf file. The flags below beat what it says")))]
struct Series {
    /// What to vary: size=1k,64k,10MB or users=1,16,256 or containers=1,20000
    #[arg(long, value_name = "WHAT=VALUES", value_parser = points)]
    vary: Option<Points>,
    /// How many times to run everything
    #[arg(long, value_name = "COUNT", default_value = "1")]
    #[arg(value_parser = |text: &str| values::whole(text, 1..=1000))]
    rounds: u64,
    #[command(flatten)]
    workload: WorkloadFlags,
    #[command(flatten)]
    endpoint: EndpointFlags,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone)]
struct Points(Vec<Point>);

fn points(text: &str) -> Result<Points> {
    let (name, list) =
        text.split_once('=').context("write it as size=1k,64k or users=1,16 or containers=1,100")?;
    let (parameter, parse): (_, fn(&str) -> Result<u64>) = match name.trim().to_lowercase().as_str() {
        "size" | "sizes" => (Parameter::Size, values::size),
        "users" | "concurrency" => (Parameter::Users, |text| Ok(values::users(text)? as u64)),
        "containers" => (Parameter::Containers, values::containers),
        _ => bail!("only size, users or containers can vary"),
    };
    let mut points = Vec::new();
    for item in list.split(',') {
        let point = Point { parameter, value: parse(item)? };
        ensure!(!points.contains(&point), "{item} is listed twice; to repeat runs, pass --rounds");
        points.push(point);
    }
    Ok(Points(points))
}

impl Sweep {
    pub fn run(self) -> Result<ExitCode> {
        let (workload, conf) = self.series.workload.load()?;
        self.series.run(&workload, &[self.series.endpoint.open(&conf)?])
    }
}

impl Compare {
    pub fn run(self) -> Result<ExitCode> {
        ensure!(self.endpoints.len() >= 2, "a comparison needs two or more endpoints");
        let (workload, conf) = self.series.workload.load()?;
        let mut targets: Vec<Target> = Vec::new();
        for (number, endpoint) in (1..).zip(&self.endpoints) {
            let target = self.series.endpoint.pointed_at(endpoint).and_then(|flags| flags.open(&conf));
            let mut target = target.with_context(|| format!("endpoint {number}"))?;
            if targets.iter().any(|earlier| earlier.engine.endpoint == target.engine.endpoint) {
                target.engine.endpoint += &format!(" #{number}");
            }
            targets.push(target);
        }
        self.series.run(&workload, &targets)
    }
}

impl Series {
    fn run(&self, workload: &Workload, targets: &[Target]) -> Result<ExitCode> {
        let points: Vec<_> =
            self.vary.as_ref().map_or(vec![None], |it| it.0.iter().copied().map(Some).collect());
        self.output.collect(|runs| {
            for round in 1..=self.rounds as u32 {
                for point in &points {
                    self.run_round(workload.clone(), targets, round, *point, runs)?;
                }
            }
            Ok(())
        })
    }

    fn run_round(
        &self,
        mut workload: Workload,
        targets: &[Target],
        round: u32,
        sweep: Option<Point>,
        runs: &mut Vec<Run>,
    ) -> Result<()> {
        let mut heading = format!("Round {round} of {}", self.rounds);
        if let Some(point) = sweep {
            workload.set(point);
            heading += &format!(", {} = {}", point.parameter, point.value_text());
        }
        // Every other round goes backwards, so that a drift in the machine's speed favours no endpoint.
        let mut order: Vec<_> = targets.iter().collect();
        if round.is_multiple_of(2) {
            order.reverse();
        }
        for target in order.into_iter().take_while(|_| !interrupted()) {
            note(&format!("{heading}: {}", target.engine.endpoint));
            let done = workload.run(target, &self.pace)?;
            runs.extend(done.into_iter().map(|run| Run { sweep, round: Some(round), ..run }));
        }
        Ok(())
    }
}
