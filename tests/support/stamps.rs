//! Reads and writes stamps by `docs/contributing/formats.md` alone, with none of the product's code.

use std::collections::BTreeMap;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce};
use aws_lc_rs::hkdf::{HKDF_SHA256, Prk, Salt};
use data_encoding::BASE64URL_NOPAD;
use serde_json::Value;

use super::{Backend, DEFAULT_NAMESPACE, KEY};

pub const STAMP: &str = "com.openfaas.federation.stamp";
pub const CLAIM: &str = "com.openfaas.federation.stamp-claim";

pub fn root_key() -> Prk {
    Salt::new(HKDF_SHA256, b"faas-federated").extract(KEY.as_bytes())
}

/// The content of a stamp that was sealed with [`KEY`] for this slot of the default namespace.
pub fn open_stamp(parts: &BTreeMap<String, String>, slot: &str) -> Value {
    let head = format!("1.s.{}.", parts.len());
    let mut text = parts[STAMP].strip_prefix(&head).unwrap().to_owned();
    text.extend((1..parts.len()).map(|part| parts[&format!("{STAMP}.{part}")].as_str()));
    let mut bytes = BASE64URL_NOPAD.decode(text.as_bytes()).unwrap();
    let key = LessSafeKey::new(root_key().expand(&[b"stamp v1"], &AES_256_GCM).unwrap().into());
    let (nonce, sealed) = bytes.split_at_mut(12);
    let nonce = Nonce::try_assume_unique_for_key(nonce).unwrap();
    let context = Aad::from(format!("1/{DEFAULT_NAMESPACE}/{slot}"));
    let compressed = key.open_in_place(nonce, context, sealed).unwrap();
    serde_json::from_slice(&miniz_oxide::inflate::decompress_to_vec(compressed).unwrap()).unwrap()
}

/// A plain stamp, which anyone can make.
pub fn plain_stamp(content: Value) -> String {
    let deflated = miniz_oxide::deflate::compress_to_vec(content.to_string().as_bytes(), 6);
    format!("1.p.1.{}", BASE64URL_NOPAD.encode(&deflated))
}

impl Backend {
    /// Gives every copy the plain stamp that a release without a key would have written.
    pub fn unseal(&self) {
        self.drop_claims();
        for slot in self.function_names() {
            self.edit(&slot, |copy| {
                let mut content = open_stamp(&copy.stamp(), &slot);
                content.as_object_mut().unwrap().remove("request");
                content["image"] = copy.image().into();
                copy.spec["annotations"][STAMP] = plain_stamp(content).into();
            });
        }
    }

    /// Leaves every copy as the releases before claims wrote it.
    pub fn drop_claims(&self) {
        for slot in self.function_names() {
            self.edit(&slot, |copy| {
                copy.spec["annotations"].as_object_mut().unwrap().remove(CLAIM);
            });
        }
    }
}
