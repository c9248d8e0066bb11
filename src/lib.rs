//! One OpenFaaS endpoint in front of many OpenFaaS installations.
#![allow(dead_code, unused_imports)]

mod openfaas;

mod config;

mod control;

mod sandbox;

pub mod cli;
