//! What kind of installation a backend is, and what follows from that.

use std::sync::Arc;

/// As Base64, such a body leaves 150 KB of Lambda's 6 MiB for the headers and the secrets.
pub const SMALL_BODY_BYTES: u64 = 4_600_000;

/// What a backend's `/system/info` says of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Platform {
    /// Whether a gateway stands in front of the provider.
    pub has_gateway: bool,
    pub provider: Provider,
    /// What the provider calls itself.
    pub name: Arc<str>,
}

/// The program that runs a backend's functions. The `backend` folder speaks each one's dialect.
/// Decisions go by its [`Capabilities`] instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Netes,
    /// faas-netes in operator mode. It takes POST and PUT alike, and answers before it has acted.
    Operator,
    Faasd,
    /// Our own provider for AWS Lambda.
    Lambda,
    Federator,
    Other,
}

/// The ways in which a provider differs from faas-netes, which has none of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// A copy with no replicas has stopped, and no call wakes it.
    pub no_replicas_means_dead: bool,
    /// A copy runs one replica at most.
    pub runs_one_replica: bool,
    /// An update removes the old copy first, so a failed update leaves none.
    pub update_destroys_copy: bool,
    /// A write is answered before it is made, so a new copy may be listed with a namesake's replicas.
    pub answers_before_it_acts: bool,
    /// A copy is listed as ready as soon as its container runs, whether or not it listens.
    pub is_ready_once_running: bool,
    /// A secret that is not listed does not exist. Others list only the secrets that they made.
    pub lists_every_secret: bool,
    /// The calls of a dead copy go back to the gateway, with the path after the function's name.
    pub reroutes_calls_of_dead_copies: bool,
    /// A copy may be listed without the annotations that it was deployed with.
    pub may_drop_annotations: bool,
    /// A copy says when its last deploy does not take the calls yet. With others, nobody can tell.
    pub reports_updates: bool,
    pub refuses_websockets: bool,
    /// A call's body may have [`SMALL_BODY_BYTES`] at most.
    pub takes_only_small_bodies: bool,
}

impl Provider {
    pub fn capabilities(self) -> Capabilities {
        let usual = Capabilities::default();
        match self {
            Self::Netes => usual,
            Self::Operator => Capabilities { answers_before_it_acts: true, ..usual },
            Self::Faasd => Capabilities {
                no_replicas_means_dead: true,
                runs_one_replica: true,
                update_destroys_copy: true,
                is_ready_once_running: true,
                lists_every_secret: true,
                reroutes_calls_of_dead_copies: true,
                ..usual
            },
            Self::Lambda => Capabilities {
                runs_one_replica: true,
                lists_every_secret: true,
                reports_updates: true,
                refuses_websockets: true,
                takes_only_small_bodies: true,
                ..usual
            },
            Self::Federator | Self::Other => Capabilities { may_drop_annotations: true, ..usual },
        }
    }
}
