//! What `/system/federation/` answers, within the user's grant.

mod copies;
mod explain;
mod plan;
mod revisions;
mod secrets;
mod status;
