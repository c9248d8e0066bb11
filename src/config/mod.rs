//! What a routing file says, once it has been validated. This is plain data, with no I/O.
//!
//! [`Config`] is the root, and the `source` folder makes it. A reload makes a whole new one, so a
//! `Config` never changes.
//!
//! | File | Holds |
//! |---|---|
//! | `settings` | [`Config`], with its timeouts and its `sync` times |
//! | `backend` | One OpenFaaS installation, and how to reach it |
//! | `user` | Who may log in, and what each user is granted |
//! | `route`, `calls`, `cors`, `rollout` | A route, with its keys for single calls and for rollouts |
//! | `release` | An entry of `releases` |
//! | `queue` | Where asynchronous calls wait |
//! | `team` | The routes that a team keeps for itself |
//! | `secret_value` | The values of functions' secrets |
//! | `hash` | SHA-256, for the file's hash and for stored names |

mod backend;
mod calls;
mod cors;
mod hash;
mod queue;
mod release;
mod rollout;
mod route;
mod secret_value;
mod settings;
mod team;
mod user;

pub use crate::secret::Secret;
pub use backend::{BackendConfig, BackendName, Credentials, Identity, Namespaces, Overrides, Tls};
pub use calls::{CallMatch, CallRule, CallSettings, Limits, Per, Sticky};
pub use cors::{Cors, OriginPattern};
pub use hash::short_hash;
pub use queue::{CallbackPattern, QueueConfig, QueueLogin, QueueStreams};
pub use release::{Release, Shares};
pub use rollout::{OnDeadline, Rollout, Share, WHOLE_SHARE, parse_share, percent};
pub use route::{Copies, Match, NamespaceRule, Placement, RevisionRule, Route, Strategy};
pub use secret_value::{FileSecret, SecretValue};
pub use settings::{Config, SyncSettings, Timeouts};
pub use team::{RouteSet, Team, TeamSource, Verdict};
pub use user::{Auth, Oidc, Password, Role, User, Users, is_loopback};
