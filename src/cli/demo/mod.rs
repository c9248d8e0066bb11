//! `demo`: a federator and two sandboxes in one process, with their files in a temporary directory.

mod nats;

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tracing::level_filters::LevelFilter;

use self::nats::Nats;
use super::output::print;
use super::process::{self, ShutdownSignals};
use super::{CliError, parse, serve, tools};
use crate::api::{ApiSettings, Mode};
use crate::backend::direct_client;
use crate::config::Secret;
use crate::sandbox::{Sandbox, SandboxOptions};
use crate::server::{ConfigSource, Server, ServerOptions};
use crate::source;
use crate::telemetry::logs;

const NAMES: [&str; 2] = ["east", "west"];
const WITH_QUEUE: &str =
    "Asynchronous calls wait in NATS, so they outlive an outage of both sandboxes.";
const WITHOUT_QUEUE: &str = "With nats-server on PATH, asynchronous calls would outlive an outage.";
const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

#[derive(clap::Args)]
pub struct DemoArgs {
    /// Where the federator listens. Whoever logs in there can run any command as you
    #[arg(long, value_name = "ADDRESS", default_value_t = serve::LISTEN)]
    #[arg(value_parser = parse::address)]
    listen: SocketAddr,
}

pub fn run(arguments: DemoArgs) -> Result<(), CliError> {
    let _logs = logs::init(logs::Format::Text, LevelFilter::INFO);
    let directory = tempfile::Builder::new()
        .prefix("faas-federated-demo-")
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .tempdir()
        .map_err(|error| CliError::System("make a temporary directory", error))?;
    process::block_on(async {
        let mut signals = ShutdownSignals::of_a_terminal()?;
        let password = Secret::new(&tools::new_password()?);
        let mut sandboxes = Vec::new();
        for name in NAMES {
            let options = SandboxOptions {
                name: name.to_owned(),
                listen: ANY_PORT,
                password: password.clone(),
                namespaces: Vec::new(),
                callback_client: direct_client(),
            };
            sandboxes.push(Sandbox::start(options).await?);
        }
        let federator =
            run_federator(arguments.listen, directory.path(), &password, &mut sandboxes);
        let result = tokio::select! {
            result = federator => result,
            () = signals.next() => Ok(()),
        };
        for sandbox in sandboxes {
            sandbox.shut_down().await;
        }
        result
    })
}

/// Starts the federator, prints the guide, and obeys typed commands. It returns only on an error.
async fn run_federator(
    listen: SocketAddr,
    directory: &Path,
    sandbox_password: &Secret,
    sandboxes: &mut [Sandbox],
) -> Result<(), CliError> {
    let write = |name: &str, text: &str| {
        let path = directory.join(name);
        let written = std::fs::write(&path, text);
        written.map(|()| path).map_err(|error| CliError::System("write the demo's files", error))
    };
    let mut routing = include_str!("federation.yaml").to_owned();
    for (name, sandbox) in NAMES.iter().zip(&*sandboxes) {
        routing = routing.replace(&name.to_uppercase(), &sandbox.address().to_string());
    }
    let nats = Nats::start(directory, sandbox_password.expose()).await;
    if let Some(nats) = &nats {
        routing += &include_str!("queue.yaml").replace("NATS", &nats.url);
    }
    let password = tools::new_password()?;
    let password_file = write("password", &password)?;
    write("sandbox-password", sandbox_password.expose())?;
    write("federation-key", &source::new_key()?)?;
    let file = write("federation.yaml", &routing)?;
    let west_first = routing.replacen("backends: [east, west]", "backends: [west, east]", 1);
    let next_file = write("west-first.yaml", &west_first)?;

    let server = Server::start(
        ConfigSource::File { path: file.clone(), config_map: None },
        options(listen),
    )?;
    deploy_hello(&server.url, &password).await?;
    print(&format!(
        include_str!("guide.txt"),
        url = server.url,
        admin_url = server.admin_url,
        login_url = server.url.replace("://", &format!("://admin:{password}@")),
        password = password,
        password_file = shell_word(&password_file),
        file = file.display(),
        file_word = shell_word(&file),
        queue = if nats.is_some() { WITH_QUEUE } else { WITHOUT_QUEUE },
        next_file = shell_word(&next_file),
        program = shell_word(&std::env::current_exe().unwrap_or(env!("CARGO_PKG_NAME").into())),
    ))?;

    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    loop {
        process::foreground().await;
        match lines.next_line().await {
            Ok(Some(line)) => print(&run_typed_command(&line, sandboxes).await)?,
            _ => return std::future::pending().await,
        }
    }
}

fn options(listen: SocketAddr) -> ServerOptions {
    ServerOptions {
        listen,
        admin_listen: ANY_PORT,
        workers: NonZeroUsize::MIN,
        api: ApiSettings { mode: Mode::Gateway, near: Vec::new(), plain_listings: false },
        identity: None,
        traces: None,
        logs_access: false,
        timeouts: serve::TIMEOUTS,
        max_connections: serve::MAX_CONNECTIONS,
    }
}

/// Deploys the demo's function through the API, as a user would.
async fn deploy_hello(url: &str, password: &str) -> Result<(), CliError> {
    let hello = json!({
        "service": "hello",
        "image": "demo/hello:1.0.0",
        "envProcess": r#"sh -c eval${IFS}"$script""#,
        "envVars": {"script": r#"echo "Hello from $SANDBOX_NAME""#},
    });
    let failed = |error: reqwest::Error| CliError::Demo(error.to_string());
    let client = direct_client().build().map_err(failed)?;
    let request = client.post(format!("{url}/system/functions")).json(&hello);
    let request = request.basic_auth("admin", Some(password)).timeout(Duration::from_secs(60));
    let response = request.send().await.map_err(failed)?;
    let status = response.status();
    let text = response.text().await.map_err(failed)?;
    if status.is_success() { Ok(()) } else { Err(CliError::Demo(text)) }
}

/// Obeys a line such as `stop east`, and returns what to tell the user.
async fn run_typed_command(line: &str, sandboxes: &mut [Sandbox]) -> String {
    let (verb, name) = line.trim().split_once(' ').unwrap_or_default();
    let name = name.trim();
    let named = NAMES.iter().zip(sandboxes).find(|(sandbox_name, _)| **sandbox_name == name);
    match (verb, named) {
        ("stop", Some((_, sandbox))) => {
            sandbox.stop().await;
            format!("{name} is stopped")
        }
        ("start", Some((_, sandbox))) => match sandbox.resume().await {
            Ok(()) => format!("{name} is running"),
            Err(error) => error.to_string(),
        },
        _ => "Type `stop` or `start`, then `east` or `west`.".to_owned(),
    }
}

/// Spells a path so that a shell reads it as one word.
fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/._-".contains(letter);
    if text.chars().all(is_plain) {
        text.into_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
