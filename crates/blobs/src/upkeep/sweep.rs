//! Freeing the chunks of content that died, or whose upload was abandoned, a grace period ago.

use std::sync::Arc;

use apus_catalog::{Row, Transaction};
use futures_util::{StreamExt, stream};

use super::{Portion, StepOutcome};
use crate::rows::{self, ContentId, ContentRow, ContentState, Pages, PutRow, References, keys};
use crate::{Context, Counter, Result, Timestamp};

const CONTENTS_AT_ONCE: usize = 32;

pub struct Sweep {
    pub(super) context: Arc<Context>,
}

impl Sweep {
    /// The time is surely `earliest` or later, whatever this process's clock shows.
    pub async fn step(&self, earliest: Timestamp) -> Result<bool> {
        let mut tasks = StepOutcome::default();

        for state in [ContentState::Pending, ContentState::Dead] {
            let own = Portion::of(&self.context).within(keys::contents(state));
            let mut pages = Pages::new(self.context.catalog(), own);
            while let Some(page) = pages.next().await? {
                let due = self.past_grace(state, page, earliest)?;
                let sweeps: Vec<_> = due.into_iter().map(|row| self.sweep_content(state, row)).collect();
                let outcomes: Vec<_> = stream::iter(sweeps).buffered(CONTENTS_AT_ONCE).collect().await;
                tasks.add(StepOutcome::from_iter(outcomes).0);
            }
        }
        tasks.0
    }

    fn past_grace(&self, state: ContentState, page: Vec<Row>, earliest: Timestamp) -> Result<Vec<Row>> {
        let (mut due, grace) = (Vec::new(), self.context.settings.grace);
        for (key, stored) in page {
            let ContentRow { touched } = rows::decode(&stored)?;
            // An upload may still be running, whether its clock is ahead or this one.
            let is_due = match state {
                ContentState::Pending => earliest.since(touched) >= grace,
                _ => self.context.has_waited(touched, grace),
            };
            if is_due {
                due.push((key, stored));
            }
        }
        Ok(due)
    }

    /// Every commit checks the row as it was seen, so an upload or download that renews it wins.
    async fn sweep_content(&self, state: ContentState, (key, stored): Row) -> Result<bool> {
        let content = ContentId(keys::last_id(&key)?);
        let dead = keys::content(ContentState::Dead, content);
        if state == ContentState::Pending {
            // Nobody can be reading it, so it keeps its age, and gets no second grace period.
            let mut transaction = Transaction::default();
            transaction.check(key.clone(), Some(stored.clone()));
            transaction.delete(key);
            transaction.put_row(dead, &rows::decode::<ContentRow>(&stored)?);
            return self.context.commit(transaction).await;
        }
        let (live, references) = (keys::content(ContentState::Live, content), References(content.0));
        while !self.context.is_rolled_back() {
            let mut transaction = Transaction::default();
            transaction.check(dead.clone(), Some(stored.clone()));
            transaction.check(live.clone(), None);
            references.check_none(&mut transaction);
            let is_last = rows::release_chunks(self.context.catalog(), content, &mut transaction).await?;
            if is_last {
                transaction.delete(dead.clone());
            }
            if !self.context.commit(transaction).await? {
                return references
                    .drop_hint_if_held(self.context.catalog(), (dead, stored), Some(live))
                    .await;
            }
            if is_last {
                self.context.count(Counter::SweptContents, 1);
                return Ok(true);
            }
        }
        Ok(false)
    }
}
