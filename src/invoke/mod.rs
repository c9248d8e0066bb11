//! The data path. Each worker has an [`Invoker`] of its own, so calls share almost nothing.
//!
//! A call goes through these files, in this order:
//!
//! 1. `serve` recognises it, and makes its `call`, its `record` and its `replay` body.
//! 2. `failover` finds the function, chooses a revision and goes through its ranked copies.
//! 3. Before that choice, a call to a function with call settings must pass `admission`: `logins`
//!    (with `login_cache`), call rules, `limits` and the `picker` (with `picker_health`).
//! 4. `attempt` sends it to one copy, with the changes in `headers`. The `activator` wakes a cold
//!    copy, and `classify` tells the platform's errors from the function's.
//! 5. `observe` updates health and counters, and `trial` counts an `assignment` for its rollout.
//! 6. The answer streams back as a `response_body`. Or `misses` notes why none came, and the next
//!    copy is tried, within the `budget` for repeats. `error` has the federator's own answers.
//!
//! Which copy comes first is not decided here, but in `policy::routing`.

mod activator;
mod admission;
mod assignment;
mod attempt;
mod budget;
mod call;
mod classify;
mod error;
mod failover;
mod headers;
mod invoker;
mod limits;
mod login_cache;
mod logins;
mod misses;
mod observe;
mod picker;
mod picker_health;
mod record;
mod replay;
mod response_body;
mod serve;
mod trial;

pub use activator::Activator;
pub use headers::Peer;
pub use invoker::{InvokeContext, Invoker};
pub use response_body::ResponseBody;
