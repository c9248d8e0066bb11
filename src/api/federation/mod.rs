//! What `/system/federation/` answers, within the user's grant.

mod backends;
mod calls;
mod copies;
mod drift;
mod explain;
mod overview;
mod plan;
mod progress;
mod release;
mod revisions;
mod secrets;
mod status;
mod traffic;

pub use progress::is_noteworthy;
pub use release::release_request;
