//! `sandbox`: one local gateway.

use std::net::SocketAddr;
use std::path::PathBuf;

use super::output::print;
use super::process::{self, ShutdownSignals};
use super::{CliError, tools};
use crate::backend::direct_client;
use crate::config::Secret;
use crate::sandbox::{Sandbox, SandboxOptions};
use crate::source;

#[derive(clap::Args)]
pub struct SandboxArgs {
    /// A loopback address
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081")]
    #[arg(value_parser = super::parse::address)]
    listen: SocketAddr,
    /// The password of the user admin. Without it, one is made and printed
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// A namespace besides openfaas-fn; may be repeated
    #[arg(long, value_name = "NAME")]
    namespace: Vec<String>,
    /// What functions see as SANDBOX_NAME
    #[arg(long, default_value = "sandbox")]
    name: String,
}

pub fn run(arguments: SandboxArgs) -> Result<(), CliError> {
    let SandboxArgs { listen, password_file, namespace: namespaces, name } = arguments;
    let password = match &password_file {
        Some(path) => source::read_password(&path.to_string_lossy(), std::fs::File::open(path))?,
        None => Secret::new(&tools::new_password()?),
    };
    process::block_on(async {
        let mut signals = ShutdownSignals::of_a_terminal()?;
        let options = SandboxOptions {
            name,
            listen,
            password: password.clone(),
            namespaces,
            callback_client: direct_client(),
        };
        let sandbox = Sandbox::start(options).await?;
        if password_file.is_none() {
            print(&format!("password: {}", password.expose()))?;
        }
        print(&format!("listening on http://{}", sandbox.address()))?;
        signals.next().await;
        sandbox.shut_down().await;
        Ok(())
    })
}
