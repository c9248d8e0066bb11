//! The listener's certificate, which is read again when its files change.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::source::{Doorbell, Loader, ReadError, Sources, Watcher};

/// The PEM files that `--tls-cert` and `--tls-key` name.
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// Why an [`Identity`] cannot be loaded. No message may quote the private key.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, ReadError),
    #[error("--tls-cert and --tls-key take a file's path, and not its contents")]
    NoPath,
    // The parser's own message may quote the key.
    #[error("{} holds no {} in PEM form", .0.display(), .1)]
    Pem(PathBuf, &'static str),
    #[error("{} and {} cannot be used together: {}", .0.display(), .1.display(), .2)]
    Unusable(PathBuf, PathBuf, rustls::Error),
}

/// The TLS settings for new connections. They are replaced when the files change, and a change that
/// does not load leaves the old settings in use.
pub struct Certificates {
    current: Arc<ArcSwap<ServerConfig>>,
    _watcher: Option<Watcher>,
}

impl Certificates {
    pub fn watch(identity: Identity) -> Result<Arc<Self>, TlsError> {
        let mut sources = Sources::default();
        let current = Arc::new(ArcSwap::from_pointee(identity.load(&mut sources)?));
        let served = current.clone();
        let on_change = move |outcome| match outcome {
            Ok(config) => served.store(Arc::new(config)),
            Err(error) => tracing::warn!(%error, "the old certificate stays in use"),
        };
        let watcher = Watcher::spawn(identity, sources, Doorbell::default(), on_change);
        if let Err(error) = &watcher {
            tracing::warn!(%error, "the certificate's files cannot be watched");
        }
        Ok(Arc::new(Self { current, _watcher: watcher.ok() }))
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.current.load_full().into()
    }
}

impl Loader for Identity {
    type Output = ServerConfig;
    type Error = TlsError;

    const THREAD_NAME: &str = "tls";

    fn main_file(&self) -> &Path {
        &self.certificate
    }

    fn load(&self, sources: &mut Sources) -> Result<ServerConfig, TlsError> {
        let chain = read_pem(&self.certificate, sources)?;
        let key = read_pem(&self.key, sources)?;
        let chain: Option<Vec<_>> =
            CertificateDer::pem_slice_iter(&chain).map(Result::ok).collect();
        let chain = chain
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| TlsError::Pem(self.certificate.clone(), "certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(&key)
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

/// Reads a PEM file, and leaves out any byte order mark.
fn read_pem(path: &Path, sources: &mut Sources) -> Result<Vec<u8>, TlsError> {
    // The other errors quote the path, which here would be the key itself.
    if path.to_string_lossy().contains("-----BEGIN") {
        return Err(TlsError::NoPath);
    }
    let pem = sources.read_any(path).map_err(|error| TlsError::Read(path.into(), error))?;
    Ok(pem.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(pem).to_vec())
}
