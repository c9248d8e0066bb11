//! Which backends get a function.

use crate::federation::fixtures::*;
use crate::support::*;

const LABELLED: &str = "backends: {east: {$east, labels: {region: us, tier: 1.10}}, \
    west: {$west, labels: {region: us, gpu: true}}, north: {$north, labels: {region: eu}}}";

struct Regions {
    backends: [Backend; 3],
    federator: Federator,
}

impl Regions {
    async fn start(routing: &str) -> Self {
        let backends = ["east", "west", "north"].map(Backend::gateway);
        let federator = Federator::start(&backends.each_ref(), routing).await;
        Self { backends, federator }
    }

    /// Deploys, and says where the function then is.
    async fn place(&self, spec: Spec) -> String {
        let name = spec.0["service"].as_str().unwrap().to_owned();
        self.federator.deploy(spec).await.expect(202);
        holders(&self.backends.each_ref(), &name)
    }

    /// Expects a 400 with these words, before any write.
    async fn refuse(&self, spec: Spec, words: &[&str]) {
        forget_requests(&self.backends.each_ref());
        self.federator.deploy(spec).await.expect(400).naming(words);
        assert_unwritten(&self.backends.each_ref());
    }
}

fn constrained(name: &str, constraints: &[&str]) -> Spec {
    function(name).field("constraints", constraints)
}

#[tokio::test]
async fn without_a_route_a_function_goes_where_it_asks_else_where_it_is_else_to_the_default() {
    let regions = Regions::start("").await;
    assert_eq!(regions.place(function("plain")).await, "east");
    assert_eq!(regions.place(function("one").on("West")).await, "west");
    assert_eq!(regions.place(function("all").on("*")).await, "east,west,north");
    assert_eq!(regions.place(function("two").on("north, east")).await, "east,north");
    assert_eq!(regions.federator.call("two").await.expect(200).backend(), "north");
    regions.refuse(function("lost").on("south"), &["south", "east", "west", "north"]).await;

    regions.backends[2].plant(function("found"));
    assert_eq!(regions.place(function("found").tag("2")).await, "north");
    assert_eq!(regions.backends[2].image("found").unwrap(), "example/found:2");

    regions.federator.edit("default: [west, north]").await;
    assert_eq!(regions.place(function("later")).await, "west,north");
    assert_eq!(regions.place(function("plain").tag("2")).await, "east");
}

#[tokio::test]
async fn the_first_matching_route_decides() {
    let regions = Regions::start(
        "
        routes:
          - {match: {annotations: {env: prod, group: a}}, backends: [west, north]}
          - {match: {annotations: {env: 'pro*'}}, backends: west}
          - {match: {names: ['batch-*', report]}, backends: [north]}
          - {match: {annotations: {version: 1.10, gpu: true}}, backends: [north, east]}
        ",
    )
    .await;
    let production = |name| function(name).annotation("env", "prod");
    assert_eq!(regions.place(production("a").annotation("group", "a")).await, "west,north");
    assert_eq!(regions.place(production("b").annotation("group", "b")).await, "west");
    assert_eq!(regions.place(production("batch-first")).await, "west");
    assert_eq!(regions.place(function("batch-nightly")).await, "north");
    assert_eq!(regions.place(function("reporter")).await, "east");
    let typed = function("typed").annotation("version", "1.10").annotation("gpu", "true");
    assert_eq!(regions.place(typed).await, "east,north");
}

#[tokio::test]
async fn nothing_takes_a_function_or_a_call_past_its_route() {
    let routing = format!("{LABELLED}\nroutes: [{{name: us-only, backends: [east, west]}}]");
    let regions = Regions::start(&routing).await;
    regions.refuse(function("a").on("north"), &["north", "east", "west"]).await;
    regions.refuse(function("a").on("east,north"), &["north"]).await;
    regions.refuse(constrained("a", &["federation.region == eu"]), &["region"]).await;
    assert_eq!(regions.place(function("a").on("*")).await, "east,west");
    assert_eq!(regions.place(function("b").on("west")).await, "west");

    let [east, west, north] = &regions.backends;
    north.plant(function("a"));
    north.await_listings(2).await;
    let pinned = regions.federator.call("a").pinned("north").await;
    assert!(pinned.is_own(), "{pinned:?}");
    east.kill();
    west.kill();
    regions.federator.await_down("east").await;
    regions.federator.await_down("west").await;
    regions.federator.call("a").await.expect_own(503);
    assert!(regions.federator.create(function("c")).await.status >= 500);
    assert!(north.invocations().is_empty() && !north.has("c"));
}

#[tokio::test]
async fn constraints_pick_backends_by_label_and_are_not_passed_down() {
    let regions = Regions::start(&format!("{LABELLED}\ndefault: [east, west, north]")).await;
    let mixed = constrained("a", &["federation.region == us", "disk=ssd"]);
    assert_eq!(regions.place(mixed).await, "east,west");
    let passed = &regions.backends[0].function("a").unwrap().spec["constraints"];
    assert_eq!(*passed, serde_json::json!(["disk=ssd"]));

    assert_eq!(regions.place(constrained("b", &["federation.region != us"])).await, "north");
    assert_eq!(regions.place(constrained("c", &["federation.tier==1.10"])).await, "east");
    let both = constrained("d", &["federation.region == us", "federation.gpu == true"]);
    assert_eq!(regions.place(both).await, "west");
    regions.refuse(constrained("e", &["federation.region == mars"]), &["mars"]).await;
    regions.refuse(constrained("e", &["federation.region"]), &["federation.region"]).await;
}

