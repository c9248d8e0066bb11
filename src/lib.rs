//! One OpenFaaS endpoint in front of many OpenFaaS installations.
//!
//! This crate is a program, and its interface is the command line. Each module uses only those
//! declared above it.

mod vital;

mod background;

mod secret;

mod openfaas;

mod config;

mod model;

mod policy;

mod source;

mod telemetry;

mod backend;

mod inventory;

mod auth;

mod queue;

mod invoke;

mod converge;

mod api;

mod server;

mod provider;

mod sandbox;

#[cfg(feature = "lambda")]
mod lambda;

mod cli;

#[cfg(any(test, fuzzing))]
pub mod properties;

#[doc(hidden)]
pub mod internals;

pub use cli::run;
