//! The harness: the real binary, scriptable backends, and a client for both.
//!
//! ```ignore
//! let (east, west) = east_and_west();
//! let federator = Federator::start(&[&east, &west], "default: [east, west]").await;
//! federator.deploy(function("echo")).await.expect(202);
//! east.kill();
//! assert_eq!(federator.call("echo").await.expect(200).backend(), "west");
//! ```

// The test crate and each benchmark use different parts of the harness.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
pub mod api_server;
mod backend;
pub mod body;
mod client;
mod federator;
mod flood;
mod load;
mod metrics;
mod nats;
mod ports;
mod process;
mod raw;
mod regions;
mod relay;
mod reply;
mod routing;
mod stamps;
mod tls;
mod trouble;
mod wait;

pub use api::{DEFAULT_NAMESPACE, Spec, function};
pub use backend::{
    Backend, Connections, Failure, Function, Invocation, Kind, Limit, Nonsense, Quirks, Rebuff,
    Received, east_and_west,
};
pub use body::{Body, respond};
pub use client::{Call, Connection, Endpoint, basic, password};
pub use federator::{Federator, Launch};
pub use flood::*;
pub use load::{Load, Outcome};
pub use metrics::Metrics;
pub use nats::Nats;
pub use ports::free_ports;
pub use process::{Process, binary};
pub use raw::Raw;
pub use regions::{assert_unwritten, forget_requests, two_regions};
pub use relay::Relay;
pub use reply::{Reply, Streaming};
pub use routing::{KEY, Save};
pub use stamps::*;
pub use tls::{Authority, Identity};
pub use trouble::{Mischief, PATIENCE, Trouble, served_within};
pub use wait::{DEADLINE, eventually, eventually_eq, eventually_some, in_time, ms};
