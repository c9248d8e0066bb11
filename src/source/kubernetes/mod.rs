//! The Kubernetes API server as a source: teams' `FederationRoute` objects, and the ConfigMap.
//!
//! | File | Job |
//! |---|---|
//! | `cluster` | [`Cluster`], which starts and stops the watches, and is all that a load sees |
//! | `absent` | Stands in for `cluster` in a build without the feature `kubernetes` |
//! | `connection` | The client, and the signal that has the routing file loaded again |
//! | `mirror` | Keeps a copy of some objects up to date |
//! | `config_map` | Mirrors the ConfigMap, and writes Events about it |
//! | `routes`, `status` | Mirror one namespace's routes, and write each object's status |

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
