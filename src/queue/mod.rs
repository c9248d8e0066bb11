//! Keeps asynchronous calls in NATS JetStream, and has any federator deliver them.
//!
//! JetStream does the storing, the replication and the redelivery. There are three streams:
//!
//! - **calls** holds each waiting call and callback. A function's calls form a *lane*, with a
//!   consumer of its own, so that one function's backlog holds up no other's.
//! - **ledger** says how far each call has come. A federator writes "started" there before it sends
//!   a call, so a second delivery of the same message does not run the function again.
//! - **failed** holds the calls that have failed for good.
//!
//! | File | Job |
//! |---|---|
//! | `handle` | [`Queue`], through which workers and the API submit calls and read the `census` |
//! | `inspect` | Finds a call by its ID, to cancel, retry or drop it, and lists calls |
//! | `keeper` | Keeps the `link` to NATS as the routing file says, takes the census, and starts lanes |
//! | `lane` | Pulls one lane's messages, as fast as its function and its share of the slots allow |
//! | `delivery` | Takes one message a step further, as the `ledger` says |
//! | `attempt` | What came of sending a call, and the trait through which `invoke` sends one |
//! | `presence` | Tells a call that is still being sent from one whose federator has died |
//! | `ending` | Turns a call's one result into its callback and its entry in the failed stream |
//! | `unreadable` | Leaves a message that cannot be read to another federator, or fails it |
//! | `finder` | Searches by subject, and finds the messages that JetStream's index has lost |
//! | `strays` | Queues again what a consumer has lost track of |
//! | `schedules` | Queues the ticks of scheduled functions |
//! | `message`, `subject` | The stored formats |

mod attempt;
mod census;
mod delivery;
mod ending;
mod error;
mod finder;
mod handle;
mod inspect;
mod keeper;
mod lane;
mod ledger;
mod link;
pub mod message;
mod presence;
mod schedules;
mod strays;
mod subject;
mod unreadable;

pub use attempt::{Attempt, FunctionCaller};
pub use census::Backlog;
pub use error::QueueError;
pub use handle::Queue;
pub use inspect::{Fate, ListedCall};
pub use keeper::run;
pub use message::{Admitted, Callback, MAX_BODY_BYTES, QueuedCall, Sender, Target};
