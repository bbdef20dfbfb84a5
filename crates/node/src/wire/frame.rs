//! A frame: two lengths, a head, a tag for those, a payload, and a tag for the payload.
//!
//! Tags are keyed for one direction of one connection and cover the frame's number, so a frame
//! that is changed, dropped, repeated or taken from elsewhere ends the connection.

use std::io::{self, ErrorKind};
use std::time::Duration;

use apus_volume::ALIGNMENT_BYTES;
use bytes::{BufMut, Bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, BufWriter, ReadHalf, WriteHalf};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use crate::Stream;

pub const PAYLOAD_BYTES_MAX: usize = 16 << 20;
const HEAD_BYTES_MAX: usize = 4096;
const LENGTHS_BYTES: usize = 6;
const TAG_BYTES: usize = blake3::OUT_LEN;
const BUFFER_BYTES: usize = 32 << 10;
/// An end with nothing to say sends an empty frame this often, so silence means that it is gone.
const BEAT: Duration = Duration::from_millis(500);

/// `held` is kept until the frame has been written.
pub struct Frame<H, T> {
    pub head: H,
    pub payload: Bytes,
    pub held: T,
}

pub struct FrameReader {
    stream: BufReader<ReadHalf<Box<dyn Stream>>>,
    tags: Tags,
    silent_beats_max: u32,
    head: Vec<u8>,
}

pub struct FrameWriter {
    stream: BufWriter<WriteHalf<Box<dyn Stream>>>,
    tags: Tags,
    head: Vec<u8>,
}

struct Tags {
    key: [u8; 32],
    count: u64,
}

impl Tags {
    /// Comparing two of these takes constant time.
    fn next(&mut self, bytes: &[u8]) -> blake3::Hash {
        self.count += 1;
        // The bytes come first, where they suit the hash's vector code.
        blake3::Hasher::new_keyed(&self.key).update(bytes).update(&self.count.to_le_bytes()).finalize()
    }

    fn verify(&mut self, bytes: &[u8], tag: &[u8]) -> io::Result<()> {
        if self.next(bytes) == *tag { Ok(()) } else { Err(invalid("a frame was altered or replayed")) }
    }
}

fn invalid(message: &'static str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message)
}

fn silent(patience: Duration) -> io::Error {
    io::Error::new(ErrorKind::TimedOut, format!("no sign of life for {patience:?}"))
}

impl FrameReader {
    pub(super) fn new(stream: ReadHalf<Box<dyn Stream>>, key: [u8; 32], patience: Duration) -> Self {
        Self {
            stream: BufReader::with_capacity(BUFFER_BYTES, stream),
            tags: Tags { key, count: 0 },
            silent_beats_max: patience.div_duration_f32(BEAT) as u32,
            head: Vec::new(),
        }
    }

    /// The next head, and the length of the payload that must be read after it.
    pub async fn head<H: DeserializeOwned>(&mut self) -> io::Result<(H, usize)> {
        let mut bytes = std::mem::take(&mut self.head);
        loop {
            bytes.clear();
            self.fill(&mut bytes, LENGTHS_BYTES).await?;
            let head_bytes = usize::from(u16::from_le_bytes([bytes[0], bytes[1]]));
            let payload_bytes = u32::from_le_bytes([bytes[2], bytes[3], bytes[4], bytes[5]]) as usize;
            if head_bytes > HEAD_BYTES_MAX || payload_bytes > PAYLOAD_BYTES_MAX {
                return Err(invalid("a frame is larger than the protocol allows"));
            }
            self.fill(&mut bytes, head_bytes + TAG_BYTES).await?;
            let (tagged, tag) = bytes.split_at(LENGTHS_BYTES + head_bytes);
            self.tags.verify(tagged, tag)?;
            if head_bytes + payload_bytes > 0 {
                let head = postcard::from_bytes(&tagged[LENGTHS_BYTES..]);
                self.head = bytes;
                return Ok((head.map_err(|_| invalid("a frame's head is malformed"))?, payload_bytes));
            }
        }
    }

    pub async fn payload(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut buffer = Vec::new();
        self.append_payload(&mut buffer, length).await.map(|()| buffer)
    }

