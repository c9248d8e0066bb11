//! The federation's keys, derived from the lines of the key file.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::{hkdf, hmac};
use subtle::ConstantTimeEq;

use super::digest;
use crate::config::Secret;

/// 128 bits of HMAC, which leave room in a secret's name for the rest.
const SIGNATURE_BYTES: usize = 16;

/// One or more keys. The first seals and signs, and all of them open and verify.
pub struct Keyring {
    first: Key,
    later: Vec<Key>,
}

struct Key {
    id: KeyId,
    stamps: RandomizedNonceKey,
    tombstones: hmac::Key,
}

/// Tells one line of the key file from the others, wherever it stands. It holds within one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyId(u64);

/// The key that sealed a stamp, or signed a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UsedKey {
    pub id: KeyId,
    /// Whether it was the first key when the stamp or mark was read.
    pub is_first: bool,
}

/// What [`Keyring::open`] found inside a seal, and the key that opened it.
pub struct Opened {
    pub plaintext: Vec<u8>,
    pub key: UsedKey,
}

impl KeyId {
    pub fn of(line: &Secret) -> Self {
        Self(digest(line.expose()))
    }
}

impl Keyring {
    /// Fails if there is no line.
    pub fn derive(lines: &[Secret]) -> Result<Self, Unspecified> {
        let (first, later) = lines.split_first().ok_or(Unspecified)?;
        let later = later.iter().map(Key::derive).collect::<Result<_, _>>()?;
        Ok(Self { first: Key::derive(first)?, later })
    }

    /// The key that [`Self::seal`] and [`Self::sign`] use.
    pub fn first(&self) -> UsedKey {
        self.used(&self.first)
    }

    /// Returns the nonce, then the ciphertext and its tag.
    pub fn seal(&self, context: &str, plaintext: Vec<u8>) -> Result<Vec<u8>, Unspecified> {
        self.seal_with(self.first.id, context, plaintext)
    }

    /// Seals with the given key, or with the first key if the given one has left the key file.
    pub fn seal_with(
        &self,
        id: KeyId,
        context: &str,
        mut plaintext: Vec<u8>,
    ) -> Result<Vec<u8>, Unspecified> {
        let key = &self.all().find(|key| key.id == id).unwrap_or(&self.first).stamps;
        let nonce = key.seal_in_place_append_tag(Aad::from(context), &mut plaintext)?;
        Ok([nonce.as_ref().as_slice(), &plaintext].concat())
    }

    pub fn open(&self, context: &str, sealed: &[u8]) -> Option<Opened> {
        let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_LEN>()?;
        self.all().find_map(|key| {
            let mut plaintext = ciphertext.to_vec();
            let nonce = Nonce::assume_unique_for_key(*nonce);
            let opened = key.stamps.open_in_place(nonce, Aad::from(context), &mut plaintext);
            let length = opened.ok()?.len();
            plaintext.truncate(length);
            Some(Opened { plaintext, key: self.used(key) })
        })
    }

    pub fn sign(&self, message: &str) -> String {
        self.first.sign(message)
    }

    /// A short signature by each key, the first key's first.
    pub fn fingerprints(&self, message: &str) -> Vec<u64> {
        let fingerprint = |key: &Key| {
            let tag = hmac::sign(&key.tombstones, message.as_bytes());
            tag.as_ref().first_chunk().map(|start| u64::from_be_bytes(*start))
        };
        self.all().filter_map(fingerprint).collect()
    }

    /// The key that made a signature.
    pub fn signer(&self, message: &str, signature: &str) -> Option<UsedKey> {
        let has_signed =
            |key: &&Key| key.sign(message).as_bytes().ct_eq(signature.as_bytes()).into();
        self.all().find(has_signed).map(|key| self.used(key))
    }

    fn all(&self) -> impl Iterator<Item = &Key> {
        std::iter::once(&self.first).chain(&self.later)
    }

    fn used(&self, key: &Key) -> UsedKey {
        UsedKey { id: key.id, is_first: key.id == self.first.id }
    }
}

impl Key {
    fn derive(line: &Secret) -> Result<Self, Unspecified> {
        let salt = hkdf::Salt::new(hkdf::HKDF_SHA256, b"faas-federated");
        let root = salt.extract(line.expose().as_bytes());
        let mut stamp_key = [0; 32];
        root.expand(&[b"stamp v1"], &AES_256_GCM)?.fill(&mut stamp_key)?;
        Ok(Self {
            id: KeyId::of(line),
            stamps: RandomizedNonceKey::new(&AES_256_GCM, &stamp_key)?,
            tombstones: root.expand(&[b"tombstone v1"], hmac::HMAC_SHA256)?.into(),
        })
    }

    fn sign(&self, message: &str) -> String {
        let tag = hmac::sign(&self.tombstones, message.as_bytes());
        data_encoding::HEXLOWER.encode(&tag.as_ref()[..SIGNATURE_BYTES])
    }
}
