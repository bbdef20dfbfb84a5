//! Reading a tar archive as it arrives. Long names and attributes are bounded, since they may be compressed.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use apus_gateway::Body;
use async_compression::tokio::bufread::{BzDecoder, GzipDecoder};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use tar::{EntryType, Header, PaxExtensions};
use tokio::io::{AsyncRead, AsyncReadExt, Take};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::refusal::Refusal;

const BLOCK_BYTES: u64 = 512;
const CHUNK_BYTES: usize = 64 * 1024;
const MAX_EXTENSION_BYTES: u64 = 64 * 1024;
/// What isn't stored may unpack to this much, and to this many times the bytes that were sent.
const SKIPPED_BYTES_FREE: u64 = 16 << 20;
const SKIPPED_FACTOR: u64 = 100;

#[derive(Clone, Copy)]
pub enum Compression {
    None,
    Gzip,
    Bzip2,
}

pub struct Archive {
    /// Limited to what is left of the current entry.
    reader: Take<Pin<Box<dyn AsyncRead + Send>>>,
    padding: u64,
    received_bytes: Arc<AtomicU64>,
    skipped_bytes: u64,
}

impl Compression {
    /// What unpacking takes, with a chunk and an extended header.
    pub fn memory_bytes(self) -> usize {
        let state_bytes = match self {
            Self::None => 0,
            Self::Gzip => 64 << 10,
            Self::Bzip2 => 4 << 20,
        };
        state_bytes + CHUNK_BYTES + 2 * MAX_EXTENSION_BYTES as usize
    }
}

/// A regular file, whose content is next in the archive.
pub struct Member {
    pub name: Vec<u8>,
    pub size: u64,
    /// Its content is a map of holes and data, not the file's bytes.
    pub is_sparse: bool,
    pub attributes: Vec<(String, Vec<u8>)>,
}

impl Archive {
    pub fn new(body: Body, compression: Compression) -> Self {
        // Faults of the connection stay apart from faults of the archive.
        let received_bytes = Arc::<AtomicU64>::default();
        let counter = Arc::clone(&received_bytes);
        let body = body.inspect_ok(move |frame| _ = counter.fetch_add(frame.len() as u64, Ordering::Relaxed));
        let bytes = StreamReader::new(body.map_err(Refusal::from));
        // Parallel compressors write several streams in a row.
        let reader: Pin<Box<dyn AsyncRead + Send>> = match compression {
            Compression::None => Box::pin(bytes),
            Compression::Gzip => {
                let mut decoder = GzipDecoder::new(bytes);
                decoder.multiple_members(true);
                Box::pin(decoder)
            }
            Compression::Bzip2 => {
                let mut decoder = BzDecoder::new(bytes);
                decoder.multiple_members(true);
                Box::pin(decoder)
            }
        };
        Self { reader: reader.take(0), padding: 0, received_bytes, skipped_bytes: 0 }
    }

    /// Skips to the next regular file.
    pub async fn next_member(&mut self) -> Result<Option<Member>, Refusal> {
        self.find_member().await.map_err(invalid)
    }

    /// The current file's bytes. It ends in an error if the archive ends first.
    pub fn content(&mut self) -> impl Stream<Item = io::Result<Bytes>> + Send + Unpin {
        // The file's headers were worth reading.
        self.skipped_bytes = self.skipped_bytes.saturating_sub(8 * BLOCK_BYTES);
        let mut missing = self.reader.limit();
        let mut chunks =
            ReaderStream::with_capacity(&mut self.reader, CHUNK_BYTES.min(missing as usize).max(1));
        futures_util::stream::poll_fn(move |context| {
            let chunk = match std::task::ready!(Pin::new(&mut chunks).poll_next(context)) {
                None if missing > 0 => Some(Err(truncated())),
                chunk => chunk,
            };
            if let Some(Ok(bytes)) = &chunk {
                missing -= bytes.len() as u64;
            }
            std::task::Poll::Ready(chunk.map(|chunk| chunk.map_err(|error| invalid(error).into())))
        })
    }

