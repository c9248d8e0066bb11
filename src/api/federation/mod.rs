//! What `/system/federation/` answers, within the user's grant.

mod calls;
mod copies;
mod explain;
mod plan;
mod progress;
mod release;
mod revisions;
mod secrets;
mod status;

pub use progress::is_noteworthy;
pub use release::release_request;
