//! A backend that is down, silent or talking nonsense spoils only itself.

use crate::federation::fixtures::*;
use crate::support::*;

const IMPATIENT: &str = "timeouts: {connect: 1s, list: 1s, control: 5s}";

/// Spoils east, first under a running federator and then for a new one.
async fn spoils_only_itself(spoil: impl Fn(&Backend)) {
    let (east, west) = planted(&[function("both")]);
    east.plant(function("eastern"));
    let mut federator = Federator::start(&[&east, &west], IMPATIENT).await;
    federator.await_up("east").await;
    federator.call("eastern").await.expect(200);
    spoil(&east);
    federator.await_metric("faas_federated_backend_listed", &[("backend", "east")], 0).await;

    let listing = federator.get("/system/functions").await.expect(200);
    assert_eq!(listing.header("x-federation-unreachable"), Some("east"));
    let eastern = &listing.json()[1];
    assert_eq!(eastern["name"], "eastern", "it stays listed as last seen");
    assert_eq!(eastern["availableReplicas"].as_u64().unwrap_or(0), 0);
    federator.create(function("western").on("west")).await.expect(202);

    federator.restart().await;
    federator.await_up("west").await;
    assert_eq!(federator.call("both").await.expect(200).backend(), "west");
    assert_eq!(federator.function_names().await, ["both", "western"]);
    federator.call("eastern").await.expect_own(503).naming(&["east"]);
    federator.get("/system/info").await.expect(200);
    federator.get("/healthz").await.expect(200);

    east.set(|quirks| *quirks = Quirks::default());
    east.change_password(&password("east"));
    east.restore();
    federator.await_served_by("eastern", "east").await;
    assert_unwritten(&[&east]);
}

#[tokio::test]
async fn a_dead_backend() {
    spoils_only_itself(Backend::kill).await;
}

#[tokio::test]
async fn a_silent_backend() {
    spoils_only_itself(Backend::stall).await;
}

#[tokio::test]
async fn a_gateway_without_its_provider() {
    spoils_only_itself(|east| east.set(|quirks| quirks.provider_down = true)).await;
}

#[tokio::test]
async fn a_backend_that_refuses_the_login() {
    spoils_only_itself(|east| east.change_password("changed")).await;
}

#[tokio::test]
async fn a_backend_that_talks_nonsense() {
    for nonsense in [Nonsense::Html, Nonsense::WrongJson, Nonsense::NotHttp] {
        spoils_only_itself(|east| east.set(|quirks| quirks.nonsense = Some(nonsense))).await;
    }
}

#[tokio::test]
async fn a_gateway_whose_listings_fail_still_serves_calls() {
    let (east, west) = east_and_west();
    east.plant(function("echo"));
    let federator = Federator::start(&[&east, &west], "").await;
    east.set(|quirks| quirks.failing_listings = true);
    federator.await_metric("faas_federated_backend_listed", &[("backend", "east")], 0).await;
    east.await_listings(3).await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
    assert_eq!(federator.count("faas_federated_backend_up", &[("backend", "east")]).await, 1);
}

#[tokio::test]
async fn readiness_waits_until_every_backend_has_been_tried() {
    let (east, west) = planted(&[function("echo")]);
    west.stall();
    let federator = Federator::with(&[&east, &west], "").start_unready().await;
    federator.await_served_by("echo", "east").await;
    federator.admin.get("/healthz").await.expect(200);
    federator.admin.get("/readyz").await.expect(503);
    west.kill();
    federator.await_ready().await;
}

#[tokio::test]
async fn a_write_that_cannot_reach_a_holder_says_so() {
    let (east, west, federator) = two_regions("default: [east, west]").await;
    federator.deploy(function("echo")).await.expect(202);
    west.kill();
    federator.remove("unknown").await.expect(503).naming(&["west"]);
    let updated = federator.deploy(function("echo").tag("2")).await.expect(202);
    assert_eq!(updated.header("x-federation-pending"), Some("west"));
    assert_eq!(east.image("echo").unwrap(), "example/echo:2");

    east.kill();
    assert!(federator.create(function("other")).await.naming(&["east", "west"]).status >= 500);
}

#[tokio::test]
async fn a_partition_is_noticed_on_the_defaults_despite_pooled_connections() {
    let routing = format!("{EAST_THEN_WEST}\nsync: {{}}\ntimeouts: {{}}");
    let (east, _west, federator) = two_regions_with(&[function("echo")], &routing).await;
    federator.await_served_by("echo", "east").await;
    assert_eq!(share_of("east", &federator, "echo", 5).await, 5);

    east.stall();
    let cut = std::time::Instant::now();
    federator.await_metric("faas_federated_backend_up", &[("backend", "east")], 0).await;
    // The promise is four seconds, and the rest allows for a busy machine.
    assert!(cut.elapsed() < ms(6_000), "the partition was noticed after {:?}", cut.elapsed());
    assert_eq!(share_of("west", &federator, "echo", 20).await, 20);
}

#[tokio::test]
async fn a_backend_that_answers_404_to_everything_is_silent_and_not_empty() {
    let (east, west) = east_and_west();
    for backend in [&east, &west] {
        backend.add_namespace("team", &[]);
        backend.plant(function("echo").namespace("team"));
    }
    let federator = Federator::start(&[&east, &west], "").await;
    west.intercept(|_| std::future::ready(Some(respond(404, &[], "404 page not found\n"))));
    let listing = federator.get("/system/functions?namespace=team").await.expect(200);
    assert_eq!(listing.header("x-federation-unreachable"), Some("west"));
    federator.remove_in("team", "echo").await.expect(503).naming(&["west"]);
    assert!(east.has("echo.team"));
}

#[tokio::test]
async fn a_failed_deletion_is_not_taken_for_a_missing_function() {
    let (east, _west, federator) = echo_on_both().await;
    east.override_route("DELETE", "/system/functions", 500, "open cni: no such file or directory");
    federator.remove("echo").await.expect(502).naming(&["east"]);
}

#[tokio::test]
async fn a_backend_whose_logs_hang_is_named() {
    let routing = "timeouts: {connect: 10s, list: 10s, control: 2s}";
    let (east, west, federator) = two_regions_with(&[function("echo")], routing).await;
    east.log("echo", "hello");
    west.intercept(|request| async move {
        if request.is("GET", "/system/logs") {
            std::future::pending::<()>().await;
        }
        None
    });
    let reply = federator.get("/system/logs?name=echo").await.expect(200);
    assert_eq!(reply.header("x-federation-unreachable"), Some("west"));
    assert_eq!(reply.json_lines().len(), 1);
}

#[tokio::test]
async fn slow_probes_eject_a_backend_but_spare_its_calls_in_flight() {
    let routing = "timeouts: {connect: 2s, list: 10s}";
    let (east, _west, federator) = two_regions_with(&[function("echo")], routing).await;
    east.hold_calls();
    let call = federator.call("echo").spawn();
    east.await_running(1).await;
    // Each probe is answered only when the next one comes, after it has timed out.
    let next_probe = std::sync::Arc::new(tokio::sync::Notify::new());
    east.intercept(move |request| {
        let next_probe = next_probe.clone();
        async move {
            if request.is("GET", "/healthz") {
                next_probe.notify_waiters();
                next_probe.notified().await;
            }
            None
        }
    });
    federator.await_metric("faas_federated_backend_up", &[("backend", "east")], 0).await;
    let probes = east.reads("/healthz");
    eventually("another probe", async || east.reads("/healthz") > probes + 1).await;
    east.release_calls();
    assert_eq!(call.await.unwrap().expect(200).backend(), "east");
}
