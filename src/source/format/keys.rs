//! Every key of the routing file. `RawX` is validated into `X`, which is its name in the schema.

use schemars::JsonSchema;
use serde::Deserialize;

use super::calls::{RawCallRule, RawCors, RawLimits, RawSticky};
use super::values::{
    Count, Factor, Failures, Memory, Names, Percent, RawCopies, RawDuration, RawNamespaces,
    RawPeriod, Revisions, Weight, even_if_empty,
};
use crate::config::{OnDeadline, Role, Strategy};
use crate::source::yaml::{Entries, Located, Text};

/// Which OpenFaaS installations a federator joins, who may use it, and what runs where.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "faas-federated routing file")]
#[schemars(extend("patternProperties" = {"^(x-|\\$schema$)": {"description": "Ignored."}}))]
pub struct RoutingFile {
    /// The format's version.
    #[serde(rename = "version")]
    #[schemars(range(min = 1, max = 1))]
    _version: Option<u64>,
    /// Who may use the /system/ API. `none` lets everyone in as an admin.
    pub auth: Located<RawAuth>,
    /// The file with the federation's keys, one a line. Omitted: federation-key, which `serve` creates.
    pub key_file: Option<Text>,
    /// The OpenFaaS installations, by name. Names ignore case.
    pub backends: Located<Entries<RawBackend>>,
    /// The backends for a new function that no route places. Omitted: the first backend.
    pub default: Option<Names>,
    /// The namespace of a request that nothing else gives one. Omitted: openfaas-fn.
    pub default_namespace: Option<Text>,
    /// Annotations without which a deploy is refused.
    pub require_annotations: Option<Names>,
    /// The first matching route that sets a namespace gives it; likewise backends, and revisions.
    pub routes: Option<Vec<Located<RawRoute>>>,
    /// Which revisions take a function's calls, by NAME or NAME.NAMESPACE.
    #[serde(default)]
    pub releases: Entries<RawRelease>,
    /// From a user to where that user's own routes and releases are kept.
    #[serde(default)]
    pub teams: Entries<Located<RawTeam>>,
    /// From a host name to the one invocation path that it reaches, such as /function/shop.
    #[serde(default)]
    pub domains: Entries<Text>,
    /// The addresses or ranges of the proxies in front, whose X-Forwarded-For names the client.
    #[serde(default, deserialize_with = "even_if_empty")]
    pub trusted_proxies: Option<Names>,
    /// Secrets that are kept, from files, on every backend that takes them.
    pub secrets: Option<Vec<Located<RawSecret>>>,
    /// Keeps asynchronous calls in NATS JetStream. Omitted: each goes to one backend's own queue.
    pub queue: Option<RawQueue>,
    /// How long to wait for backends.
    pub timeouts: Option<RawTimeouts>,
    /// How backends are read and repaired in the background.
    pub sync: Option<RawSync>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(untagged, rename = "Auth")]
