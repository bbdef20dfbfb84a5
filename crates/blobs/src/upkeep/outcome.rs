use crate::Result;

/// The outcome of a step with several tasks, of which one's failure mustn't hold up the others.
#[must_use]
pub struct StepOutcome(pub Result<bool>);

impl StepOutcome {
    pub fn add(&mut self, outcome: Result<bool>) {
        if let Err(error) = &outcome {
            tracing::debug!(%error, "a task of upkeep failed");
        }
        if matches!((&self.0, &outcome), (Ok(false), _) | (Err(_), Ok(true))) {
            self.0 = outcome;
        }
    }
}

impl Default for StepOutcome {
    fn default() -> Self {
        Self(Ok(false))
    }
}

impl FromIterator<Result<bool>> for StepOutcome {
    fn from_iter<I: IntoIterator<Item = Result<bool>>>(outcomes: I) -> Self {
        let mut tasks = Self::default();
        outcomes.into_iter().for_each(|outcome| tasks.add(outcome));
        tasks
    }
}
