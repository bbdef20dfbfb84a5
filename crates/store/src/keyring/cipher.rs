//! Every use of AES-256-GCM and HKDF-SHA-256, and why no nonce comes twice under one key.

use std::sync::OnceLock;

use apus_blobs::pieces::{Sealer, TAG_BYTES};
use apus_blobs::rows::ContentId;
use bytes::Bytes;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Salt};

use crate::model::{KeyId, Secret};
use crate::rows::ENVELOPE_OVERHEAD_BYTES;
use crate::{Entropy, Etag};

const SALT_BYTES: usize = 24;
/// An envelope starts with its key's id, a lane and a nonce.
const HEAD_BYTES: usize = size_of::<KeyId>() + 1 + NONCE_LEN;
const _: () = assert!(HEAD_BYTES + TAG_BYTES == ENVELOPE_OVERHEAD_BYTES);

/// Seals the pieces of one content, and no other: the nonce is just the piece's place.
pub(crate) struct PieceKey(LessSafeKey);

/// Seals envelopes, under random nonces. Those are safe for 2³² messages under one key, so each envelope takes one of
/// 256 *lanes* at random, which have keys of their own. A lane's key schedule is made once.
pub(super) struct EnvelopeKey {
    id: KeyId,
    secret: Secret,
    lanes: Box<[OnceLock<Box<LessSafeKey>>; 256]>,
}

fn schedule(secret: &Secret) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &secret.0).expect("a secret has the cipher's length"))
}

fn seal(key: &LessSafeKey, nonce: [u8; NONCE_LEN], context: &[u8], text: &mut [u8]) -> [u8; TAG_BYTES] {
    let tag = key.seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), Aad::from(context), text);
    let tag = tag.expect("nothing here is as long as GCM's limit");
    std::array::from_fn(|index| tag.as_ref()[index])
}

/// Opens what lies from `start` on, and drops its tag.
fn open(
    key: &LessSafeKey,
    nonce: [u8; NONCE_LEN],
    context: &[u8],
    (buffer, start): (&mut Vec<u8>, usize),
) -> Option<()> {
    let text =
        key.open_in_place(Nonce::assume_unique_for_key(nonce), Aad::from(context), &mut buffer[start..]);
    let end = start + text.ok()?.len();
    buffer.truncate(end);
    Some(())
}

impl Secret {
    fn derive(&self, purpose: &str, detail: &[u8]) -> Self {
        let (mut derived, info) = ([0; 32], [b"Apus ", purpose.as_bytes(), b"\0", detail]);
        let extracted = Salt::new(HKDF_SHA256, &[]).extract(&self.0);
        let filled = extracted.expand(&info, HKDF_SHA256).and_then(|output| output.fill(&mut derived));
        filled.expect("a secret has the hash's length");
        Self(derived)
    }

    /// Each use has a random salt, and so a key of its own.
    pub(super) fn wrap(&self, text: &[u8], entropy: &Entropy) -> Bytes {
        let salt: [u8; SALT_BYTES] = entropy.bytes();
        let mut wrapped = [&salt, text].concat();
        let tag = seal(&schedule(&self.derive("wrap", &salt)), [0; _], &[], &mut wrapped[SALT_BYTES..]);
        wrapped.extend(tag);
        wrapped.into()
    }

    /// `None` if another key wrapped it.
    pub(super) fn unwrap(&self, wrapped: &[u8]) -> Option<Vec<u8>> {
        let (salt, sealed) = wrapped.split_at_checked(SALT_BYTES)?;
        let mut text = sealed.to_vec();
        open(&schedule(&self.derive("wrap", salt)), [0; _], &[], (&mut text, 0)).map(|()| text)
    }

    pub(super) fn unwrap_secret(&self, wrapped: &[u8]) -> Option<Self> {
        self.unwrap(wrapped)?.try_into().ok().map(Self)
    }

    /// Equal for equal bytes, and tells nothing of them to whoever lacks this data key.
    pub(super) fn disguise(&self, md5: Etag) -> Etag {
        let derived = self.derive("etag", &md5.0);
        Etag(std::array::from_fn(|index| derived.0[index]))
    }
}

