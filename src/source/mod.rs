//! Makes a validated [`Config`](crate::config::Config) from a routing file, its teams' files and
//! Kubernetes objects, or from the environment.
//!
//! A load takes these steps, and `follow` takes them again whenever `watch` sees a change:
//!
//! 1. `sources` reads the bytes, and remembers what it read.
//! 2. `encoding` and `yaml` read them into the types of `format`, which keep their line numbers.
//! 3. `validate` turns those into a `Config`, and opens the files that they name through `files`.
//! 4. `team_updates` adds each team's routes, or keeps the team's last good ones.
//!
//! `load` strings those steps together. The other files help:
//!
//! | File | Job |
//! |---|---|
//! | `error` | Errors that name a file and a line, and hold no secret |
//! | `environment` | Makes a routing file from faas-federation's variables |
//! | `key_file`, `secret_value`, `tls`, `verifier` | Read the key, a function's secret, and certificates |
//! | `kubernetes`, `route_object` | Follow the ConfigMap, and teams' `FederationRoute` objects |

mod encoding;
mod environment;
mod error;
mod files;
mod follow;
mod format;
mod key_file;
mod kubernetes;
mod load;
mod route_object;
mod secret_value;
mod sources;
mod team_updates;
#[cfg(test)]
mod tests;
mod tls;
mod validate;
mod verifier;
mod watch;
mod yaml;

pub use environment::{DropIn, from_environment};
pub use error::{ConfigError, root_cause};
pub use files::read_password;
pub use follow::{Reload, follow};
pub use format::{definition, schema};
pub use key_file::{NoRandomness, new_key};
pub use load::{Secrets, UPLOAD, load, load_offline};
pub use secret_value::read_secret_value;
pub use sources::{ReadError, Sources};
pub use tls::{TlsError, client_tls, default_client_tls};
pub use watch::{Doorbell, Loader, Watcher};

/// The first document of another program's YAML file, with every scalar as the text that was typed
/// and without the empty entries of lists. The error names the line.
pub fn read_foreign_yaml(text: &str) -> Result<serde_json::Value, ConfigError> {
    let first =
        yaml::foreign_documents(text).map_err(error::Diagnostic::by_line)?.into_iter().next();
    Ok(first.map(yaml::Node::into_json).unwrap_or_default())
}

/// The text of a file as an editor or a shell may have saved it.
pub fn decode(bytes: &[u8]) -> Option<String> {
    encoding::decode(bytes).ok()
}
