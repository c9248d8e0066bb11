//! Starting points that many tests share.

use crate::support::*;

/// Every function may be on east and west, and east comes first.
pub const EAST_THEN_WEST: &str = "routes: [{backends: [east, west]}]";

pub const HOLDERS: &str = "com.openfaas.federation.backends";

/// As [`two_regions`], with these functions already on both.
pub async fn two_regions_with(specs: &[Spec], routing: &str) -> (Backend, Backend, Federator) {
    let (east, west) = planted(specs);
    let federator = Federator::start(&[&east, &west], routing).await;
    (east, west, federator)
}

/// `echo` on both, with east first.
pub async fn echo_on_both() -> (Backend, Backend, Federator) {
    two_regions_with(&[function("echo")], EAST_THEN_WEST).await
}

pub fn planted(specs: &[Spec]) -> (Backend, Backend) {
    let (east, west) = east_and_west();
    for spec in specs {
        east.plant(spec.clone());
        west.plant(spec.clone());
    }
    (east, west)
}

/// The names of those backends that hold the function, joined by commas.
pub fn holders(backends: &[&Backend], name: &str) -> String {
    let holding = backends.iter().filter(|backend| backend.has(name));
    holding.map(|backend| backend.name()).collect::<Vec<_>>().join(",")
}

/// Makes this many calls on one connection, and counts those that the backend answers.
pub async fn share_of(backend: &str, endpoint: &Endpoint, name: &str, calls: usize) -> usize {
    let mut connection = endpoint.connect().await.unwrap();
    let mut answered = 0;
    for _ in 0..calls {
        let reply = connection.send(endpoint.call(name)).await.unwrap().expect(200);
        answered += usize::from(reply.backend() == backend);
    }
    answered
}
