//! The listener's certificate, which is read again when its files change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

const CHECK_EVERY: Duration = Duration::from_secs(1);

/// PEM files.
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, std::io::Error),
    // The parser's own message may quote the key.
    #[error("{} holds no {} in PEM form", .0.display(), .1)]
    Pem(PathBuf, &'static str),
    #[error("{} and {} cannot be used together: {}", .0.display(), .1.display(), .2)]
    Unusable(PathBuf, PathBuf, rustls::Error),
}

pub struct Certificates(ArcSwap<ServerConfig>);

impl Certificates {
    pub fn watch(identity: Identity) -> Result<Arc<Self>, TlsError> {
        let mut known = identity.read()?;
        let certificates = Arc::new(Self(ArcSwap::from_pointee(identity.build(&known)?)));
        let watched = Arc::downgrade(&certificates);
        // A thread, since reading a file can block.
        let watch = move || {
            while let Some(certificates) = watched.upgrade() {
                if let Some(files) = identity.read().ok().filter(|files| *files != known) {
                    match identity.build(&files) {
                        Ok(config) => certificates.0.store(Arc::new(config)),
                        Err(error) => tracing::warn!(%error, "the old certificate stays in use"),
                    }
                    known = files;
                }
                std::thread::sleep(CHECK_EVERY);
            }
        };
        if let Err(error) = std::thread::Builder::new().name("tls".into()).spawn(watch) {
            tracing::warn!(%error, "the certificate's files cannot be watched");
        }
        Ok(certificates)
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.load_full().into()
    }
}

impl Identity {
    fn read(&self) -> Result<[Vec<u8>; 2], TlsError> {
        let read = |path: &Path| std::fs::read(path).map_err(|e| TlsError::Read(path.into(), e));
        Ok([read(&self.certificate)?, read(&self.key)?])
    }

    fn build(&self, files: &[Vec<u8>; 2]) -> Result<ServerConfig, TlsError> {
        let [chain, key] =
            files.each_ref().map(|pem| pem.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(pem));
        let chain: Option<Vec<_>> = CertificateDer::pem_slice_iter(chain).map(Result::ok).collect();
        let chain = chain
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| TlsError::Pem(self.certificate.clone(), "certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| TlsError::Pem(self.key.clone(), "private key"))?;
        let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| {
                TlsError::Unusable(self.certificate.clone(), self.key.clone(), error)
            })?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }
}
