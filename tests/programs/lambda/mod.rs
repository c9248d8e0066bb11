//! The Lambda provider, over stand-ins for AWS that listen on loopback.
//!
//! - `aws` is the one endpoint that the provider is given. It passes DynamoDB and CloudWatch on to
//!   moto's server, and Lambda to the strict `fake`.
//! - `emulator` is AWS's Runtime Interface Emulator, around the real shim.

mod aws;
mod calls;
mod deploys;
mod emulator;
mod fake;
mod federated;
mod replicas;
mod shim;
mod store;
mod template;
