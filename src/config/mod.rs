//! From a routing file, its teams' files and Kubernetes objects, or the environment, to a validated [`Config`].
//!
//! `yaml` reads the text into the types of `format`, and `validate` turns those into a `Config`.

mod backend;
mod calls;
mod encoding;
mod environment;
mod error;
mod files;
mod follow;
mod format;
mod hash;
mod key_file;
mod kubernetes;
mod load;
mod release;
mod rollout;
mod route;
mod route_object;
mod secret;
mod secret_value;
mod settings;
mod sources;
mod team;
mod team_updates;
#[cfg(test)]
mod tests;
mod tls;
mod user;
mod validate;
mod watch;
mod yaml;

pub use backend::{BackendConfig, BackendName, Credentials, Namespaces, Overrides, Tls};
pub use calls::{CallMatch, CallRule, CallSettings, Limits, Per, Sticky};
pub use environment::{DropIn, from_environment};
pub use error::{ConfigError, root_cause};
pub use files::read_password;
pub use follow::{Reload, follow};
pub use format::{definition, parse_duration, schema};
pub use hash::short_hash;
pub use key_file::{NoRandomness, new_key};
pub use load::{Secrets, UPLOAD, load, load_offline};
pub use release::{Release, Shares};
pub use rollout::{Rollout, Share, WHOLE_SHARE, parse_share, percent};
pub use route::{Copies, Match, NamespaceRule, Placement, RevisionRule, Route, Strategy};
pub use secret::Secret;
pub use secret_value::{FileSecret, SecretValue};
pub use settings::{Config, SyncSettings, Timeouts};
pub use sources::{ReadError, Sources};
pub use team::{RouteSet, Team, TeamSource};
pub use tls::{client_tls_trusting, default_client_tls};
pub use user::{Auth, Oidc, Password, Role, User, Users, is_loopback};
pub use watch::{Doorbell, Loader, Watcher};

/// The first document of another program's YAML file, with every scalar as the text that was typed
/// and without the empty entries of lists. The error names the line.
pub fn read_foreign_yaml(text: &str) -> Result<serde_json::Value, ConfigError> {
    let first = yaml::documents(text).map_err(error::Diagnostic::by_line)?.into_iter().next();
    Ok(first.map(yaml::Node::into_json).unwrap_or_default())
}

/// The text of a file as an editor or a shell may have saved it.
pub fn decode(bytes: &[u8]) -> Option<String> {
    encoding::decode(bytes).ok()
}
