//! What a second try at opening keeps from the first, which failed on a copy of the log.

use std::io;
use std::path::PathBuf;

use super::history::History;
use super::sights::Sights;
use crate::Epoch;
use crate::embedded::log::survey::Unsteady;

#[derive(Default)]
pub struct Hindsight {
    unsteady: Vec<PathBuf>,
    acknowledged: Epoch,
    generation: u64,
}

impl Hindsight {
    pub fn is_second_try(&self) -> bool {
        !self.unsteady.is_empty()
    }

    pub fn blames_a_copy_for(&mut self, error: &io::Error) -> bool {
        if let Some(Unsteady { homes, .. }) = error.get_ref().and_then(|cause| cause.downcast_ref()) {
            tracing::error!(?homes, %error, "trying to open the catalog without these copies of its log");
            self.unsteady.clone_from(homes);
        }
        self.is_second_try()
    }

    pub fn leave_out_unsteady(&self, sights: &mut Sights) {
        for copy in sights.copies.extract_if(.., |copy| self.unsteady.contains(&copy.home)) {
            sights.unseen.insert(copy.home, io::Error::other("its log can't be read a second time"));
        }
    }

    /// The first try notes how far the log has come. The second is refused if it would settle for less.
    pub fn weigh(&mut self, history: &History, sights: &Sights, witnessed: Epoch) -> io::Result<()> {
        let (kept, generation) = (history.head.epoch, history.head.generation.number);
        if !self.is_second_try() {
            self.acknowledged = self.acknowledged.max(witnessed).max(sights.acknowledged());
            self.generation = self.generation.max(generation);
        } else if kept < self.acknowledged || generation < self.generation {
            return Err(io::Error::other(format!(
                "its latest commits are on a disk that is failing{}; start again, or if that disk is lost, run \
                 `apus salvage`",
                sights.complaints()
            )));
        }
        Ok(())
    }
}
