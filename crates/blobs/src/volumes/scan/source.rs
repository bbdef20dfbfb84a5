use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use apus_volume::{ALIGNMENT_BYTES, CopyName, Disk, Error, Result};

/// Stands for bytes that can't be read. Zeros would pass for padding.
pub(super) const UNREADABLE: u8 = 0xff;
/// Enough to close in on a few bad sectors. After more, pieces are given up whole.
const FAILURES_PER_READ_MAX: usize = 48;

/// One copy, read around its bad sectors and past the end of a file that was cut short.
pub(in crate::volumes) struct Source {
    pub disk: Arc<dyn Disk>,
    pub name: CopyName,
    timeout: Duration,
    missing_from: u64,
    pub passes_cache: bool,
}

impl Source {
    pub fn new(disk: Arc<dyn Disk>, name: CopyName, timeout: Duration) -> Self {
        Self { disk, name, timeout, missing_from: u64::MAX, passes_cache: false }
    }

    pub async fn read(&mut self, range: Range<u64>) -> Result<Vec<u8>> {
        let (mut bytes, mut pieces, mut failures) = (Vec::new(), vec![range], 0);
        while let Some(piece) = pieces.pop() {
            let length = (piece.end - piece.start) as usize;
            let error = match self.read_piece(piece.start, length).await? {
                Ok(read) if bytes.is_empty() && pieces.is_empty() => return Ok(read),
                Ok(read) => {
                    bytes.extend(read);
                    continue;
                }
                Err(error) => error,
            };
            let is_missing = matches!(error, Error::Missing);
            failures += usize::from(!is_missing);
            match middle(&piece)
                .filter(|_| piece.start < self.missing_from && failures <= FAILURES_PER_READ_MAX)
            {
                Some(middle) => pieces.extend([middle..piece.end, piece.start..middle]),
                None => {
                    if is_missing {
                        self.missing_from = self.missing_from.min(piece.start);
                    } else if self.within_time(self.disk.space()).await?.is_err() {
                        // A disk that is gone says nothing about its copies.
                        return Err(error);
                    }
                    bytes.resize(bytes.len() + length, UNREADABLE);
                }
            }
        }
        Ok(bytes)
    }

    async fn read_piece(&self, offset: u64, length: usize) -> Result<Result<Vec<u8>>> {
        if offset >= self.missing_from {
            return Ok(Err(Error::Missing));
        }
        let read = match self.passes_cache {
            true => self.disk.read_stored(self.name, offset, length),
            false => self.disk.read(self.name, offset, length),
        };
        self.within_time(read).await
    }

    /// A disk that hangs gets no second try.
    async fn within_time<T>(&self, operation: impl Future<Output = T>) -> Result<T> {
        let late = |_| Error::Failed(format!("no answer within {:?}", self.timeout));
        tokio::time::timeout(self.timeout, operation).await.map_err(late)
    }
}

/// A boundary of pages near the middle of `piece`, unless it lies within one page.
fn middle(piece: &Range<u64>) -> Option<u64> {
    let page = ALIGNMENT_BYTES as u64;
    let middle = (piece.start / page).midpoint(piece.end.div_ceil(page)) * page;
    (middle > piece.start).then_some(middle)
}