#[tokio::test]
async fn copies_takes_the_first_candidates_and_holders_keep_their_place() {
    let regions = Regions::start("routes: [{backends: [north, west, east], copies: 2}]").await;
    assert_eq!(regions.place(function("two")).await, "west,north");
    assert_eq!(regions.place(function("one").federation("copies", "1")).await, "north");
    regions.refuse(function("bad").federation("copies", "0"), &["copies"]).await;
    regions.refuse(function("bad").federation("strategy", "random"), &["random"]).await;

    regions.federator.edit("routes: [{backends: [east, west, north], copies: 2}]").await;
    assert_eq!(regions.place(function("two").tag("2")).await, "west,north");
    assert_eq!(regions.place(function("new")).await, "east,west");
}

#[tokio::test]
async fn a_backend_that_is_down_passes_its_turn_but_keeps_its_functions() {
    let regions = Regions::start("routes: [{backends: [east, west], copies: 1}]").await;
    assert_eq!(regions.place(function("old")).await, "east");
    regions.backends[0].kill();
    regions.federator.await_down("east").await;
    regions.federator.create(function("new")).await.expect(202);
    assert_eq!(holders(&regions.backends.each_ref(), "new"), "west");

    let update = regions.federator.update(function("old").tag("2")).await;
    update.expect(502).naming(&["east"]);
    assert_eq!(holders(&regions.backends.each_ref(), "old"), "east");
}

#[tokio::test]
async fn a_backend_that_is_full_by_its_keys_passes_its_turn() {
    let regions = Regions::start(
        "
        backends:
          east: {$east, max_functions: 2, max_function_memory: 1Gi}
          west: {$west, max_memory: 3Gi}
          north: {$north, max_functions: 1}
        routes: [{backends: [east, west, north], copies: 1}]
        ",
    )
    .await;
    let limited = |name, memory| function(name).entry("limits", "memory", memory);
    assert_eq!(regions.place(limited("large", "2Gi")).await, "west");
    assert_eq!(regions.place(limited("first", "1Gi")).await, "east");
    assert_eq!(regions.place(function("second")).await, "east");
    let modest = limited("modest", "8Gi").entry("requests", "memory", "1Gi");
    assert_eq!(regions.place(modest).await, "west", "requests count before limits");
    assert_eq!(regions.place(limited("spilled", "1Mi")).await, "north");
    assert_eq!(regions.place(function("second").tag("2")).await, "east", "it needs no new room");

    let refusal = regions.federator.deploy(limited("homeless", "1Mi")).await;
    assert!(refusal.naming(&["east", "west", "north"]).status >= 400);
    assert_eq!(holders(&regions.backends.each_ref(), "homeless"), "");
}

#[tokio::test]
async fn deploys_at_one_moment_do_not_overfill_a_backend() {
    let routing = "
        backends: {east: {$east, max_functions: 3}, west: {$west}}
        routes: [{backends: [east, west], copies: 1}]";
    let (east, west, federator) = two_regions(routing).await;
    let create = |n| federator.create(function(&format!("f{n}"))).spawn();
    for deploy in (0..8).map(create).collect::<Vec<_>>() {
        deploy.await.unwrap().expect(202);
    }
    assert_eq!((east.function_names().len(), west.function_names().len()), (3, 5));
}

#[tokio::test]
async fn a_backends_own_refusal_for_room_passes_its_turn() {
    for (kind, limit) in [
        (Kind::OldGateway, Limit::Quota(0)),
        (Kind::Gateway, Limit::Edition(0)),
        (Kind::Faasd, Limit::Edition(0)),
    ] {
        let (full, spare) = (Backend::start("full", kind), Backend::gateway("spare"));
        full.set(|quirks| quirks.limit = Some(limit));
        let routing = "routes: [{backends: [full, spare], copies: 1}]";
        let federator = Federator::start(&[&full, &spare], routing).await;
        federator.deploy(function("echo")).await.expect(202);
        assert_eq!(holders(&[&full, &spare], "echo"), "spare", "{kind:?}");
        assert_eq!(federator.call("echo").await.expect(200).backend(), "spare");
        assert!(
            federator.deploy(function("pinned").on("full")).await.naming(&["full"]).status >= 400
        );
    }
}

#[tokio::test]
async fn another_refusal_is_reported_and_does_not_spill() {
    let (east, west, federator) =
        two_regions("routes: [{backends: [east, west], copies: 1}]").await;
    let needy = function("echo").field("secrets", ["absent"]);
    federator.deploy(needy).await.expect(400).naming(&["east", "absent"]);
    assert_eq!(holders(&[&east, &west], "echo"), "");
}

#[tokio::test]
async fn a_draining_backend_takes_updates_but_no_new_functions() {
    let (east, west, federator) = two_regions(EAST_THEN_WEST).await;
    federator.deploy(function("old")).await.expect(202);
    let draining = "backends: {east: {$east, drain: true}, west: {$west}}";
    federator.edit(&format!("{draining}\n{EAST_THEN_WEST}")).await;
    federator.deploy(function("new")).await.expect(202);
    assert_eq!(holders(&[&east, &west], "new"), "west");
    federator.deploy(function("old").tag("2")).await.expect(202);
    assert_eq!(east.image("old").unwrap(), "example/old:2");
}
