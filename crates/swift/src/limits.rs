//! Swift's default limits, which `/info` publishes. Lengths are in bytes.

pub const ACCOUNT_NAME: usize = 256;
pub const CONTAINER_NAME: usize = 256;
pub const OBJECT_NAME: usize = 1024;
pub const HEADER_VALUE: usize = 8192;
pub const REQUEST_LINE: usize = 8192;
pub const METADATA_NAME: usize = 128;
pub const METADATA_VALUE: usize = 256;
pub const METADATA_ITEMS: usize = 90;
pub const METADATA_TOTAL: usize = 4096;
pub const LISTING_ENTRIES: usize = 10_000;
pub const BULK_DELETES: usize = 10_000;
pub const BULK_FAILURES: usize = 1000;
pub const EXTRACTED_CONTAINERS: usize = 10_000;
pub const MANIFEST_SEGMENTS: usize = 1000;
pub const MANIFEST_BYTES: usize = 8 << 20;
/// Not one of Swift's: it bounds the memory that reading a manifest's JSON takes.
pub const MANIFEST_VALUES: usize = 100_000;
