use bytes::Bytes;

/// The keys from `start`, inclusive, to `end`, exclusive. Empty if `end` isn't the greater.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub start: Bytes,
    pub end: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Range {
    /// Every key that starts with `prefix`.
    pub fn prefix(prefix: &[u8]) -> Self {
        let end = match prefix.iter().rposition(|&byte| byte != u8::MAX) {
            Some(last) => [&prefix[..last], &[prefix[last] + 1]].concat(),
            None => vec![u8::MAX; crate::KEY_BYTES_MAX + 1],
        };
        Self { start: Bytes::copy_from_slice(prefix), end: end.into() }
    }

    /// The catalog's own keys too.
    pub(crate) fn everything() -> Self {
        Self::prefix(&[]).from(Bytes::from_static(&[0]))
    }

    /// Keeps the keys that are `key` or greater.
    pub fn from(self, key: Bytes) -> Self {
        Self { start: self.start.max(key), end: self.end }
    }

    /// Keeps the keys greater than `key`.
    pub fn after(self, key: &[u8]) -> Self {
        self.from([key, &[0]].concat().into())
    }

    /// Keeps the keys less than `key`.
    pub fn before(self, key: Bytes) -> Self {
        Self { start: self.start, end: self.end.min(key) }
    }

    /// Leaves out the catalog's own keys, and cuts the bounds to a length that selects the same keys.
    pub(crate) fn clamped(mut self) -> Self {
        self.start.truncate(crate::KEY_BYTES_MAX + 1);
        self.end.truncate(crate::KEY_BYTES_MAX + 1);
        self.from(Bytes::from_static(&[1]))
    }

    pub fn is_empty(&self) -> bool {
        self.start >= self.end
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        &self.start[..] <= key && key < &self.end[..]
    }
}