    /// A payload that starts where direct I/O can write it from.
    pub async fn aligned_payload(&mut self, length: usize) -> io::Result<Bytes> {
        if length == 0 {
            return Ok(Bytes::new());
        }
        let mut buffer = Vec::<u8>::with_capacity(ALIGNMENT_BYTES + length + TAG_BYTES);
        let start = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT_BYTES;
        buffer.resize(start, 0);
        self.append_payload(&mut buffer, length).await?;
        Ok(Bytes::from(buffer).slice(start..))
    }

    async fn append_payload(&mut self, buffer: &mut Vec<u8>, length: usize) -> io::Result<()> {
        if length == 0 {
            return Ok(());
        }
        let start = buffer.len();
        self.fill(buffer, length + TAG_BYTES).await?;
        let (payload, tag) = buffer[start..].split_at(length);
        self.tags.verify(payload, tag)?;
        buffer.truncate(start + length);
        Ok(())
    }

    /// Silence is counted in beats, so that a pause of this process costs the other end only one.
    async fn fill(&mut self, buffer: &mut Vec<u8>, count: usize) -> io::Result<()> {
        buffer.reserve_exact(count);
        let (mut room, mut silent_beats) = (buffer.limit(count), 0);
        while room.has_remaining_mut() {
            match timeout(BEAT, self.stream.read_buf(&mut room)).await {
                Ok(Ok(0)) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection closed")),
                Ok(read) => silent_beats = read.map(|_| 0)?,
                Err(_) if silent_beats + 1 < self.silent_beats_max => silent_beats += 1,
                Err(_) => return Err(silent(BEAT * self.silent_beats_max)),
            }
        }
        Ok(())
    }
}

impl FrameWriter {
    pub(super) fn new(stream: WriteHalf<Box<dyn Stream>>, key: [u8; 32]) -> Self {
        let stream = BufWriter::with_capacity(BUFFER_BYTES, stream);
        Self { stream, tags: Tags { key, count: 0 }, head: Vec::new() }
    }

    /// Writes the queue's frames that are still `wanted`, until it closes. Frames that wait together
    /// share a system call. A frame that the other end doesn't take within `patience` ends it.
    pub async fn run<H: Serialize, T>(
        mut self,
        mut queue: UnboundedReceiver<Frame<H, T>>,
        patience: Duration,
        wanted: impl Fn(&H) -> bool,
    ) -> io::Result<()> {
        loop {
            let frame = match timeout(BEAT, queue.recv()).await {
                Ok(None) => return Ok(()),
                Ok(frame) => frame.filter(|frame| wanted(&frame.head)),
                Err(_) => None,
            };
            let (head, payload, held) = match frame {
                Some(Frame { head, payload, held }) => (Some(head), payload, Some(held)),
                None => (None, Bytes::new(), None),
            };
            self.lay_out(head, payload.len())?;
            let write = async {
                self.write(&payload).await?;
                if queue.is_empty() {
                    // Tasks that are ready to run get to add their frames.
                    tokio::task::yield_now().await;
                }
                if queue.is_empty() { self.stream.flush().await } else { Ok(()) }
            };
            timeout(patience, write).await.map_err(|_| silent(patience))??;
            drop(held);
        }
    }

    fn lay_out(&mut self, head: Option<impl Serialize>, payload_bytes: usize) -> io::Result<()> {
        self.head.clear();
        self.head.resize(LENGTHS_BYTES, 0);
        if let Some(head) = head {
            postcard::to_io(&head, &mut self.head).map_err(io::Error::other)?;
        }
        let head_bytes = (self.head.len() - LENGTHS_BYTES) as u16;
        self.head[..2].copy_from_slice(&head_bytes.to_le_bytes());
        self.head[2..LENGTHS_BYTES].copy_from_slice(&(payload_bytes as u32).to_le_bytes());
        let tag = self.tags.next(&self.head);
        self.head.extend_from_slice(tag.as_bytes());
        Ok(())
    }

    async fn write(&mut self, payload: &[u8]) -> io::Result<()> {
        self.stream.write_all(&self.head).await?;
        if !payload.is_empty() {
            self.stream.write_all(payload).await?;
            self.stream.write_all(self.tags.next(payload).as_bytes()).await?;
        }
        Ok(())
    }
}
