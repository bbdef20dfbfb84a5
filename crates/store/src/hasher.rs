//! MD5 of many uploads at once, across the SIMD lanes that this CPU has.
//!
//! One stream can't be hashed in parallel, but a core hashes eight nearly as fast as one.

use std::collections::VecDeque;
use std::sync::Arc;

use apus_blobs::Digest;
use bytes::{Buf, Bytes};
use md5_many::{Md5Many, Md5State};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{Error, Etag, Result};

/// Below this, meeting others costs more than it saves.
const SHARED_BYTES_MIN: usize = 512;
/// Up to this, a chunk that has no others to meet is hashed at once.
const LONE_BYTES_MAX: usize = 16 << 10;
/// How far each stream advances before others may join, and other tasks run.
const STEP_BYTES: usize = 128 << 10;
/// The widest kernels interleave three vectors.
const VECTORS: usize = 3;
/// A CPU with wider vectors has a kernel of this width too.
const NARROW_LANES: usize = 8;
const BLOCK_BYTES: usize = 64;

/// A hash in progress.
#[derive(Clone, Copy)]
struct Md5(Md5State);

pub(crate) struct Hasher {
    engine: Md5Many,
    workers_max: usize,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Job>,
    workers: usize,
}

struct Job {
    state: Md5State,
    rest: Bytes,
    reply: oneshot::Sender<Md5State>,
}

/// A hash that goes on whether or not it is awaited.
enum Hashing {
    Done(Md5),
    Queued(oneshot::Receiver<Md5State>),
}

/// The hash of one body. Each chunk is hashed while the next arrives.
pub(crate) struct Md5Stream<'a> {
    hasher: &'a Arc<Hasher>,
    hashing: Hashing,
    is_alone: bool,
}

impl Digest for Md5Stream<'_> {
    type Output = Etag;

    async fn update(&mut self, chunk: Bytes) -> Result<()> {
        let Md5(mut state) = self.hashing.wait().await?;
        self.hashing = if chunk.len() < SHARED_BYTES_MIN || (self.is_alone && chunk.len() <= LONE_BYTES_MAX) {
            state.update(&chunk);
            Hashing::Done(Md5(state))
        } else {
            self.hasher.extend(Md5(state), chunk)
        };
        Ok(())
    }

    async fn finish(&mut self) -> Result<Etag> {
        Ok(self.hashing.wait().await?.finish())
    }
}

impl Md5Stream<'_> {
    pub fn alone_if(self, is_alone: bool) -> Self {
        Self { is_alone, ..self }
    }
}

impl Md5 {
    pub fn new() -> Self {
        Self(Md5State::new())
    }

    pub fn finish(self) -> Etag {
        Etag(self.0.finalize())
    }
}

impl Job {
    fn hash_alone(&mut self, length: usize) {
        self.state.update(&self.rest[..length]);
        self.rest.advance(length);
    }
}

impl Hashing {
    pub async fn wait(&mut self) -> Result<Md5> {
        let md5 = match self {
            Self::Done(md5) => *md5,
            Self::Queued(state) => {
                Md5(state.await.map_err(|_| Error::Unavailable("the store is stopping".into()))?)
            }
        };
        *self = Self::Done(md5);
        Ok(md5)
    }
}

impl Hasher {
    pub fn new() -> Self {
        let threads = tokio::runtime::Handle::current().metrics().num_workers();
        Self { engine: Md5Many::new(), workers_max: threads.div_ceil(2), queue: Mutex::default() }
    }

