//! `faas-federated serve`, running.

use std::net::SocketAddr;
use std::ops::Deref;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use super::routing::Routing;
use super::{
    Authority, Backend, Endpoint, Metrics, Process, Save, binary, eventually, eventually_eq,
    eventually_some,
};

const RELOADS: &str = "faas_federated_config_reloads_total";
const ERRORS: &str = "faas_federated_config_errors_total";

/// How to start a federator.
#[must_use]
pub struct Launch {
    routing: Routing,
    args: Vec<String>,
    env: Vec<(String, String)>,
    authority: Option<Authority>,
    is_unheard: bool,
    program: Option<std::path::PathBuf>,
}

/// Dereferences to its [`Endpoint`], logged in as `admin`.
pub struct Federator {
    pub process: Process,
    pub admin: Endpoint,
    endpoint: Endpoint,
    launch: Launch,
}

impl Launch {
    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(|arg| arg.to_string()));
        self
    }

    /// The harness passes its own settings in the environment, so this or a flag overrides them.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.env.retain(|(set, _)| set != name);
        self
    }

    /// Its standard error is a pipe that nobody reads.
    pub fn unheard(self) -> Self {
        Self { is_unheard: true, ..self }
    }

    /// Another build, in place of this one.
    pub fn program(self, path: &std::path::Path) -> Self {
        Self { program: Some(path.to_owned()), ..self }
    }

    /// Puts a file beside the routing file.
    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.routing.write(name, content);
        self
    }

    /// Saves the routing file again, so that it starts out as that way leaves it.
    pub fn saved(self, way: Save) -> Self {
        self.routing.save(way, self.text());
        self
    }

    /// Serves TLS, which the federator's endpoint then trusts.
    pub fn tls(mut self) -> Self {
        let identity = self.authority.insert(Authority::generate()).issue();
        self.file("tls.crt", identity.certificate).file("tls.key", identity.key).args(&[
            "--tls-cert",
            "tls.crt",
            "--tls-key",
            "tls.key",
        ])
    }

    pub fn directory(&self) -> &std::path::Path {
        self.routing.directory()
    }

    /// The whole routing file.
    pub fn text(&self) -> String {
        std::fs::read_to_string(self.routing.path()).unwrap()
    }

    /// The binary, in the routing file's directory.
    pub fn command(&self) -> Command {
        let mut command = self.program.as_ref().map_or_else(binary, Command::new);
        command.current_dir(self.routing.directory());
        command
    }

    /// Starts `serve` and waits for nothing.
    pub fn spawn(&self) -> Process {
        let mut command = self.command();
        command.arg("serve").args(&self.args).envs(self.env.clone());
        Process::spawn_with(&mut command, self.is_unheard.then(std::process::Stdio::piped))
    }

    /// Starts it and waits for `/readyz`.
    pub async fn start(self) -> Federator {
        let federator = self.start_unready().await;
        federator.await_ready().await;
        federator
    }

    /// Starts it and waits until it listens.
    pub async fn start_unready(self) -> Federator {
        let (process, endpoint, admin) = self.listening().await;
        Federator { process, admin, endpoint, launch: self }
    }

    async fn listening(&self) -> (Process, Endpoint, Endpoint) {
        let mut process = self.spawn();
        let endpoint = self.endpoint(&process.await_printed("listening on ").await).login("admin");
        let admin = self.endpoint(&process.await_printed("admin on ").await);
        (process, endpoint, admin)
    }

    fn endpoint(&self, url: &str) -> Endpoint {
        let (scheme, address) = url.split_once("://").unwrap();
        let port = address.parse::<SocketAddr>().unwrap().port();
        let endpoint = Endpoint::at(([127, 0, 0, 1], port).into());
        match &self.authority {
            Some(authority) if scheme == "https" => endpoint.trusting(authority),
            _ => endpoint,
        }
    }
}

impl Federator {
    /// `routing` is a short text, as [`super::routing`] describes.
    pub async fn start(backends: &[&Backend], routing: &str) -> Self {
        Self::with(backends, routing).start().await
    }

