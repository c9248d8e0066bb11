//! Every decision, as a pure function of the routing file and the model.
//!
//! The server, `explain`, `plan` and the simulation all call these.

pub mod admit;
pub mod choose;
pub mod constraint;
pub mod converge;
pub mod describe;
pub mod fence;
pub mod judge;
pub mod namespace;
pub mod pick;
pub mod preview;
pub mod race;
pub mod releases;
pub mod removal;
pub mod repeat;
pub mod resolve;
pub mod routes;
pub mod scale;
pub mod second_look;
pub mod steering;

/// Names for a message: `east, west`, or `none`.
pub fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names: Vec<T> = names.into_iter().collect();
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
