//! The provider's side of the OpenFaaS API, which the sandbox and the Lambda provider share.
//!
//! | File | Job |
//! |---|---|
//! | `listener` | Accepts connections. |
//! | `api` | Answers the routes under `/system/`, behind a login. |
//! | `contract` | The trait that each provider implements for those routes. |
//! | `catalogue` | What a provider holds: namespaces, functions and secrets. |
//! | `change` | A write, and the rules that decide whether a catalogue allows it. |
//! | `call` | A call to a function, read whole. |
//! | `reply` | Plain-text answers, and request bodies within a limit. |

mod api;
mod call;
mod catalogue;
mod change;
mod contract;
pub mod listener;
pub mod reply;

pub use api::router;
pub use call::{Call, addressed_function, call_path};
pub use catalogue::{BadNamespaceName, Catalogue, Listed, check_namespace_name};
pub use change::{Change, Mode};
pub use contract::{Freshness, LogLines, LogRange, Provider};
