//! Builds TLS clients. A load builds each backend's once, so that a bad certificate is an error in
//! the routing file.

use std::sync::{Arc, LazyLock};

use rustls::client::{Resumption, WantsClientCert};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

use super::error::Diagnostic;
use super::files::{NamedFiles, unusable};
use super::format;
use super::verifier::Verifier;
use super::yaml::Text;
use crate::config::{Identity, Secret, Tls};

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// rustls counts its cache of sessions in tickets, and keeps this many for each server.
const TICKETS_PER_SERVER: usize = 8;
/// The commands and the OIDC issuer share one client.
const MOST_SERVERS: usize = 1_024;
/// A cache that is full after an insert drops its oldest, so one server needs room for two.
const OWN_SERVERS: usize = 4;

const DAMAGED: &str = "a certificate in it is damaged";

/// What is wrong with one of a backend's PEM files.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("`{}` cannot be used: {cause}", file.key())]
pub struct TlsError {
    file: PemFile,
    cause: &'static str,
}

#[derive(Clone, Copy, Debug)]
enum PemFile {
    Authority,
    Chain,
    Key,
}

/// Trusts the system's certificates, of which there may be none, and offers HTTP/1.1 only.
pub fn default_client_tls() -> Arc<ClientConfig> {
    static CLIENT: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
        finish(
            builder().with_root_certificates(SYSTEM_ROOTS.clone()).with_no_client_auth(),
            MOST_SERVERS,
        )
    });
    CLIENT.clone()
}

/// The client for one backend. It offers HTTP/1.1 only.
pub fn client_tls(tls: &Tls) -> Result<Arc<ClientConfig>, TlsError> {
    build(tls, || SYSTEM_ROOTS.clone())
}

/// Reads the files that a backend's `tls` names, and checks that they make a client.
pub(super) fn read(keys: &format::RawTls, files: &mut NamedFiles) -> Result<Tls, Diagnostic> {
    if let (Some(name), None) | (None, Some(name)) = (&keys.cert_file, &keys.key_file) {
        return Err(name.diagnostic("mutual TLS needs both `cert_file` and `key_file`"));
    }
    let authority = PemFile::Authority.read(keys, files)?;
    let chain = PemFile::Chain.read(keys, files)?;
    let key = PemFile::Key.read(keys, files)?;
    let identity = chain.zip(key).map(|(chain, key)| Identity { chain, key: Secret::new(&key) });
    let tls = Tls { authority, identity };

    // The system's certificates take a while to load, and no check depends on them.
    let Err(error) = build(&tls, || Arc::new(RootCertStore::empty())) else { return Ok(tls) };
    Err(match error.file.name(keys) {
        Some(name) => unusable(error.file.key(), name, error.cause),
        None => Diagnostic::new(error.to_string()),
    })
}

fn build(
    tls: &Tls,
    default_roots: impl FnOnce() -> Arc<RootCertStore>,
) -> Result<Arc<ClientConfig>, TlsError> {
    let trusting = match &tls.authority {
        Some(authority) => trusting(authority)?,
        None => builder().with_root_certificates(default_roots()),
    };
    let Some(Identity { chain, key }) = &tls.identity else {
        return Ok(finish(trusting.with_no_client_auth(), OWN_SERVERS));
    };
    let chain = certificates(PemFile::Chain, chain)?;
    let key = PrivateKeyDer::from_pem_slice(key.expose().as_bytes())
        .map_err(|_| PemFile::Key.error("it holds no unencrypted PEM private key"))?;
    let client = trusting.with_client_auth_cert(chain, key).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            PemFile::Key.error("it is not the key of `cert_file`")
        }
        rustls::Error::InvalidCertificate(_) => PemFile::Chain.error(DAMAGED),
        _ => PemFile::Key.error("it holds no RSA, ECDSA or Ed25519 key that TLS can use"),
    })?;
    Ok(finish(client, OWN_SERVERS))
}

#[expect(clippy::expect_used, reason = "rustls' own provider has its own default versions")]
fn builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("aws-lc-rs supports TLS 1.2 and 1.3")
}

/// `servers` is how many servers the client keeps sessions of, to resume them.
fn finish(mut client: ClientConfig, servers: usize) -> Arc<ClientConfig> {
    client.alpn_protocols = vec![b"http/1.1".to_vec()];
    client.resumption = Resumption::in_memory_sessions(servers * TICKETS_PER_SERVER);
    Arc::new(client)
}

fn certificates(file: PemFile, pem: &str) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(file.error("it holds no PEM certificate")),
        Ok(found) => Ok(found),
        Err(_) => Err(file.error(DAMAGED)),
    }
}

fn trusting(pem: &str) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, TlsError> {
    let verifier = Verifier::trusting(certificates(PemFile::Authority, pem)?);
    let verifier = verifier.ok_or(PemFile::Authority.error(DAMAGED))?;
    Ok(builder().dangerous().with_custom_certificate_verifier(Arc::new(verifier)))
}

impl PemFile {
    /// The key of `tls` that names the file.
    fn key(self) -> &'static str {
        match self {
            Self::Authority => "ca_file",
            Self::Chain => "cert_file",
            Self::Key => "key_file",
        }
    }

    fn name(self, keys: &format::RawTls) -> Option<&Text> {
        match self {
            Self::Authority => keys.ca_file.as_ref(),
            Self::Chain => keys.cert_file.as_ref(),
            Self::Key => keys.key_file.as_ref(),
        }
    }

    /// `None` if no such file is named, or if this load opens no files.
    fn read(
        self,
        keys: &format::RawTls,
        files: &mut NamedFiles,
    ) -> Result<Option<String>, Diagnostic> {
        let Some(name) = self.name(keys) else { return Ok(None) };
        // A block that was copied out of a manifest keeps its indentation.
        let unindented =
            |text: String| text.trim().lines().flat_map(|line| [line.trim(), "\n"]).collect();
        Ok(files.text(self.key(), name)?.map(unindented))
    }

    fn error(self, cause: &'static str) -> TlsError {
        TlsError { file: self, cause }
    }
}
