//! Every decision, as a pure function of the routing file and the model.
//!
//! The server, `explain`, `plan` and the simulation all call these.
//!
//! | Module | The question that it answers |
//! |---|---|
//! | `annotations`, `routes`, `settings` | What do its annotations and routes ask for a function? |
//! | `placement` | May a deploy go ahead, and which backends get a copy? |
//! | `derive` | Given what the backends show, which copies count, and which take calls? |
//! | `revisions` | Which revision is current, and how are calls shared? |
//! | `routing` | Which copy takes this call? |
//! | `outcome` | Did this attempt run, and who is at fault? |
//! | `failing` | Is this revision failing its callers now? |
//! | `retry` | Is a queued call tried again, and when? |
//! | `converge` | What has drifted, and which repair is safe? |
//! | `marks` | Which copies does a mark cover, and is it still needed? |
//! | `keepers` | Which backends keep a function's marks, and may a mark be unseen? |
//! | `secrets` | Which version of a secret does each backend have? |
//! | `unreadable` | What follows from a stamp that the key does not open? |
//! | `edit` | Which functions may a reload of the routing file change? |
//! | `renames` | Which backends have only been given new names? |
//! | `backup` | What does a backup keep, and what does a restore write? |
//! | `preview` | What would a new routing file do? |

pub mod annotations;
pub mod backup;
pub mod converge;
pub mod derive;
pub mod edit;
pub mod failing;
pub mod keepers;
pub mod marks;
pub mod outcome;
pub mod placement;
pub mod preview;
pub mod renames;
pub mod retry;
pub mod revisions;
pub mod routes;
pub mod routing;
pub mod secrets;
mod settings;
#[cfg(test)]
pub mod tests;
pub mod unreadable;

pub use settings::FunctionSettings;
