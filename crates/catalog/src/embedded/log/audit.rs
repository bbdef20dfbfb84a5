//! Reading a copy from its disk, to learn of rot before the copy is needed.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::checkpoint::Reader;
use super::disks::Disks;
use super::replica::Replica;
use super::survey::read_segment;

/// Fails unless the replica alone could rebuild the index from each of its checkpoints.
pub async fn audit(disks: &Disks, replica: Arc<Replica>, bytes_per_second: u64) -> io::Result<()> {
    // The hash comes first, so that the files hold its frame.
    let (end, files) = (replica.flushed_hash(), replica.files.lock().clone());
    // Its folder stays locked for as long as it is held.
    let (is_lagging, replica) = (replica.lag_bytes() > 0, Arc::downgrade(&{ replica }));
    let pace =
        |bytes: u64| tokio::time::sleep(Duration::from_secs_f64(bytes as f64 / bytes_per_second as f64));
    let read = async {
        for checkpoint in &files.checkpoints {
            let mut reader = Reader::from_copies(checkpoint, [&files]);
            while let Some(frame) = reader.next_frame(disks).await? {
                pace(frame.stored_bytes as u64).await;
            }
        }
        let mut predecessors = BTreeMap::new();
        for (place, segment) in files.segments.iter().enumerate() {
            let frames = read_segment(disks, files.home(), &files, place).await?;
            predecessors.extend(frames.iter().map(|frame| (frame.hash, frame.header.previous)));
            pace(segment.bytes).await;
        }
        let Some((oldest, end)) = files.checkpoints.first().zip(end) else { return Ok(()) };
        let mut chain = std::iter::successors(Some(end), |hash| predecessors.get(hash).copied());
        // A copy that lags may not have got to its checkpoint yet.
        if chain.any(|hash| hash == oldest.position.hash) || (predecessors.is_empty() && is_lagging) {
            return Ok(());
        }
        Err(io::Error::new(io::ErrorKind::InvalidData, "a frame is damaged or missing"))
    };
    // Files that were trimmed meanwhile say nothing, and a new checkpoint has taken their place.
    let is_unchanged =
        || replica.upgrade().is_some_and(|it| it.files.lock().checkpoints == files.checkpoints);
    read.await.or_else(|error| if is_unchanged() { Err(error) } else { Ok(()) })
}
