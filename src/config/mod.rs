//! From a routing file, or the environment, to a validated [`Config`].

mod backend;
mod route;
mod settings;
mod user;

pub use backend::{Backend, BackendName, Credentials, Namespaces, Tls};
pub use route::{Copies, Match, NamespaceRule, Placement, RevisionRule, Route, Strategy};
pub use settings::{Config, Release, Secret, Shares, Sync, Timeouts};
pub use user::{Auth, Oidc, Password, Role, User};