    pub fn with(backends: &[&Backend], text: &str) -> Launch {
        let routing = Routing::new(backends);
        routing.save(Save::InPlace, routing.render(text));
        let path = routing.path();
        Launch {
            routing,
            args: Vec::new(),
            env: Vec::new(),
            authority: None,
            is_unheard: false,
            program: None,
        }
        .env("FAAS_FEDERATED_CONFIG", path.to_str().unwrap())
        .env("FAAS_FEDERATED_LISTEN", "127.0.0.1:0")
        .env("FAAS_FEDERATED_ADMIN_LISTEN", "127.0.0.1:0")
        .env("FAAS_FEDERATED_WORKERS", "2")
    }

    /// The routing file and its neighbours.
    pub fn routing(&self) -> &Routing {
        &self.launch.routing
    }

    /// Makes a backend that started later known to the routing file's next edit.
    pub fn introduce(&mut self, backend: &Backend) {
        self.launch.routing.introduce(backend);
    }

    /// Saves a different, valid routing file, and waits until it is in force.
    pub async fn edit(&self, text: &str) {
        self.edit_by(Save::Rename, text).await;
    }

    pub async fn edit_by(&self, way: Save, text: &str) {
        self.reload_after(|routing| routing.save(way, routing.render(text))).await;
    }

    /// Changes some file, and waits for the reload.
    pub async fn reload_after(&self, change: impl FnOnce(&Routing)) {
        self.count_after(RELOADS, change).await;
    }

    /// Saves exactly these bytes, and waits until they are refused.
    pub async fn spoil(&self, content: impl AsRef<[u8]>) {
        self.refuse_after(|routing| routing.save(Save::Rename, content)).await;
    }

    /// Changes some file, and waits until the reload is refused.
    pub async fn refuse_after(&self, change: impl FnOnce(&Routing)) {
        self.count_after(ERRORS, change).await;
    }

    async fn count_after(&self, counter: &str, change: impl FnOnce(&Routing)) {
        let before = self.count(counter, &[]).await;
        change(self.routing());
        eventually(&format!("{counter} to rise"), async || self.count(counter, &[]).await > before)
            .await;
    }

    pub async fn metrics(&self) -> Metrics {
        Metrics::parse(&self.admin.get("/metrics").await.expect(200).text())
    }

    pub async fn count(&self, metric: &str, labels: &[(&str, &str)]) -> u64 {
        self.metrics().await.count(metric, labels)
    }

    pub async fn await_metric(&self, metric: &str, labels: &[(&str, &str)], value: u64) {
        let what = format!("{metric} {labels:?}");
        eventually_eq(&what, value, async || self.count(metric, labels).await).await;
    }

    /// Waits until the backend is healthy, and its last listing worked.
    pub async fn await_up(&self, backend: &str) {
        self.await_metric("faas_federated_backend_up", &[("backend", backend)], 1).await;
        self.await_metric("faas_federated_backend_listed", &[("backend", backend)], 1).await;
    }

    /// Waits until the backend is ejected, and its last listing failed.
    pub async fn await_down(&self, backend: &str) {
        self.await_metric("faas_federated_backend_up", &[("backend", backend)], 0).await;
        self.await_metric("faas_federated_backend_listed", &[("backend", backend)], 0).await;
    }

    pub async fn await_ready(&self) {
        eventually_eq("/readyz", 200, async || self.admin.get("/readyz").await.status).await;
    }

    /// GETs the JSON at `/system/federation/TARGET`.
    pub async fn report(&self, target: &str) -> Value {
        self.get(&format!("/system/federation/{target}")).await.expect(200).json()
    }

    pub fn logs(&self) -> String {
        self.process.stderr()
    }

    /// Waits for a log line that holds all of these.
    pub async fn await_log(&self, words: &[&str]) -> String {
        eventually_some(&format!("a log line with {words:?}"), async || {
            let logs = self.logs();
            logs.lines().find(|line| words.iter().all(|word| line.contains(word))).map(Into::into)
        })
        .await
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    pub fn terminate(&mut self) {
        self.process.signal(Signal::TERM);
    }

    /// Kills it if it still runs, and starts it again with empty memory, on new ports.
    pub async fn restart(&mut self) {
        self.kill();
        (self.process, self.endpoint, self.admin) = self.launch.listening().await;
        self.await_ready().await;
    }
}

impl Deref for Federator {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}