pub enum RawAuth {
    Scalar(#[schemars(extend("const" = "none"))] String),
    Map(Logins),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logins {
    /// The users, by login name.
    pub users: Entries<RawUser>,
    /// The OpenID Connect issuer whose bearer tokens are accepted.
    pub oidc: Option<RawOidc>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "User")]
pub struct RawUser {
    /// A file that holds the password.
    pub password_file: Option<Text>,
    /// An Argon2 hash of the password, from `faas-federated hash-password`.
    pub password_hash: Option<Text>,
    /// What the user may do.
    pub role: Role,
    /// The only namespaces that the user sees. The first is the user's default. Omitted: all.
    #[serde(default, deserialize_with = "even_if_empty")]
    pub namespaces: Option<Located<Names>>,
    /// The only backends that the user sees. Omitted: all.
    #[serde(default, deserialize_with = "even_if_empty")]
    pub backends: Option<Located<Names>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Oidc")]
pub struct RawOidc {
    /// The issuer's https URL, exactly as in its tokens' `iss`.
    pub issuer: Text,
    /// What a token's `aud` must hold.
    pub audience: Text,
    /// The claim that says who holds a token. Omitted: sub.
    pub claim: Option<Text>,
    /// From a value of the claim to a user; the first match wins. Omitted: the value names a user who has no password.
    #[serde(default, deserialize_with = "even_if_empty")]
    pub users: Option<Located<Entries<Text>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Backend")]
pub struct RawBackend {
    /// The http or https URL of a gateway, a bare provider or another federator. It may have a path prefix.
    pub url: Text,
    /// The login for the backend's /system/ API.
    pub auth: Option<Located<BackendAuth>>,
    /// Certificates for an https URL.
    pub tls: Option<Located<RawTls>>,
    /// The http URL of a proxy that tunnels every connection to it, by CONNECT.
    pub proxy: Option<Text>,
    /// Whether calls use HTTP/2, if its TLS offers that. Omitted: true.
    pub http2: Option<bool>,
    /// Headers that are taken out of each call to it.
    pub remove_headers: Option<Names>,
    /// For constraints such as `federation.region == us`, and for `serve --near`.
    #[serde(default)]
    pub labels: Entries<Text>,
    /// Calls at once from each federator. Further calls spill to the next copy.
    pub max_inflight: Option<Count>,
    /// Functions that it may hold. Further copies spill to the next candidate.
    pub max_functions: Option<Count>,
    /// The most that its functions' memory requests (else limits) may add up to.
    pub max_memory: Option<Memory>,
    /// A function that asks for more memory goes to the next candidate.
    pub max_function_memory: Option<Memory>,
    /// Makes it the last choice for calls, and gives it no new functions.
    pub drain: Option<bool>,
    /// Whether it is sent secrets. Omitted: true.
    pub secrets: Option<bool>,
    /// The only namespaces that it serves. Omitted: those that it lists.
    pub namespaces: Option<Located<RawNamespaces>>,
    /// What its copies get in place of the deployed values. A function's own KEY@BACKEND wins.
    pub overrides: Option<RawOverrides>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Overrides")]
pub struct RawOverrides {
    /// Environment variables for every function.
    #[serde(default)]
    pub env: Entries<Text>,
    /// Labels for every function.
    #[serde(default)]
    pub labels: Entries<Text>,
    /// From the start of an image, or of its full name, to what replaces it. The prefix that reaches furthest into the name wins.
    #[serde(default)]
    pub images: Entries<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Secret")]
pub struct RawSecret {
    /// The name that functions know it by.
    pub name: Text,
    /// Omitted: `default_namespace`.
    pub namespace: Option<Text>,
    /// The file that holds its value.
    pub file: Text,
    /// From a backend to the file that holds its own value.
    #[serde(default)]
    pub files: Entries<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BackendAuth {
    /// The name for Basic login. Omitted: admin.
    pub username: Option<Text>,
    /// A file that holds the password for Basic login.
    pub password_file: Option<Text>,
    /// A file that holds a bearer token, in place of a password.
    pub token_file: Option<Text>,
    /// In their place, a file that holds an OIDC token to exchange at the backend's /oauth/token.
    pub id_token_file: Option<Text>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Tls")]
pub struct RawTls {
    /// PEM certificates to trust, in place of the system's.
    pub ca_file: Option<Text>,
    /// The PEM certificate chain to present, for mutual TLS.
    pub cert_file: Option<Text>,
    /// The PEM private key of `cert_file`.
    pub key_file: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Route")]
pub struct RawRoute {
    /// Shown in errors and by `explain`. Omitted: #1, #2 and so on.
    pub name: Option<Text>,
    /// Conditions that must all hold. `*` stands for any text. Omitted: every function matches.
    #[serde(rename = "match")]
    pub matches: Option<RawMatch>,
    /// The candidates, in order of preference. A matching function never leaves them.
    #[serde(default, deserialize_with = "even_if_empty")]
    pub backends: Option<Located<Names>>,
    /// How many candidates get a copy. Omitted: all.
    pub copies: Option<Located<RawCopies>>,
    /// How a call chooses among the copies. Omitted: failover.
    pub strategy: Option<Located<Strategy>>,
    /// Shares of the calls under the weighted strategy. A backend that is left out weighs 1.
    pub weights: Option<Located<Entries<Weight>>>,
    /// The namespace that a matching function is deployed to.
    pub namespace: Option<Text>,
    /// In place of `namespace`: the one namespace that has these labels.
    pub namespace_selector: Option<Located<Entries<Text>>>,
    /// Whether each image tag is kept as a revision of its own.
    pub revisions: Option<bool>,
    /// How many revisions to keep. Omitted: all.
    pub keep_revisions: Option<Count>,
    /// How many failed calls in a row take a copy out of turn. Omitted: 5.
    pub eject_after: Option<Failures>,
    /// Makes each new revision a canary that advances or withdraws itself.
    pub rollout: Option<Located<RawRollout>>,
    /// Rules that narrow a call's backends, or choose its revision. The first that matches applies.
    pub calls: Option<Vec<Located<RawCallRule>>>,
    /// Keeps the calls with one key on one side of a split.
    pub sticky: Option<Located<RawSticky>>,
    /// A function in the same namespace that is asked where each call goes.
    pub picker: Option<Text>,
    /// Whether callers' X-Federation-Backend and X-Federation-Revision are heeded. Omitted: true.
    pub pinning: Option<bool>,
    /// Whether a call needs a login whose grant covers the namespace. Omitted: false.
    #[serde(default, deserialize_with = "even_if_empty")]
    pub private: Option<Located<bool>>,
    /// Lets pages of other origins call the function.
    pub cors: Option<Located<RawCors>>,
    /// Beyond these, a call gets 429. Each federator counts its own.
    pub limits: Option<Located<RawLimits>>,
    /// In place of `timeouts.invoke`.
    pub timeout: Option<RawDuration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Team")]
pub struct RawTeam {
    /// A file with `routes` and `releases`.
    pub file: Option<Text>,
    /// In its place, the Kubernetes namespace whose FederationRoute objects are the team's.
    pub kubernetes: Option<Text>,
}

/// `true`, `false`, a list of steps, or the settings.
#[derive(Deserialize, JsonSchema)]
#[schemars(untagged, rename = "Rollout")]
pub enum RawRollout {
    Scalar(bool),
    List(Vec<Percent>),
    Map(RolloutSettings),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RolloutSettings {
    /// The canary's percentage of the calls, step by step. Omitted: 5, 25, 50.
    pub steps: Option<Vec<Percent>>,
    /// The least time at each step. Omitted: 2m.
    pub interval: Option<RawDuration>,
    /// How many of the canary's calls must succeed at each step, on one federator. Omitted: 50.
    pub min_calls: Option<Count>,
    /// It is withdrawn if its median time is over this many times current's. Omitted: 2.
    pub max_slowdown: Option<Factor>,
    /// After this, one that is not ready is withdrawn, and one that holds is stuck. Omitted: 1h.
    pub deadline: Option<RawDuration>,
    /// What becomes of a ready one that has had too few calls by then. Omitted: hold.
    pub on_deadline: Option<OnDeadline>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Match")]
pub struct RawMatch {
    /// Annotations that the function must have, each with a pattern for its value.
    #[serde(default)]
    pub annotations: Entries<Text>,
    /// Patterns, one of which must match the user who deploys.
    pub users: Option<Located<Names>>,
    /// Patterns, one of which must match the namespace.
    pub namespaces: Option<Located<Names>>,
    /// Patterns, one of which must match the function's name.
    pub names: Option<Located<Names>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Release")]
pub struct RawRelease {
    /// What takes the calls that name no revision.
    pub current: Option<Located<Revisions>>,
    /// Further names for /release/NAME/ALIAS/. `current`, `dev` and `latest` are reserved.
    #[serde(default)]
    pub aliases: Entries<Located<Revisions>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Timeouts")]
pub struct RawTimeouts {
    /// For a connection. Omitted: 2s.
    pub connect: Option<RawDuration>,
    /// For a listing, before the answer goes by the last one. Omitted: 1s.
    pub list: Option<RawDuration>,
    /// For any other /system/ call. Omitted: 20s.
    pub control: Option<RawDuration>,
    /// For an invocation. Omitted: 5m.
    pub invoke: Option<RawDuration>,
    /// For a picker's answer. Omitted: 250ms.
    pub picker: Option<RawDuration>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Sync")]
pub struct RawSync {
    /// How often every backend is read. Omitted: 5s.
    pub interval: Option<RawDuration>,
    /// How long drift must stand before a copy is created or deleted. Omitted: 3m.
    pub settle: Option<RawDuration>,
    /// How long a removal is remembered, in case a cluster is restored from a backup. Omitted: 30d.
    pub remember: Option<RawPeriod>,
    /// Whether copies that no route wants are removed unasked.
    pub prune: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Queue")]
pub struct RawQueue {
    /// The NATS servers, as nats://HOST:PORT or tls://HOST:PORT, with commas between them.
    pub url: Text,
    /// A NATS .creds file, or a file that holds USER:PASSWORD or a token.
    pub credentials_file: Option<Text>,
    /// Certificates for the servers. With this key, TLS is required.
    pub tls: Option<RawTls>,
    /// Starts the streams' names. Federations that share NATS need one each. Omitted: faas-federated.
    pub name: Option<Text>,
    /// How many servers keep each call, up to 5. Omitted: 3 in a cluster, else 1.
    pub replicas: Option<Located<Count>>,
    /// How long a call is tried, before it has failed for good. Omitted: 24h.
    pub max_age: Option<Located<RawPeriod>>,
    /// The room for waiting calls. One sender gets a third of it at most. Omitted: 1Gi.
    pub max_bytes: Option<Memory>,
    /// Calls that each federator delivers at once. One function gets half at most. Omitted: 64.
    pub max_inflight: Option<Count>,
    /// The URLs that X-Callback-Url may name, such as https://hooks.example.com/*.
    pub callbacks: Option<Names>,
    /// Whether functions with `topic: cron-function` and a `schedule` are fired. Omitted: false.
    pub schedules: Option<bool>,
}