impl PieceKey {
    /// The data key of an object that came whole has sealed nothing else.
    pub fn of_whole(data_key: &Secret) -> Self {
        Self(schedule(data_key))
    }

    /// A part that is uploaded again has another content id, and so another key.
    pub fn of_part(data_key: &Secret, content: ContentId) -> Self {
        Self(schedule(&data_key.derive("part", &content.0)))
    }

    /// Opens the piece that lies from `start` on. `None` if it isn't the one that was sealed for this place.
    pub fn open(&self, place: (u64, bool), buffer: &mut Vec<u8>, start: usize) -> Option<()> {
        open(&self.0, Self::nonce(place), &[], (buffer, start))
    }

    fn nonce((index, is_last): (u64, bool)) -> [u8; NONCE_LEN] {
        let mut nonce = [0; NONCE_LEN];
        nonce[..8].copy_from_slice(&index.to_be_bytes());
        nonce[NONCE_LEN - 1] = is_last.into();
        nonce
    }
}

impl Sealer for PieceKey {
    fn seal(&self, place: (u64, bool), piece: &mut [u8]) -> [u8; TAG_BYTES] {
        seal(&self.0, Self::nonce(place), &[], piece)
    }
}

impl EnvelopeKey {
    pub fn new(id: KeyId, secret: Secret) -> Self {
        Self { id, secret, lanes: Box::new([const { OnceLock::new() }; _]) }
    }

    fn lane(&self, lane: u8) -> &LessSafeKey {
        self.lanes[usize::from(lane)].get_or_init(|| Box::new(schedule(&self.secret.derive("lane", &[lane]))))
    }

    /// Seals what `write` appends. It opens only in the same `context`.
    pub fn seal(&self, context: &[u8], entropy: &Entropy, write: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Bytes {
        let random @ [lane, nonce @ ..] = entropy.bytes::<{ 1 + NONCE_LEN }>();
        let mut envelope = Vec::with_capacity(192);
        envelope.extend(self.id.iter().chain(&random));
        envelope = write(envelope);
        let tag = seal(self.lane(lane), nonce, context, &mut envelope[HEAD_BYTES..]);
        envelope.extend(tag);
        envelope.into()
    }

    pub fn open(&self, context: &[u8], envelope: &[u8]) -> Option<Vec<u8>> {
        let (&[lane, nonce @ ..], sealed) =
            envelope.strip_prefix(&self.id)?.split_first_chunk::<{ 1 + NONCE_LEN }>()?;
        let mut text = sealed.to_vec();
        open(self.lane(lane), nonce, context, (&mut text, 0)).map(|()| text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Python's `cryptography` and `hmac` sealed these, in the layouts of docs/format.md.
    #[test]
    fn what_another_implementation_has_sealed_opens() {
        let (secret, text) = (Secret([1; 32]), Some(b"text".to_vec()));
        let bytes = |hex: &str| hex::decode(hex).unwrap();
        let piece = |key: PieceKey, place, hex| {
            let mut piece = bytes(hex);
            key.open(place, &mut piece, 0).map(|()| piece)
        };
        let (whole, part) = (PieceKey::of_whole(&secret), PieceKey::of_part(&secret, ContentId([3; 16])));
        assert_eq!(piece(whole, (300, true), "55516a7ef556c501b74319267e0dcbb844cdbd0d"), text);
        assert_eq!(piece(part, (0, false), "343f6588fc55e942424a9577d8e664556eedef20"), text);
        let wrapped =
            "0505050505050505050505050505050505050505050505051245f80f7f50f7d541b6d88fae4971dd323c83e6";
        assert_eq!(secret.unwrap(&bytes(wrapped)), text);
        assert_eq!(hex::encode(secret.disguise(Etag([4; 16])).0), "728221e52261b387b7d6d01ba1e0adc9");
        let envelope = "0202020202020202070606060606060606060606061130b20e3d385e71ce9c5f0e9d995f91d7f83204";
        assert_eq!(EnvelopeKey::new([2; 8], secret).open(b"context", &bytes(envelope)), text);
    }
}
