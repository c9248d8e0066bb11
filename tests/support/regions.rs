//! What many folders do with several backends at once.

use super::{Backend, Federator, east_and_west};

/// Two empty gateways, east and west, behind a federator.
pub async fn two_regions(routing: &str) -> (Backend, Backend, Federator) {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], routing).await;
    (east, west, federator)
}

/// Clears each backend's record of requests, so that a test can see what happens next.
pub fn forget_requests(backends: &[&Backend]) {
    for backend in backends {
        backend.forget_requests();
    }
}

/// Expects that no backend has had a write since its requests were last forgotten.
#[track_caller]
pub fn assert_unwritten(backends: &[&Backend]) {
    for backend in backends {
        let writes = backend.writes();
        assert!(writes.is_empty(), "{} was written to: {writes:.600?}", backend.name());
    }
}
