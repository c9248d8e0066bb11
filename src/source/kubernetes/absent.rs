//! Stands in for the API server in a build without the feature `kubernetes`.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use crate::config::Team;
use crate::source::Sources;
use crate::source::route_object::{Listing, RouteObject};

const WHY: &str = "this program was built without `--features kubernetes`";

pub struct Cluster;

impl Cluster {
    pub fn new(_: SyncSender<()>, config_map: Option<&str>) -> io::Result<Self> {
        config_map.map_or(Ok(Self), |_| Err(io::Error::other(WHY)))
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
