//! Anonymous calls to unknown names, in many namespaces.

use std::time::Instant;

use futures_util::{StreamExt, stream};

use super::{Backend, Federator, function};

const NAMESPACES: usize = 200;

/// Makes this many calls, and returns how many listings a second they have cost the backend.
/// Meanwhile a user who has logged in must get a true answer.
pub async fn listings_under_a_flood(calls: usize) -> f64 {
    let east = Backend::gateway("east");
    (0..NAMESPACES).for_each(|number| east.add_namespace(&format!("n{number}"), &[]));
    let federator = Federator::start(&[&east], "sync: {interval: 1h}\ntimeouts: {list: 1s}").await;
    east.plant(function("new"));
    east.forget_requests();
    let began = Instant::now();
    let call = |number| federator.call(&format!("absent.n{}", number % NAMESPACES)).into_future();
    let flood = stream::iter(0..calls).map(call).buffer_unordered(NAMESPACES);
    let flood = flood.for_each(async |reply| drop(reply.expect_one_of(&[404, 503])));
    let (_, described) = tokio::join!(flood, federator.describe("new").into_future());
    described.expect(200);
    // The first second's share can be spent at once.
    east.reads("/system/") as f64 / (began.elapsed().as_secs_f64() + 1.0)
}