    pub fn begin(self: &Arc<Self>) -> Md5Stream<'_> {
        Md5Stream { hasher: self, hashing: Hashing::Done(Md5::new()), is_alone: false }
    }

    /// Starts to add `data`, of a block or more, to a hash.
    fn extend(self: &Arc<Self>, Md5(state): Md5, data: Bytes) -> Hashing {
        let (reply, done) = oneshot::channel();
        let mut job = Job { state, rest: data, reply };
        // Lanes move in step only from the start of a block.
        job.hash_alone((state.bytes_hashed().wrapping_neg() % BLOCK_BYTES as u64) as usize);
        let mut queue = self.queue.lock();
        queue.waiting.push_back(job);
        // A second worker would only thin the lanes of the first, until those are full.
        if queue.workers == 0 || (queue.workers < self.workers_max && queue.waiting.len() > self.width()) {
            queue.workers += 1;
            drop(queue);
            tokio::spawn(self.clone().work());
        }
        Hashing::Queued(done)
    }

    fn width(&self) -> usize {
        self.engine.lanes() * VECTORS
    }

    async fn work(self: Arc<Self>) {
        let mut active: Vec<Job> = Vec::new();
        loop {
            // Uploads that are ready to run get to fill the lanes.
            tokio::task::yield_now().await;
            let mut hashed_bytes = 0;
            while hashed_bytes < STEP_BYTES * self.engine.lanes() {
                {
                    let mut queue = self.queue.lock();
                    let joining = queue.waiting.len().min(self.width() - active.len());
                    active.extend(queue.waiting.drain(..joining));
                    if active.is_empty() {
                        queue.workers -= 1;
                        return;
                    }
                }
                hashed_bytes += self.step(&mut active);
                if active.len() < self.width() && !active.is_empty() {
                    break;
                }
            }
        }
    }

    /// Advances every job, answers those that end, and returns the bytes hashed.
    fn step(&self, active: &mut Vec<Job>) -> usize {
        let shortest = active.iter().map(|job| job.rest.len()).min().unwrap_or(0);
        let length = shortest.min(STEP_BYTES) / BLOCK_BYTES * BLOCK_BYTES;
        if let [lone] = &mut active[..] {
            lone.hash_alone(length);
        } else {
            // The fast kernels take only whole vectors of equal inputs, so idle lanes hash for nobody.
            let vector = if active.len() <= NARROW_LANES { NARROW_LANES } else { self.engine.lanes() };
            let lanes = active.len().next_multiple_of(vector.min(self.engine.lanes()));
            let jobs = active.iter().cycle().take(lanes);
            let (mut states, inputs): (Vec<_>, Vec<_>) =
                jobs.map(|job| (job.state, &job.rest[..length])).unzip();
            self.engine.update_many(&mut states, &inputs);
            for (job, state) in active.iter_mut().zip(states) {
                job.state = state;
                job.rest.advance(length);
            }
        }
        let hashed_bytes = length * active.len();
        for job in active.iter_mut().filter(|job| job.rest.len() < BLOCK_BYTES) {
            job.hash_alone(job.rest.len());
        }
        for job in active.extract_if(.., |job| job.rest.is_empty()) {
            // The upload may have been cut off.
            let _ = job.reply.send(job.state);
        }
        hashed_bytes
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use apus_blobs::Digest as _;
    use futures_util::future::join_all;
    use md5::Digest;

    use super::Hasher;

    #[tokio::test]
    async fn streams_of_any_number_and_length_hash_as_the_reference_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let hasher = Arc::new(Hasher::new());
        for streams in [1, 2, 3, 7, 8, 9, 16, 25, 60] {
            let uploads = (0..streams).map(|_| {
                let pieces: Vec<Vec<u8>> = (0..3)
                    .map(|_| {
                        let length = [random.usize(..700), 4096, random.usize(..200_000)][random.usize(..3)];
                        let mut piece = vec![0; length];
                        random.fill(&mut piece);
                        piece
                    })
                    .collect();
                let hasher = &hasher;
                async move {
                    let mut md5 = hasher.begin().alone_if(streams % 3 == 0);
                    for piece in &pieces {
                        md5.update(piece.clone().into()).await.unwrap();
                    }
                    assert_eq!(md5.finish().await.unwrap().0[..], md5::Md5::digest(pieces.concat())[..]);
                }
            });
            join_all(uploads).await;
        }
    }
}
