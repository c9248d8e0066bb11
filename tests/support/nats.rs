//! Real NATS servers on loopback, which a test can kill and start again.

use std::net::TcpStream;
use std::process::Command;

use tempfile::TempDir;

use super::{Process, eventually, free_ports};

pub struct Nats {
    pub process: Process,
    port: u16,
    arguments: Vec<String>,
    store: TempDir,
}

impl Nats {
    pub async fn start() -> Self {
        Self::with(&[]).await
    }

    pub async fn with(arguments: &[&str]) -> Self {
        let [port] = free_ports();
        Self::on(port, arguments.iter().map(ToString::to_string).collect()).await
    }

    pub async fn cluster() -> Vec<Self> {
        let ports: [u16; 6] = free_ports();
        let routes: Vec<String> =
            ports[3..].iter().map(|port| format!("nats://127.0.0.1:{port}")).collect();
        let mut servers = Vec::new();
        for (number, route) in routes.iter().enumerate() {
            let name = format!("n{number}");
            let arguments = [
                "--name",
                &name,
                "--cluster_name",
                "test",
                "--cluster",
                route,
                "--routes",
                &routes.join(","),
            ];
            servers.push(Self::on(ports[number], arguments.map(str::to_owned).into()).await);
        }
        servers
    }

    async fn on(port: u16, arguments: Vec<String>) -> Self {
        let store = TempDir::new().unwrap();
        Self { process: spawn(port, &arguments, &store).await, port, arguments, store }
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Starts it again, with what it had stored.
    pub async fn restart(&mut self) {
        self.kill();
        self.process = spawn(self.port, &self.arguments, &self.store).await;
    }

    pub async fn restart_empty(&mut self) {
        self.kill();
        self.store = TempDir::new().unwrap();
        self.restart().await;
    }

    pub async fn jetstream(&self) -> async_nats::jetstream::Context {
        async_nats::jetstream::new(async_nats::connect(self.url()).await.unwrap())
    }
}

async fn spawn(port: u16, arguments: &[String], store: &TempDir) -> Process {
    let mut command = Command::new("nats-server");
    command
        .args(["--jetstream", "--addr", "127.0.0.1", "--port", &port.to_string()])
        .args(arguments);
    // A server that resets a stream can write its files into its working directory.
    command.current_dir(store.path());
    let process = Process::spawn(command.arg("--store_dir").arg(store.path()));
    eventually("NATS to listen", async || TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
    process
}
