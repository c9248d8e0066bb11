//! What `/system/federation/` answers, within the user's grant.
//!
//! The answers' types are in [`super::report`].
//!
//! | File | Makes |
//! |---|---|
//! | `status` | The status, with the help of `backends` (health) and `drift` |
//! | `overview` | One line for each function, for the status page |
//! | `attention` | The findings on calls, for both of those |
//! | `next_step` | What happens next to each kind of drift |
//! | `traffic` | The counts of calls |
//! | `explain` | Why a function is where it is; `calls` adds where its next call goes |
//! | `revisions` | A function's revisions; `release` changes their shares |
//! | `progress` | How far a function's last deploy has come |
//! | `copies` | Each copy's state, for the overview, `explain` and `revisions` |
//! | `secrets` | Each secret's state on each backend |
//! | `queue` | The calls that wait or have failed |
//! | `plan` | What a routing file would change |
//! | `prune` | What can be pruned |
//! | `backup` | A backup, and what its restore does |

mod attention;
mod backends;
mod backup;
mod calls;
mod copies;
mod drift;
mod explain;
mod next_step;
mod overview;
mod plan;
mod progress;
mod prune;
mod queue;
mod release;
mod revisions;
mod secrets;
mod status;
mod traffic;

pub use progress::is_noteworthy;
pub use release::release_request;
