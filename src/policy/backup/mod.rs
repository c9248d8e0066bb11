//! What goes into a backup, and what a restore makes of one.
//!
//! | File | Answers |
//! |---|---|
//! | `save` | What does a backup keep of a function, and of the federation? |
//! | `lost` | What goes with a silent backend that the routing file drops? |
//! | `restore` | Which revisions and marks of a saved function are to be written? |
//! | `releases` | Which marks give those revisions the roles that they had? |
//! | `timeline` | Under which generations are they written? |
//! | `redeploy` | May one saved revision be deployed, and where? |

mod lost;
mod redeploy;
mod releases;
mod restore;
mod save;
mod timeline;

pub use lost::lost_with_backends;
pub use redeploy::Redeploy;
pub use restore::{Foreseen, Restoration, RestoreError, RestorePlan, Skip, plan};
pub use save::export;
