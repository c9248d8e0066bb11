//! The Kubernetes API server as a source: teams' `FederationRoute` objects, and the ConfigMap.

#[cfg(not(feature = "kubernetes"))]
mod absent;
#[cfg(feature = "kubernetes")]
mod cluster;
#[cfg(feature = "kubernetes")]
mod config_map;
#[cfg(feature = "kubernetes")]
mod connection;
#[cfg(feature = "kubernetes")]
mod mirror;
#[cfg(feature = "kubernetes")]
mod routes;
#[cfg(feature = "kubernetes")]
mod status;

#[cfg(not(feature = "kubernetes"))]
pub use absent::Cluster;
#[cfg(feature = "kubernetes")]
pub use cluster::Cluster;
