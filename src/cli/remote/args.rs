//! The arguments that several of these commands take.

use std::path::PathBuf;

use crate::api::report::Finding;
use crate::openfaas::name;

/// The flags that all of them take.
#[derive(clap::Args)]
pub struct CommonArgs {
    /// The function's namespace, or the only one to report on
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// Print JSON in place of tables
    #[arg(long)]
    pub json: bool,
    /// The federator. USER:PASSWORD@ before the host replaces faas-cli's saved login
    /// [default: a stack file's provider.gateway, else $OPENFAAS_URL, else http://127.0.0.1:8080]
    #[arg(short, long, value_name = "URL", help_heading = "Connection")]
    gateway: Option<String>,
    /// A bearer token, in place of any other login
    #[arg(long, help_heading = "Connection", env = "FAAS_FEDERATED_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Log in with the password in this file, in place of the URL's or faas-cli's
    #[arg(long, value_name = "FILE", help_heading = "Connection")]
    pub password_file: Option<PathBuf>,
    /// The user for --password-file
    #[arg(
        long,
        value_name = "NAME",
        help_heading = "Connection",
        default_value = "admin",
        requires = "password_file"
    )]
    pub username: String,
    /// Trust the certificate authorities in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE", help_heading = "Connection")]
    pub tls_ca: Option<PathBuf>,
}

const USUAL_GATEWAY: &str = "http://127.0.0.1:8080";

impl CommonArgs {
    pub fn gateway(&self) -> String {
        let from_environment = || std::env::var("OPENFAAS_URL").ok().filter(|url| !url.is_empty());
        self.gateway.clone().or_else(from_environment).unwrap_or(USUAL_GATEWAY.to_owned())
    }

    /// Takes the gateway from a stack file, unless `--gateway` gives one. As for faas-cli, a stack
    /// file that has the usual URL counts as having none.
    pub fn default_to(&mut self, of_stack: Option<&str>) {
        let of_stack = of_stack.filter(|url| !url.is_empty() && *url != USUAL_GATEWAY);
        self.gateway = self.gateway.take().or(of_stack.map(str::to_owned));
    }

    /// Applies `--namespace` to an answer that covers all namespaces.
    pub fn filter_by_namespace(&self, findings: &mut Vec<Finding>) {
        if let Some(namespace) = &self.namespace {
            findings.retain(|finding| finding.namespace == *namespace);
        }
    }
}

/// Accepts only a name that is safe in a URL's path.
pub fn function_name(text: &str) -> Result<String, &'static str> {
    name::is_reference(text)
        .then(|| text.to_owned())
        .ok_or("a function's name has only letters, digits, `-`, `_` and `.`")
}
