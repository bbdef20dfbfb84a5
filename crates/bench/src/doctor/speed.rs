//! A disk's ceiling, measured by appending as a volume does.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{OFlags, fcntl_setfl};
use serde::Serialize;

use crate::results::Latency;

pub const PAGE_BYTES: usize = 4096;
const PIECE_BYTES: usize = 4 << 20;
const FLUSHES: usize = 500;
/// For each of the three measurements.
const TIME_LIMIT: Duration = Duration::from_secs(3);

#[derive(Serialize)]
pub struct Speed {
    pub bytes: u64,
    pub write_bytes_per_second: f64,
    pub read_bytes_per_second: f64,
    /// Of a 4 KiB append and its `fdatasync`.
    pub flush_p50_ms: f64,
    pub flush_p99_ms: f64,
}

/// A file without a name, which goes when the process does, however that ends.
pub struct Probe {
    file: File,
    pub is_direct: bool,
}

impl Probe {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let file = tempfile::tempfile_in(folder)?;
        Ok(Self { is_direct: fcntl_setfl(&file, OFlags::DIRECT).is_ok(), file })
    }

    /// None if `most_bytes` is less than a page.
    pub fn measure(&self, most_bytes: u64) -> io::Result<Option<Speed>> {
        let piece_bytes = most_bytes.min(PIECE_BYTES as u64) as usize / PAGE_BYTES * PAGE_BYTES;
        if piece_bytes == 0 {
            return Ok(None);
        }
        let mut memory = vec![0; piece_bytes + PAGE_BYTES];
        fastrand::fill(&mut memory);
        let start = memory.as_ptr().align_offset(PAGE_BYTES);
        let piece = &mut memory[start..][..piece_bytes];

        let (began, mut written) = (Instant::now(), 0);
        while written + piece_bytes as u64 <= most_bytes && began.elapsed() < TIME_LIMIT {
            // No two pages are alike, for storage that would keep only one.
            piece.chunks_mut(PAGE_BYTES).for_each(|page| page[..8].copy_from_slice(&written.to_le_bytes()));
            self.file.write_all_at(piece, written)?;
            written += piece_bytes as u64;
        }
        self.file.sync_data()?;
        let write_bytes_per_second = written as f64 / began.elapsed().as_secs_f64();

        let (began, mut read) = (Instant::now(), 0);
        while read < written && (read == 0 || began.elapsed() < TIME_LIMIT) {
            self.file.read_exact_at(piece, read)?;
            read += piece_bytes as u64;
        }
        let read_bytes_per_second = read as f64 / began.elapsed().as_secs_f64();

        let (began, mut flushes) = (Instant::now(), Vec::new());
        while flushes.len() < FLUSHES.min(written as usize / PAGE_BYTES) && began.elapsed() < TIME_LIMIT {
            let began = Instant::now();
            self.file.write_all_at(&piece[..PAGE_BYTES], written + (flushes.len() * PAGE_BYTES) as u64)?;
            self.file.sync_data()?;
            flushes.push((began.elapsed().as_micros() as u64, 1));
        }
        let flushes = Latency::of(flushes.into_iter());
        let [flush_p50_ms, flush_p99_ms] =
            [50.0, 99.0].map(|percent| flushes.percentile(percent).unwrap_or(0.0));
        Ok(Some(Speed {
            bytes: written,
            write_bytes_per_second,
            read_bytes_per_second,
            flush_p50_ms,
            flush_p99_ms,
        }))
    }
}
