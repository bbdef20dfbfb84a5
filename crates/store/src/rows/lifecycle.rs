use apus_blobs::rows::{Encoded, Row, parse};
use apus_catalog::Level;

use super::{v1, v2};
use crate::{AccountName, ContainerName, Lifecycle, Timestamp, Transition};

#[derive(Clone)]
pub(crate) struct LifecycleRow {
    /// When the rules are next applied. Moving it on is how a process takes the turn.
    pub due: Timestamp,
    pub account: AccountName,
    pub container: ContainerName,
    pub lifecycle: Lifecycle,
    pub transitions: Vec<Transition>,
}

impl Row for LifecycleRow {
    const NAME: &'static str = "a container's lifecycle rules";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO];

    fn encode(&self) -> Encoded {
        let Self { due, account, container, lifecycle, transitions } = self.clone();
        let base = v1::LifecycleRow { due, account, container, lifecycle };
        match transitions.is_empty() {
            true => Encoded::new::<Self>(1, &base),
            false => Encoded::new::<Self>(2, &v2::LifecycleRow { base, transitions }),
        }
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        let v2::LifecycleRow { base, transitions } = match version {
            1 => v2::LifecycleRow { base: parse(fields)?, transitions: Vec::new() },
            _ => parse(fields)?,
        };
        let v1::LifecycleRow { due, account, container, lifecycle } = base;
        Some(Self { due, account, container, lifecycle, transitions })
    }
}
