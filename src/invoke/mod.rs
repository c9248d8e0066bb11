//! The data path. Each worker has an [`Invoker`] of its own, so calls share almost nothing.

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
