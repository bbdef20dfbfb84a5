//! What the users do: a scenario's mix, or phases of one operation each.

mod objects;
mod phases;
mod population;
mod scenario;
mod target;

use anyhow::Result;
pub use phases::Phases;
pub use scenario::{Class, Scenario};
pub use target::{Pace, Target};

use crate::results::{Parameter, Point, Run};

#[derive(Clone)]
pub enum Workload {
    Scenario(Scenario),
    Phases(Phases),
}

impl Workload {
    pub fn run(&self, target: &Target, pace: &Pace) -> Result<Vec<Run>> {
        match self {
            Self::Scenario(scenario) => scenario.run(target, pace),
            Self::Phases(phases) => phases.run(target, pace),
        }
    }

    pub fn set(&mut self, Point { parameter, value }: Point) {
        match (self, parameter) {
            (Self::Scenario(it), Parameter::Size) => it.set_size(value),
            (Self::Scenario(it), Parameter::Users) => it.users = Some(value as usize),
            (Self::Scenario(it), Parameter::Containers) => it.containers = value,
            (Self::Phases(it), Parameter::Size) => it.set_sizes(value..=value),
            (Self::Phases(it), Parameter::Users) => it.set_users(value as usize),
            (Self::Phases(it), Parameter::Containers) => it.containers = value,
        }
    }
}
