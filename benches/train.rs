//! The work from which `scripts/build-tuned` learns what is hot. It measures nothing.
//!
//! The compiler makes whatever never runs here small, not quick, so all common work has a part.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../tests/support/mod.rs"]
mod support;

use futures_util::future::join_all;

use self::support::*;

const ROUTING: &str = "
routes:
  - match: {names: steered}
    backends: [east, west]
    calls: [{when: {headers: {X-Region: eu}}, backends: [west]}]
    sticky: {header: X-User}
    private: true
    limits: {inflight: 1000, rate: 1000000, per: caller}
  - backends: [east, west]
sync: {}
timeouts: {}";

const FUNCTIONS: usize = 100;
const CLIENTS: u64 = 16;
const CALLS_EACH: usize = 1_000;
const LISTINGS: usize = 10;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if std::env::args().any(|argument| argument == "--bench") {
        let (east, west) = east_and_west();
        train(&east, &west, Federator::with(&[&east, &west], ROUTING).start().await).await;
        let [east, west] =
            ["east", "west"].map(|name| Backend::with(name, Kind::Gateway).tls().start());
        train(&east, &west, Federator::with(&[&east, &west], ROUTING).tls().start().await).await;
    }
}

async fn train(east: &Backend, west: &Backend, mut federator: Federator) {
    for backend in [east, west] {
        backend.answer("small", |_| {
            respond(200, &[("content-type", "text/plain")], [0; 200].as_slice())
        });
        // As it comes through an ingress controller.
        backend.answer("page", |_| {
            let headers = [("server", "ingress"), ("connection", "keep-alive")];
            respond(200, &headers, [0; 3_000].as_slice())
        });
        let large = body::patterned(500_000);
        backend.answer("large", move |_| respond(200, &[], large.clone()));
    }
    let others = (0..FUNCTIONS).map(|number| format!("other-{number}"));
    for name in ["small", "page", "large", "steered"].map(String::from).into_iter().chain(others) {
        federator.deploy(function(&name)).await.expect(202);
    }
    for _ in 0..LISTINGS {
        federator.get("/system/functions").await.expect(200);
    }
    join_all((0..CLIENTS).map(|seed| client(&federator, seed))).await;
    // Only a process that ends by itself writes its profile.
    federator.terminate();
    assert_eq!(federator.process.exit_code().await, Some(0));
}

async fn client(federator: &Federator, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let caller = if seed.is_multiple_of(8) { &federator.over_http2() } else { &**federator };
    let login = basic("admin", &password("admin"));
    let mut connection = caller.connect().await.unwrap();
    for _ in 0..CALLS_EACH {
        let call = match random.u8(..100) {
            0 => caller.get("/function/large"),
            1..5 => caller
                .get("/function/steered")
                .header("authorization", &login)
                .header("x-region", "eu")
                .header("x-user", "7"),
            5..10 => caller.get(&format!("/function/other-{}", random.usize(..FUNCTIONS))),
            10..25 => caller.get("/function/page.openfaas-fn/items/7?full=1"),
            25..45 => caller.get("/function/page"),
            45..60 => {
                caller.get("/function/small").header("accept", "*/*").header("user-agent", "a")
            }
            60..80 => caller.post("/function/page").body(vec![0; random.usize(1..4_000)]),
            _ => caller.post("/function/small").json(serde_json::json!({"item": 7})),
        };
        connection.send(call).await.unwrap().expect(200);
    }
}
