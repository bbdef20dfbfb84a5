use std::cell::RefCell;
use std::sync::LazyLock;

/// Noise is this block again and again, each time masked with another key. That is as quick as a copy, and
/// leaves no repeat for compression or deduplication to find, within a body or between two.
static BLOCK: LazyLock<Vec<u8>> =
    LazyLock::new(|| (1..=BLOCK_BYTES / 8).flat_map(|word| scramble(!word).to_le_bytes()).collect());
const BLOCK_BYTES: u64 = 16 << 10;

thread_local! {
    static PIECE: RefCell<Vec<u8>> = RefCell::new(vec![0; 256 << 10]);
}

/// A request's body.
#[derive(Clone, Copy)]
pub enum Body<'a> {
    Plain(&'a [u8]),
    /// Incompressible bytes that follow from the seed, made as they are needed.
    Noise {
        seed: u64,
        length: u64,
    },
}

impl Default for Body<'_> {
    fn default() -> Self {
        Self::Plain(&[])
    }
}

impl Body<'_> {
    pub fn length(&self) -> u64 {
        match *self {
            Self::Plain(bytes) => bytes.len() as u64,
            Self::Noise { length, .. } => length,
        }
    }

    /// Lends up to `most` of the bytes from `position` on; none only at or past the end.
    pub(super) fn with_piece<T>(&self, position: u64, most: usize, take: impl FnOnce(&[u8]) -> T) -> T {
        let wanted = self.length().saturating_sub(position).min(most as u64) as usize;
        match *self {
            _ if wanted == 0 => take(&[]),
            Self::Plain(bytes) => take(&bytes[position as usize..][..wanted]),
            Self::Noise { seed, .. } => PIECE.with_borrow_mut(|piece| {
                let length = wanted.min(piece.len());
                fill(seed, position, &mut piece[..length]);
                take(&piece[..length])
            }),
        }
    }
}

/// A permutation of the numbers that looks random: the last step of SplitMix64.
pub fn scramble(number: u64) -> u64 {
    let number = (number ^ (number >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ (number >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ (number >> 31)
}

fn fill(seed: u64, mut position: u64, mut output: &mut [u8]) {
    while !output.is_empty() {
        let source = &BLOCK[(position % BLOCK_BYTES) as usize..];
        let (part, rest) = output.split_at_mut(source.len().min(output.len()));
        let key = scramble(scramble(seed).wrapping_add(position / BLOCK_BYTES));
        let key = key.rotate_right(position as u32 % 8 * 8);
        position += part.len() as u64;

        let (source_words, source_tail) = source[..part.len()].as_chunks::<8>();
        let (words, tail) = part.as_chunks_mut::<8>();
        for (word, source) in words.iter_mut().zip(source_words) {
            *word = (u64::from_le_bytes(*source) ^ key).to_le_bytes();
        }
        for ((byte, source), mask) in tail.iter_mut().zip(source_tail).zip(key.to_le_bytes()) {
            *byte = source ^ mask;
        }
        output = rest;
    }
}

/// Compares a download with a [`Body`] as it arrives.
pub struct BodyCheck<'a> {
    expected: Body<'a>,
    position: u64,
    differs: bool,
}

impl<'a> BodyCheck<'a> {
    pub fn new(expected: Body<'a>) -> Self {
        Self { expected, position: 0, differs: false }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && !self.differs {
            self.expected.with_piece(self.position, bytes.len(), |piece| {
                self.differs = piece.is_empty() || !bytes.starts_with(piece);
                self.position += piece.len() as u64;
                bytes = &bytes[piece.len()..];
            });
        }
    }

    pub fn matched(&self) -> bool {
        !self.differs && self.position == self.expected.length()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::{Body, BodyCheck, fill};

    fn noise(seed: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        fill(seed, 0, &mut bytes);
        bytes
    }

    #[test]
    fn only_the_exact_bytes_pass_the_check_however_they_are_cut() {
        let (right, longer) = (noise(7, 40_001), noise(7, 40_002));
        let mut flipped = right.clone();
        flipped[33_333] ^= 1;
        for body in [Body::Noise { seed: 7, length: 40_001 }, Body::Plain(&right)] {
            for cut in [3, 8, 1001, 16_384, 50_000] {
                let passes = |bytes: &[u8]| {
                    let mut check = BodyCheck::new(body);
                    bytes.chunks(cut).for_each(|chunk| check.feed(chunk));
                    check.matched()
                };
                assert!(passes(&right));
                assert!(!passes(&right[..40_000]) && !passes(&longer) && !passes(&flipped));
            }
        }
    }

    #[test]
    fn no_eight_bytes_repeat_within_a_body_or_between_bodies() {
        let bytes: Vec<u8> = (0..3).flat_map(|seed| noise(seed, 50_000)).collect();
        assert_eq!(bytes.windows(8).collect::<HashSet<_>>().len(), bytes.len() - 7);
    }
}
