//! The way to the API server, and to the thread that loads the routing file.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use kube::config::KubeConfigOptions;
use kube::{Client, Config};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than a watch lasts, since a watch may have nothing to say.
const LONGEST_SILENCE: Duration = Duration::from_secs(45);

/// What all watches share: their runtime, a client that is made at its first use, and a version
/// that counts the changes which a load would notice.
pub struct Connection {
    pub runtime: Handle,
    client: OnceCell<Client>,
    doorbell: SyncSender<()>,
    version: AtomicU64,
}

/// Why objects cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum KubernetesError {
    // kube's own message may quote the file, and so a token.
    #[error("Kubernetes is not found: there is no service account, and no usable KUBECONFIG")]
    NotFound,
    #[error(
        "no client can be made from KUBECONFIG; check its certificates, its login and HTTPS_PROXY"
    )]
    UnusableSettings,
    #[error(
        "the API server has no such resource; install the definition that `faas-federated schema --crd` prints"
    )]
    NoDefinition,
    #[error("the API server answered {0}: {1}")]
    Refused(u16, String),
    #[error("the API server is not answering: {0}")]
    Unreachable(String),
    #[error("there are more than {0} objects")]
    TooMany(usize),
}

impl Connection {
    pub fn new(doorbell: SyncSender<()>) -> io::Result<Self> {
        let runtime = crate::background::runtime("kubernetes")?;
        Ok(Self { runtime, client: OnceCell::new(), doorbell, version: AtomicU64::new(0) })
    }

    pub async fn client(&self) -> Result<Client, KubernetesError> {
        let connect = async || {
            let config = match Config::incluster() {
                Ok(config) => Some(config),
                Err(_) => Config::from_kubeconfig(&KubeConfigOptions::default()).await.ok(),
            };
            let mut config = config.ok_or(KubernetesError::NotFound)?;
            config.connect_timeout = Some(CONNECT_TIMEOUT);
            config.read_timeout = Some(LONGEST_SILENCE);
            config.write_timeout = Some(LONGEST_SILENCE);
            // Its own retries would hide an outage, and delay the recovery from one.
            config.default_retry = false;
            Client::try_from(config).map_err(|_| KubernetesError::UnusableSettings)
        };
        self.client.get_or_try_init(connect).await.cloned()
    }

    pub fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    /// Has the routing file loaded again.
    pub fn ring(&self) {
        self.version.fetch_add(1, Ordering::SeqCst);
        // If the channel is full, it has already been rung.
        let _ = self.doorbell.try_send(());
    }
}

impl From<kube::Error> for KubernetesError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status.code, status.message),
            other => Self::Unreachable(crate::source::root_cause(&other)),
        }
    }
}
