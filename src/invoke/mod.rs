//! The data path. Each worker has an [`Invoker`] of its own, so calls share almost nothing.
//!
//! A call goes through these files, in this order:
//!
//! 1. `serve` recognises it, finds its `peer`, and makes its `call`, its `record` and its `replay` body. `own_call`
//!    does the same for a call that the federator makes itself.
//! 2. `forward` finds the function and chooses a revision, and `failover` tries its ranked copies.
//! 3. Before that choice, a call to a function with call settings must pass `cors` and `admission`: `logins`
//!    (with `login_cache`), call rules, `limits` and the `picker` (with `picker_health`).
//! 4. `attempt` sends it to one copy, with the changes in `headers`, and waits on one of the
//!    `timers`. The `activator` wakes a cold copy, and `classify` tells the platform's errors from
//!    the function's.
//! 5. The answer streams back as a `response_body`. Or `misses` notes why none came, and the next
//!    copy is tried, within the `budget` for repeats. `error` has the federator's own answers, and
//!    `reply` says whether the call ran.
//! 6. A `watch` follows each attempt until its answer has ended or its caller has left. `observe`
//!    then hands its one outcome to health, the counters, a rollout's `trial` and the `call_log`.
//!
//! With `queue` in the routing file, `enqueue` stores an asynchronous call after step 3, and `deliver`
//! later takes it through all the steps.
//!
//! The decisions are made elsewhere: `policy::routing` ranks the copies, and `policy::outcome` says
//! who is at fault.

mod activator;
mod admission;
mod attempt;
mod budget;
mod call;
mod call_log;
mod classify;
mod cors;
mod deliver;
mod enqueue;
mod error;
mod failover;
mod forward;
mod headers;
mod invoker;
mod limits;
mod login_cache;
mod logins;
mod misses;
mod observe;
mod own_call;
mod peer;
mod picker;
mod picker_health;
mod record;
mod replay;
mod reply;
mod response_body;
mod serve;
mod timers;
mod trial;
mod watch;

pub use activator::Activator;
pub use invoker::{InvokeContext, Invoker};
pub use peer::Peer;
pub use response_body::ResponseBody;
