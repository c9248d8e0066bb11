//! The requests to Lambda.
//!
//! - `control` makes and deletes functions, within AWS's request rates.
//! - `invocation` sends one event, once, and says whether it ran.
//! - `http` carries both.
//! - `error` words a failed request to any of AWS's services.

mod control;
mod error;
pub mod http;
mod invocation;

pub use control::{Control, Found};
pub use error::AwsError;
pub use invocation::{InvokeOutcome, Invoker};
