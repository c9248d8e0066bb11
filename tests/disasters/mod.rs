//! Black-box tests of disasters: backups, lost regions, restored clusters and renames.

mod bad_backups;
mod fixtures;
mod lost_regions;
mod renames;
mod restored_clusters;
mod restores;
