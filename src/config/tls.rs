//! Builds TLS clients while loading, so that a bad certificate is an error in the routing file.

use std::sync::{Arc, LazyLock};

use rustls::client::{Resumption, WantsClientCert};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore};

use super::error::Diagnostic;
use super::files::{NamedFiles, unusable};
use super::hash::sha256;
use super::yaml::Text;
use super::{Tls, format};

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// rustls counts its cache of sessions in tickets, and keeps this many for each server.
const TICKETS_PER_SERVER: usize = 8;

/// All backends without `tls` share one client.
const MOST_SERVERS: usize = 1_024;

/// A cache that is full after an insert drops its oldest, so one server needs room for two.
const OWN_SERVERS: usize = 4;

/// Trusts the system's certificates, of which there may be none, and offers HTTP/1.1 only.
pub fn default_client_tls() -> Arc<ClientConfig> {
    static CLIENT: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
        finish(trusting(SYSTEM_ROOTS.clone()).with_no_client_auth(), MOST_SERVERS)
    });
    CLIENT.clone()
}

/// The same for one server, under these authorities.
pub fn client_tls_trusting(roots: RootCertStore) -> Arc<ClientConfig> {
    finish(trusting(Arc::new(roots)).with_no_client_auth(), OWN_SERVERS)
}

pub(super) fn client(keys: &format::RawTls, files: &mut NamedFiles) -> Result<Tls, Diagnostic> {
    if let (Some(name), None) | (None, Some(name)) = (&keys.cert_file, &keys.key_file) {
        return Err(name.diagnostic("mutual TLS needs both `cert_file` and `key_file`"));
    }
    let authority = PemFile::read("ca_file", keys.ca_file.as_ref(), files)?;
    let chain = PemFile::read("cert_file", keys.cert_file.as_ref(), files)?;
    let key = PemFile::read("key_file", keys.key_file.as_ref(), files)?;
    let texts = [&authority, &chain, &key].map(|pem| pem.as_ref().map_or("", |pem| &pem.text));
    let fingerprint = sha256(texts.join("\0").as_bytes());

    let builder = trusting(match (&authority, files) {
        (Some(authority), _) => Arc::new(authority.roots()?),
        (None, NamedFiles::WithoutSecrets { .. } | NamedFiles::Offline) => {
            Arc::new(RootCertStore::empty())
        }
        (None, NamedFiles::Beside { .. }) => SYSTEM_ROOTS.clone(),
    });
    let client = match chain.zip(key) {
        None => builder.with_no_client_auth(),
        Some((chain, key)) => builder
            .with_client_auth_cert(chain.certificates()?, key.private_key()?)
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(_) => {
                    key.diagnostic("it is not the key of `cert_file`")
                }
                rustls::Error::InvalidCertificate(_) => chain.diagnostic(DAMAGED),
                _ => key.diagnostic("it holds no RSA, ECDSA or Ed25519 key that TLS can use"),
            })?,
    };
    Ok(Tls { client: Some(finish(client, OWN_SERVERS)), fingerprint })
}

#[expect(clippy::expect_used, reason = "rustls' own provider has its own default versions")]
fn trusting(roots: Arc<RootCertStore>) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("aws-lc-rs supports TLS 1.2 and 1.3")
        .with_root_certificates(roots)
}

/// `servers` is how many it keeps sessions of, to resume them.
fn finish(mut client: ClientConfig, servers: usize) -> Arc<ClientConfig> {
    client.alpn_protocols = vec![b"http/1.1".to_vec()];
    client.resumption = Resumption::in_memory_sessions(servers * TICKETS_PER_SERVER);
    Arc::new(client)
}

const DAMAGED: &str = "a certificate in it is damaged";

struct PemFile<'a> {
    key: &'static str,
    name: &'a Text,
    text: String,
}

impl<'a> PemFile<'a> {
    fn read(
        key: &'static str,
        name: Option<&'a Text>,
        files: &mut NamedFiles,
    ) -> Result<Option<Self>, Diagnostic> {
        let Some(name) = name else { return Ok(None) };
        // A block that was copied out of a manifest keeps its indentation.
        let trimmed =
            |text: String| text.trim().lines().flat_map(|line| [line.trim(), "\n"]).collect();
        Ok(files.text(key, name)?.map(|text| Self { key, name, text: trimmed(text) }))
    }

    fn diagnostic(&self, cause: &str) -> Diagnostic {
        unusable(self.key, self.name, cause)
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Diagnostic> {
        match CertificateDer::pem_slice_iter(self.text.as_bytes()).collect::<Result<Vec<_>, _>>() {
            Ok(found) if found.is_empty() => Err(self.diagnostic("it holds no PEM certificate")),
            Ok(found) => Ok(found),
            Err(_) => Err(self.diagnostic(DAMAGED)),
        }
    }

    fn roots(&self) -> Result<RootCertStore, Diagnostic> {
        let mut roots = RootCertStore::empty();
        for certificate in self.certificates()? {
            roots.add(certificate).map_err(|_| self.diagnostic(DAMAGED))?;
        }
        Ok(roots)
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>, Diagnostic> {
        PrivateKeyDer::from_pem_slice(self.text.as_bytes())
            .map_err(|_| self.diagnostic("it holds no unencrypted PEM private key"))
    }
}
