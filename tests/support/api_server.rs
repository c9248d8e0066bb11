//! A real Kubernetes API server and its etcd, on loopback. Needs `kubectl` and `helm` too.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard};

use super::backend::Port;
use super::{Authority, Process, eventually};

/// The namespace of the chart's release.
pub const HOME: &str = "federation";
/// Several at once would starve a small machine.
static TURN: Mutex<()> = Mutex::const_new(());

pub struct ApiServer {
    process: Option<Process>,
    _etcd: Process,
    etcd_url: String,
    pub port: Port,
    directory: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl ApiServer {
    pub async fn start(namespaces: &[&str]) -> Self {
        let turn = TURN.lock().await;
        let directory = TempDir::new().unwrap();
        let authority = Authority::generate();
        let identity = authority.issue();
        for (name, text) in [
            ("ca.pem", authority.pem()),
            ("tls.crt", identity.certificate),
            ("tls.key", identity.key),
            ("users.csv", "admin-token,admin,1,system:masters".to_owned()),
        ] {
            fs::write(directory.path().join(name), text).unwrap();
        }
        let etcd_url =
            format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
        let mut etcd = Command::new("etcd");
        etcd.current_dir(&directory)
            .args(["--unsafe-no-fsync", "--listen-peer-urls=http://127.0.0.1:0"]);
        etcd.args(["--listen-client-urls", &etcd_url, "--advertise-client-urls", &etcd_url]);
        let mut server = Self {
            process: None,
            _etcd: Process::spawn(&mut etcd),
            etcd_url,
            port: Port::reserve(),
            directory,
            _turn: turn,
        };
        server.write_kubeconfig("admin", &server.url(), "admin-token");
        server.restore().await;
        for name in namespaces.iter().chain(&[HOME]) {
            server.kubectl(&format!("create namespace {name}"));
        }
        server
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.port.address)
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub async fn restore(&mut self) {
        let mut command = Command::new("kube-apiserver");
        command.current_dir(&self.directory).args([
            &format!("--etcd-servers={}", self.etcd_url),
            &format!("--secure-port={}", self.port.address.port()),
            "--permit-port-sharing",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=users.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=tls.crt",
            "--service-account-signing-key-file=tls.key",
            "--service-account-issuer=https://127.0.0.1",
            "--service-cluster-ip-range=10.79.0.0/24",
        ]);
        self.process = Some(Process::spawn(&mut command));
        eventually("the API server", async || {
            self.run("kubectl", "get --raw /readyz").status.success()
        })
        .await;
    }

    /// Installs or upgrades the chart, with this routing file.
    pub fn helm(&self, routing: &str, values: &str) {
        fs::write(self.path("routing.yaml"), routing).unwrap();
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/config/helm/faas-federated");
        let flags =
            format!("--set-file=routing=routing.yaml --set=image.repository=example,{values}");
        succeeded(self.run("helm", &format!("upgrade --install faas-federated {chart} {flags}")));
    }

    /// A kubeconfig with the chart's service account, for an API server at `url`.
    pub fn pods_kubeconfig(&self, url: &str) -> String {
        let token = self.kubectl("create token faas-federated");
        self.write_kubeconfig("pod", url, token.trim()).display().to_string()
    }

    #[track_caller]
    pub fn kubectl(&self, words: &str) -> String {
        succeeded(self.run("kubectl", words))
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} -o json"))).unwrap()
    }

    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        fs::write(self.path("manifests.yaml"), manifests).unwrap();
        self.kubectl("apply --server-side --force-conflicts -f manifests.yaml");
    }

    fn run(&self, program: &str, words: &str) -> Output {
        let mut command = Command::new(program);
        command
            .current_dir(&self.directory)
            .env("HOME", self.directory.path())
            .env("KUBECONFIG", self.path("admin"));
        command.args(words.split(' ')).output().unwrap()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write_kubeconfig(&self, name: &str, url: &str, token: &str) -> PathBuf {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": self.path("ca.pem")}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": HOME}}],
        });
        fs::write(self.path(name), config.to_string()).unwrap();
        self.path(name)
    }
}

/// A `FederationRoute`. `spec` is what goes between its braces.
pub fn route_object(namespace: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: federation.openfaas.com/v1alpha1\nkind: FederationRoute\n\
         metadata: {{name: {name}, namespace: {namespace}}}\nspec: {{{spec}}}\n"
    )
}

/// The chart's ConfigMap.
pub fn config_map(routing: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "faas-federated"}, "data": {"routing.yaml": routing}}).to_string()
}

#[track_caller]
fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
