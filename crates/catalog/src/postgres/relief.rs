//! Further writers, for a process that has more commits than one backend of PostgreSQL keeps up with.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::address::Address;
use super::connection::Connection;
use super::failure::{disconnected, failed, within};
use super::progress::Progress;
use super::replication::Guard;
use super::schema;
use super::writer::{Commit, WAITING_MAX, Waiting, Writer};
use crate::{Error, Result};

const WRITERS_MAX: usize = 3;
/// A smaller batch spends too much of its time on the call itself.
const SHARE_MIN: usize = 128;
const OPENING_PATIENCE: Duration = Duration::from_secs(10);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(60);

pub struct Relief {
    primary: Address,
    control: Guard,
    progress: Arc<Progress>,
    /// That of the process's first writer.
    slot: i16,
    queues: Vec<mpsc::Sender<Commit>>,
    running: JoinSet<Error>,
    opening: JoinSet<Result<Writer>>,
    open_at: Instant,
}

impl Relief {
    pub fn new(primary: Address, control: Guard, progress: Arc<Progress>, slot: i16) -> Self {
        let (queues, running, opening) = Default::default();
        Self { primary, control, progress, slot, queues, running, opening, open_at: Instant::now() }
    }

    /// Takes shares of a backlog, and leaves one to the first writer. It fails once another writer has.
    pub fn relieve(&mut self, backlog: &mut Waiting) -> Result<()> {
        if let Some(ended) = self.running.try_join_next() {
            return Err(ended.unwrap_or_else(|_| disconnected()));
        }
        self.seat_new_writer();
        let wanted = (backlog.count() / SHARE_MIN).saturating_sub(1).min(WRITERS_MAX);
        if wanted > self.queues.len() && self.opening.is_empty() && Instant::now() >= self.open_at {
            self.open_writer();
        }
        let queues = &self.queues[..wanted.min(self.queues.len())];
        let share = backlog.count() / (queues.len() + 1);
        for queue in queues {
            // One that is still behind with its last share gets none.
            if queue.capacity() == queue.max_capacity()
                && let Ok(places) = queue.try_reserve_many(share)
            {
                places.zip(backlog.take_last(share)).for_each(|(place, it)| place.send(it));
            }
        }
        Ok(())
    }

    fn seat_new_writer(&mut self) {
        match self.opening.try_join_next().map(|opened| opened.unwrap_or_else(|_| Err(disconnected()))) {
            Some(Ok(writer)) => {
                let (queue, waiting) = mpsc::channel(WAITING_MAX);
                self.queues.push(queue);
                self.running.spawn(writer.run(waiting, None));
            }
            Some(Err(error)) => {
                tracing::debug!(%error, "commits go on without a further connection");
                self.open_at = Instant::now() + PAUSE_AFTER_REFUSAL;
            }
            None => {}
        }
    }

    fn open_writer(&mut self) {
        let (primary, control, progress) =
            (self.primary.clone(), self.control.clone(), self.progress.clone());
        let (first_slot, number) = (self.slot, self.queues.len() as i16 + 1);
        self.opening.spawn(within(OPENING_PATIENCE, async move {
            // Other processes can't start, or come back, without theirs.
            let has_room = "SELECT 2 * sum(numbackends) < current_setting('max_connections')::integer
                FROM pg_stat_database";
            let row = control.client().query_typed_one(has_room, &[]).await.map_err(failed)?;
            if !row.try_get::<_, bool>(0).map_err(failed)? {
                return Err(Error::Unavailable("half of PostgreSQL's connections are in use".into()));
            }
            let connection = Connection::open(&primary).await?;
            let slot = schema::claim_further_slot(&connection, first_slot, number, control.vouch()).await?;
            Writer::new(connection, slot, control, progress).await
        }));
    }
}
