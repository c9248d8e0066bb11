//! Stands in for the API server in a build without the feature `kubernetes`.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use crate::config::Team;
use crate::source::Sources;
use crate::source::route_object::{Listing, RouteObject};

const WHY: &str = "this program was built without `--features kubernetes`";

/// A cluster that can follow nothing, and says why.
pub struct Cluster;

impl Cluster {
    pub fn new(_: SyncSender<()>, config_map: Option<&str>) -> io::Result<Self> {
        if config_map.is_some() {
            return Err(io::Error::other(WHY));
        }
        Ok(Self)
    }

    pub fn version(&self) -> u64 {
        0
    }

    pub fn overlay(&self, _: &Path, _: &mut Sources) -> Option<String> {
        None
    }

    pub fn watch<'a>(&self, _: impl Iterator<Item = &'a Arc<str>>) {}

    pub fn objects(&self, _: &str) -> Listing<RouteObject> {
        Listing { objects: None, trouble: Some(WHY.to_owned()) }
    }

    pub fn report(&self, _: &[Team]) {}

    pub fn announce(&self, _: Result<String, String>) {}
}