    async fn find_member(&mut self) -> io::Result<Option<Member>> {
        let (mut long_name, mut pax) = (None, Vec::new());
        while let Some(header) = self.next_header().await? {
            let mut size = header.entry_size()?;
            let kind = header.entry_type();
            if kind.is_gnu_longname() {
                long_name = self.extension(size).await?.split(|&byte| byte == 0).next().map(Vec::from);
                continue;
            }
            if kind.is_pax_local_extensions() {
                pax = self.extension(size).await?;
                continue;
            }
            if kind.is_gnu_longlink() {
                self.enter(size);
                continue;
            }

            let mut name = long_name.take().unwrap_or_else(|| header.path_bytes().into_owned());
            let (mut is_sparse, mut attributes) = (kind.is_gnu_sparse(), Vec::new());
            // A binary attribute that holds a line break reads as malformed records, and is left out.
            for record in PaxExtensions::new(&std::mem::take(&mut pax)).flatten() {
                match record.key().unwrap_or_default() {
                    "path" => name = record.value_bytes().to_vec(),
                    "size" => {
                        size =
                            record.value().ok().and_then(|text| text.parse().ok()).ok_or_else(bad_header)?
                    }
                    key if key.starts_with("GNU.sparse.") => is_sparse = true,
                    key => attributes.push((key.to_owned(), record.value_bytes().to_vec())),
                }
            }
            let mut has_more_holes =
                kind.is_gnu_sparse() && header.as_gnu().is_some_and(|gnu| gnu.is_extended());
            while has_more_holes {
                let mut holes = tar::GnuExtSparseHeader::new();
                self.reader.get_mut().read_exact(holes.as_mut_bytes()).await?;
                self.count_skipped(BLOCK_BYTES)?;
                has_more_holes = holes.is_extended();
            }
            self.enter(size);
            let is_file = matches!(kind, EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse);
            if is_file && !name.ends_with(b"/") {
                return Ok(Some(Member { name, size, is_sparse, attributes }));
            }
        }
        // A compressor's checksum follows the archive's closing blocks. What lies beyond that is no concern.
        self.reader.set_limit(MAX_EXTENSION_BYTES);
        match tokio::io::copy(&mut self.reader, &mut tokio::io::sink()).await {
            Err(error) if error.to_string().contains("CRC") => Err(error),
            _ => Ok(None),
        }
    }

    async fn next_header(&mut self) -> io::Result<Option<Header>> {
        // A highly compressed archive can go on for long without waiting for the client.
        self.reader.set_limit(self.reader.limit().saturating_add(self.padding));
        while self.reader.limit() > 0 {
            let mut piece = (&mut self.reader).take(16 * CHUNK_BYTES as u64);
            match tokio::io::copy(&mut piece, &mut tokio::io::sink()).await? {
                0 => return Err(truncated()),
                count => self.count_skipped(count)?,
            }
        }
        self.count_skipped(BLOCK_BYTES)?;
        tokio::task::coop::consume_budget().await;

        let mut block = Vec::new();
        self.enter(BLOCK_BYTES);
        self.reader.read_to_end(&mut block).await?;
        if block.iter().all(|&byte| byte == 0) {
            return Ok(None);
        }
        if block.len() < BLOCK_BYTES as usize {
            return Err(io::Error::other("truncated header"));
        }
        let header = Header::from_byte_slice(&block);
        let mut expected = header.clone();
        expected.set_cksum();
        if header.cksum().map_err(|_| bad_header())? != expected.cksum()? {
            return Err(io::Error::other("bad checksum"));
        }
        Ok(Some(header.clone()))
    }

    /// A few kilobytes can unpack to gigabytes, which is work for nothing unless they are stored.
    fn count_skipped(&mut self, bytes: u64) -> io::Result<()> {
        self.skipped_bytes += bytes;
        if self.skipped_bytes
            > SKIPPED_BYTES_FREE + SKIPPED_FACTOR * self.received_bytes.load(Ordering::Relaxed)
        {
            return Err(Refusal::bad_request(
                "Too much of the archive can't be stored; leave those files out.",
            )
            .into());
        }
        Ok(())
    }

    fn enter(&mut self, size: u64) {
        self.reader.set_limit(size);
        self.padding = size.wrapping_neg() % BLOCK_BYTES;
    }

    async fn extension(&mut self, size: u64) -> io::Result<Vec<u8>> {
        if size > MAX_EXTENSION_BYTES {
            return Err(io::Error::other(format!(
                "an extended header is longer than {MAX_EXTENSION_BYTES} bytes"
            )));
        }
        self.count_skipped(size)?;
        let mut bytes = Vec::new();
        self.enter(size);
        self.reader.read_to_end(&mut bytes).await?;
        Ok(bytes)
    }
}

fn truncated() -> io::Error {
    io::Error::other("unexpected end of data")
}

fn bad_header() -> io::Error {
    io::Error::other("invalid header")
}

fn invalid(error: io::Error) -> Refusal {
    error.downcast().unwrap_or_else(|error| Refusal::bad_request(format!("Invalid Tar File: {error}")))
}
