//! The federation's keys, derived from the lines of `key_file`.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::{hkdf, hmac};
use subtle::ConstantTimeEq;

use crate::config::Secret;

/// 128 bits of HMAC, which leave room in a secret's name for the rest.
const SIGNATURE_BYTES: usize = 16;

/// The first key seals and signs. All of them open and verify.
#[derive(Default)]
pub struct Keyring(Vec<Key>);

struct Key {
    stamps: RandomizedNonceKey,
    tombstones: hmac::Key,
}

pub struct Opened {
    pub plaintext: Vec<u8>,
    pub with_first_key: bool,
}

impl Keyring {
    pub fn derive(lines: &[Secret]) -> Result<Self, Unspecified> {
        lines.iter().map(Key::derive).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The nonce, then the ciphertext and its tag.
    pub fn seal(&self, context: &str, mut plaintext: Vec<u8>) -> Result<Vec<u8>, Unspecified> {
        let key = self.0.first().ok_or(Unspecified)?;
        let nonce = key.stamps.seal_in_place_append_tag(Aad::from(context), &mut plaintext)?;
        Ok([nonce.as_ref().as_slice(), &plaintext].concat())
    }

    pub fn open(&self, context: &str, sealed: &[u8]) -> Option<Opened> {
        let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_LEN>()?;
        self.0.iter().enumerate().find_map(|(position, key)| {
            let mut plaintext = ciphertext.to_vec();
            let nonce = Nonce::assume_unique_for_key(*nonce);
            let opened = key.stamps.open_in_place(nonce, Aad::from(context), &mut plaintext);
            let length = opened.ok()?.len();
            plaintext.truncate(length);
            Some(Opened { plaintext, with_first_key: position == 0 })
        })
    }

    pub fn sign(&self, message: &str) -> Option<String> {
        self.0.first().map(|key| key.sign(message))
    }

    /// A short signature by each key, the first key's first.
    pub fn fingerprints(&self, message: &str) -> Vec<u64> {
        let fingerprint = |key: &Key| {
            let tag = hmac::sign(&key.tombstones, message.as_bytes());
            tag.as_ref().first_chunk().map(|start| u64::from_be_bytes(*start))
        };
        self.0.iter().filter_map(fingerprint).collect()
    }

    /// The position of the key that made a signature.
    pub fn signer(&self, message: &str, signature: &str) -> Option<usize> {
        self.0
            .iter()
            .position(|key| key.sign(message).as_bytes().ct_eq(signature.as_bytes()).into())
    }
}

impl Key {
    fn derive(line: &Secret) -> Result<Self, Unspecified> {
        let salt = hkdf::Salt::new(hkdf::HKDF_SHA256, b"faas-federated");
        let root = salt.extract(line.expose().as_bytes());
        let mut stamp_key = [0; 32];
        root.expand(&[b"stamp v1"], &AES_256_GCM)?.fill(&mut stamp_key)?;
        Ok(Self {
            stamps: RandomizedNonceKey::new(&AES_256_GCM, &stamp_key)?,
            tombstones: root.expand(&[b"tombstone v1"], hmac::HMAC_SHA256)?.into(),
        })
    }

    fn sign(&self, message: &str) -> String {
        let tag = hmac::sign(&self.tombstones, message.as_bytes());
        data_encoding::HEXLOWER.encode(&tag.as_ref()[..SIGNATURE_BYTES])
    }
}
