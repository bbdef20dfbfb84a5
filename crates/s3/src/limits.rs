//! S3's limits, or Swift's where those are wider.

pub const KEY_BYTES: usize = 1024;
pub const METADATA_BYTES: usize = 4096;
pub const METADATA_ITEMS: usize = 90;
pub const HEADER_VALUE_BYTES: usize = 8192;
pub const LISTING_ENTRIES: usize = 1000;
pub const LISTED_BUCKETS: usize = 10_000;
pub const DELETIONS: usize = 1000;
/// For every part of an object but its last.
pub const PART_BYTES_MIN: u64 = 5 << 20;
/// For the XML that lists keys or parts.
pub const LIST_DOCUMENT_BYTES: usize = 4 << 20;
/// For any other XML.
pub const DOCUMENT_BYTES: usize = 64 << 10;
