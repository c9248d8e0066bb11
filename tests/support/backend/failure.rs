//! The errors with which the platform answers a call in the function's place.

use std::io;

use super::super::respond;
use super::Kind;
use super::control::{no_route, plain};
use super::server::Served;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The gateway could not look the function up.
    Lookup,
    /// The gateway could not wake it.
    ScaleUp,
    /// The gateway has no such route.
    NoRoute,
    NoEndpoints,
    Unresolved,
    /// How the oldest providers say that they do not know it.
    CannotFind,
    /// faas-netes started with more functions than its edition allows.
    Disabled,
    /// The watchdog is at its `max_inflight`.
    WatchdogFull,

    /// The provider lost the function's connection.
    CannotReach,
    /// The gateway lost the provider's connection.
    BadGateway,
    WatchdogTimeout,
    /// The classic watchdog's timeout.
    Killed,
    /// The connection closes with no answer.
    Disconnect,

    /// A proxy in front of the gateway has lost its route.
    Ingress,
    /// A proxy in front of the gateway answers with a page of its own, and this status.
    Edge(u16),
    /// What a dead pod gives a call that accepts a stream.
    DeadStream,
}

impl Failure {
    pub const DID_NOT_RUN: [Self; 8] = [
        Self::Lookup,
        Self::ScaleUp,
        Self::NoRoute,
        Self::NoEndpoints,
        Self::Unresolved,
        Self::CannotFind,
        Self::Disabled,
        Self::WatchdogFull,
    ];
    pub const MAY_HAVE_RUN: [Self; 5] = [
        Self::CannotReach,
        Self::BadGateway,
        Self::WatchdogTimeout,
        Self::Killed,
        Self::Disconnect,
    ];

    /// A test backend takes the worst case: what may have run, ran.
    pub(super) fn ran(self) -> bool {
        Self::MAY_HAVE_RUN.contains(&self)
    }

    /// Whether a gateway answers it before it would add its headers.
    pub fn is_gateways_own(self) -> bool {
        matches!(
            self,
            Self::Lookup
                | Self::ScaleUp
                | Self::NoRoute
                | Self::Ingress
                | Self::Edge(_)
                | Self::DeadStream
        )
    }

    /// `addressed` is the name as the path gave it.
    pub(super) fn answer(self, kind: Kind, addressed: &str, name: &str, namespace: &str) -> Served {
        let marked = |marker: &str, status, text: String| {
            let mut response = plain(status, text);
            if !kind.is_old() || marker != "proxy" {
                response.headers_mut().insert("x-openfaas-internal", marker.parse().unwrap());
            }
            response
        };
        let provider =
            |status, says: &str| marked("proxy", status, format!("{says}: {addressed}.\n"));
        let lookup = format!("error finding function {name}.{namespace}: the provider said no");
        Ok(match self {
            Self::Lookup => plain(404, lookup),
            Self::ScaleUp => plain(500, lookup),
            Self::NoRoute => no_route(),
            Self::NoEndpoints => provider(503, "No endpoints available for"),
            Self::Unresolved => provider(500, "Failed to resolve service"),
            Self::CannotFind => plain(404, format!("Cannot find service: {addressed}.")),
            Self::Disabled => plain(405, "Function invocations disabled due to error: too many\n"),
            Self::WatchdogFull => {
                let text = "Concurrent request limit exceeded. Max concurrent requests: 1\n";
                marked("faas-middleware", 429, text.into())
            }
            Self::CannotReach => provider(500, "Can't reach service for"),
            Self::BadGateway => respond(502, &[], ""),
            Self::WatchdogTimeout => marked("of-watchdog", 504, String::new()),
            Self::Killed => plain(408, "Killed process.\n"),
            Self::Ingress => respond(404, &[("content-type", "text/html")], "<h1>Not Found</h1>"),
            Self::Edge(status) => respond(status, &[("content-type", "text/html")], "<h1>No</h1>"),
            Self::DeadStream => respond(200, &[], ""),
            Self::Disconnect => return Err(io::Error::other("dropped on purpose")),
        })
    }
}
