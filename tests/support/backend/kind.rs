//! What sort of OpenFaaS a backend is, and how it misbehaves.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Today's gateway in front of faas-netes.
    Gateway,
    /// The pair of December 2022, whose errors carry no marker.
    OldGateway,
    /// faas-netes alone.
    Netes,
    OldNetes,
    FaasdGateway,
    /// faasd's provider alone.
    Faasd,
    /// A provider of 2019: no namespaces, secrets, logs or queue.
    Lambda,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Gateway,
        Self::OldGateway,
        Self::Netes,
        Self::OldNetes,
        Self::FaasdGateway,
        Self::Faasd,
        Self::Lambda,
    ];

    pub fn is_gateway(self) -> bool {
        matches!(self, Self::Gateway | Self::OldGateway | Self::FaasdGateway)
    }

    pub fn is_faasd(self) -> bool {
        matches!(self, Self::FaasdGateway | Self::Faasd)
    }

    pub fn is_netes(self) -> bool {
        !self.is_faasd() && self != Self::Lambda
    }

    pub fn is_old(self) -> bool {
        matches!(self, Self::OldGateway | Self::OldNetes | Self::Lambda)
    }
}

/// Switches that a test may flip at any time. All are off at first.
#[derive(Clone, Debug, Default)]
pub struct Quirks {
    /// How long reads go on showing a function as it was before a write.
    pub read_lag: Duration,
    /// The longest that a control request takes. Each takes a random, seeded time up to this.
    /// `TEST_CONTROL_DELAY_MS` sets it for every backend.
    pub control_delay: Duration,
    /// How long a deleted function lingers, and blocks a namesake.
    pub deletion_time: Duration,
    /// How long an update or a deletion waits for the old container to stop, as on faasd.
    pub stop_time: Duration,
    /// How long a new or woken function takes to become ready.
    pub start_time: Duration,
    /// New functions wait for `set_ready`. So does any whose image has `never-ready` in it.
    pub never_ready: bool,
    /// Every create fails.
    pub failing_creates: bool,
    /// Every update fails: an empty 200 on faas-netes, and the function's end on faasd.
    pub failing_updates: bool,
    /// A create is refused, but leaves a function behind that reads back and cannot be called.
    pub half_makes: bool,
    pub limit: Option<Limit>,
    /// Scales to 0 and above 5, as the paid editions do.
    pub scales_freely: bool,
    /// faas-netes has the `/system/namespace/` routes, as in the paid editions. faasd always has.
    pub manages_namespaces: bool,
    /// A gateway passes calls on without looking the function up or waking it.
    pub no_scale_from_zero: bool,
    /// faasd sends a stopped container's calls to the gateway on its own host, with the path after
    /// the function's name.
    pub gateway_on_own_host: bool,
    pub no_queue: bool,
    /// The text of the 500 with which the queue answers every call.
    pub queue_error: Option<&'static str>,
    /// faas-netes in operator mode: POST and PUT are alike, and are answered before reads show them.
    /// `TEST_OPERATOR=1` turns it on for every backend.
    pub operator: bool,
    /// A gateway cannot reach its provider.
    pub provider_down: bool,
    /// Listings drop the connection, as a gateway without Prometheus does.
    pub failing_listings: bool,
    pub nonsense: Option<Nonsense>,
    /// Connections opened from now on are closed after this long without a request.
    pub idle_timeout: Option<Duration>,
    /// How many streams its HTTP/2 connections allow. Omitted: 250.
    pub max_streams: Option<u32>,
    /// What its HTTP/2 connections do with their first request, in place of serving it.
    pub rebuff: Option<super::Rebuff>,
    /// Added to each invocation, refused or not.
    pub latency: Duration,
    /// A platform's refusal of a call does not wait for its body.
    pub refuses_early: bool,
    /// Keeps no requests, for runs with very many.
    pub forgetful: bool,
}

/// How many functions fit, and who says so.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Quota(usize),
    Edition(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nonsense {
    /// Every answer is 200 with a web page.
    Html,
    /// Every answer is 200 with JSON of the wrong shape.
    WrongJson,
    NotHttp,
}
