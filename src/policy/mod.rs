//! Every decision, as a pure function of the routing file and the model.
//!
//! The server, `explain`, `plan` and the simulation all call these.

pub mod annotations;
pub mod converge;
pub mod derive;
pub mod edit;
pub mod marks;
pub mod placement;
pub mod preview;
pub mod revisions;
pub mod routes;
pub mod routing;
pub mod secrets;
mod settings;
#[cfg(test)]
mod tests;
pub mod unreadable;

pub use settings::FunctionSettings;
