//! Listings that are short, late or failing. What is unknown is never taken for empty.

use serde_json::json;

use crate::convergence::fixtures::*;

const TENANT: &str = "
    auth:
      users:
        admin: {password_file: admin-password, role: admin}
        tenant: {password_file: tenant-password, role: deployer, backends: [east]}";

/// The admin's `pay` is on west, which a federator that has just started cannot read.
async fn with_unseen_copy() -> (Backend, Backend, Federator) {
    let (east, west) = east_and_west();
    let mut federator = Federator::start(&[&east, &west], TENANT).await;
    federator.deploy(function("pay").tag("admin").on("west")).await.expect(202);
    west.kill();
    federator.restart().await;
    federator.login("tenant").deploy(function("pay").tag("tenant")).await.expect(202);
    (east, west, federator)
}

#[tokio::test]
async fn a_tenants_deploy_does_not_outrank_a_copy_outside_their_grant() {
    let (east, west, federator) = with_unseen_copy().await;
    west.restore();
    let detail = await_drift(&federator, &["conflict pay east"]).await;
    assert!(detail.contains("remove this copy"), "{detail}");
    assert_eq!(served(&federator, "pay").await, "example/pay:admin");
    assert_at_rest(&[&east, &west]).await;

    federator.login("tenant").remove("pay").await.expect(202);
    await_drift(&federator, &[]).await;
    assert!(west.has("pay") && !east.has("pay"));
}

#[tokio::test]
async fn a_conflicting_copy_is_not_put_back_by_a_federator_that_cannot_see_the_conflict() {
    let (east, west) = east_and_west();
    let routing = format!("{TENANT}\n    sync: {{interval: 1s, settle: 3s, remember: 3s}}");
    let informed = Federator::start(&[&east, &west], &routing).await;
    informed.deploy(function("pay").tag("admin").on("west")).await.expect(202);
    west.kill();
    let blind = Federator::start(&[&east, &west], &routing).await;
    blind.login("tenant").deploy(function("pay").tag("tenant")).await.expect(202);
    informed.login("tenant").remove("pay").await.expect(202);

    east.await_listings(8).await;
    assert!(!east.has("pay"), "the second look has undone the removal");
    west.restore();
    blind.await_served_by("pay", "west").await;
    await_no_tombstones(&[&east, &west]).await;
    assert!(west.has("pay") && !east.has("pay"));
}

#[tokio::test]
async fn a_removal_is_refused_if_it_would_leave_the_users_earlier_revision_serving() {
    let (east, west) = east_and_west();
    let routing = format!("{TENANT}\n    routes: [{{revisions: true}}]");
    let mut federator = Federator::start(&[&east, &west], &routing).await;
    federator.login("tenant").deploy(function("pay").tag("1.0.0")).await.expect(202);
    federator.deploy(function("pay").tag("2.0.0").on("west")).await.expect(202);
    west.kill();
    federator.restart().await;
    let tenant = federator.login("tenant");
    tenant.deploy(function("pay").tag("3.0.0")).await.expect(202);
    west.restore();
    await_drift(&federator, &["conflict pay east"]).await;

    tenant.remove("pay").await.expect(403);
    assert!(east.has("pay-1-0-0") && east.has("pay-3-0-0"));
    tenant.remove("pay-3.0.0").await.expect(202);
    assert!(east.has("pay-1-0-0") && !east.has("pay-3-0-0"));
}

#[tokio::test]
async fn a_tenants_removal_does_not_reach_outside_their_grant() {
    let (east, west, federator) = with_unseen_copy().await;
    federator.login("tenant").remove("pay").await.expect(202);
    west.forget_requests();
    west.restore();
    federator.await_served_by("pay", "west").await;
    await_no_tombstones(&[&east]).await;
    west.await_listings(16).await;
    assert_unwritten(&[&west]);
}

#[tokio::test]
async fn a_namespace_that_drops_out_of_a_list_is_stale_and_not_gone() {
    for restarts in [false, true] {
        let (east, west) = east_and_west();
        [&east, &west].iter().for_each(|backend| backend.add_namespace("team", &[]));
        let mut federator = Federator::start(&[&east, &west], "").await;
        federator.deploy(function("f").namespace("team").on("east,west")).await.expect(202);
        federator.deploy(function("g").namespace("team").on("west")).await.expect(202);
        west.override_route("GET", "/system/namespaces", 200, r#"["openfaas-fn"]"#);
        match restarts {
            true => federator.restart().await,
            false => west.await_listings(4).await,
        }
        assert_eq!(federator.call("g.team").await.expect(200).backend(), "west");
        let status = federator.report("status").await;
        assert_eq!(status["backends"][1]["health"], "degraded");
        assert!(status["backends"][1]["reason"].to_string().contains("API server"), "{status}");

        let removed = federator.remove_in("team", "f").await.expect(202);
        assert_eq!(removed.header("x-federation-pending"), Some("west"));
        east.await_listings(16).await;
        west.stop_intercepting();
        await_gone(&west, "f.team").await;
        east.await_listings(16).await;
        assert!(!east.has("f.team") && !west.has("f.team"));
    }
}

#[tokio::test]
async fn a_namespace_that_has_really_gone_is_dropped() {
    let (east, west) = east_and_west();
    west.add_namespace("team", &[]);
    let federator = Federator::start(&[&east, &west], "").await;
    west.override_route("GET", "/system/namespaces", 200, r#"["openfaas-fn"]"#);
    eventually_eq("the namespaces", json!(["openfaas-fn"]), async || {
        federator.get("/system/namespaces").await.json()
    })
    .await;
    assert_eq!(federator.report("status").await["backends"][1]["health"], "healthy");
}

#[tokio::test]
async fn a_copy_that_drops_out_of_a_listing_is_asked_for_by_name() {
    let (east, west, federator) = with_echo(BOTH).await;
    west.override_route("GET", "/system/functions", 200, "[]");
    assert_at_rest(&[&east, &west]).await;
    assert_eq!(federator.call("echo").pinned("west").await.expect(200).backend(), "west");
    assert_eq!(federator.report("status").await["backends"][1]["health"], "degraded");
}

#[tokio::test]
async fn nothing_is_repaired_while_its_tombstone_may_be_unread() {
    let (east, west, mut federator) = with_echo(BOTH).await;
    take_down(&west, &federator).await;
    federator.remove("echo").await.expect(202);
    east.override_route("GET", "/system/secrets", 500, "the API server is away");
    federator.restart().await;
    west.restore();

    let detail = await_drift(&federator, &["pending echo east"]).await;
    assert!(detail.contains("its repair waits"), "{detail}");
    let reason = federator.report("status").await["backends"][0]["reason"].to_string();
    assert!(reason.contains("secrets") && reason.contains("the API server is away"), "{reason}");
    assert_at_rest(&[&east, &west]).await;

    east.stop_intercepting();
    await_gone(&west, "echo").await;
    assert!(!east.has("echo"));
}

#[tokio::test]
async fn a_late_listing_gives_no_404() {
    let (east, west) = east_and_west();
    let routing = "timeouts: {connect: 10s, list: 200ms}\nsync: {interval: 1h}";
    let one = Federator::start(&[&east, &west], routing).await;
    let other = Federator::start(&[&east, &west], routing).await;
    let late = east.hold_listings();
    one.deploy(echo("1")).await.expect(202);
    other.call("echo").await.expect_own(503).naming(&["east"]);
    other.describe("echo").await.expect(503).naming(&["east"]);
    drop(late);
    other.await_served_by("echo", "east").await;
    other.call("nothing").await.expect_own(404);
}

#[tokio::test]
async fn a_listing_is_not_empty_while_no_backend_has_been_read() {
    let east = Backend::gateway("east");
    east.kill();
    let federator = Federator::start(&[&east], "").await;
    federator.get("/system/functions").await.expect(503).naming(&["east"]);
    federator.get("/system/namespaces").await.expect(503).naming(&["east"]);
}

#[tokio::test]
async fn a_secret_that_is_not_listed_may_exist() {
    let east = Backend::gateway("east");
    east.plant_secret(DEFAULT_NAMESPACE, "by-kubectl", "theirs");
    east.override_route("GET", "/system/secrets", 200, "[]");
    let federator = Federator::start(&[&east], "").await;
    federator.deploy(echo("1").field("secrets", ["by-kubectl"])).await.expect(202);
    east.await_listings(4).await;
    await_drift(&federator, &[]).await;

    federator
        .write_secret("POST", "by-kubectl", "ours")
        .await
        .expect(409)
        .naming(&["already exists"]);
    assert_eq!(east.secret(DEFAULT_NAMESPACE, "by-kubectl").unwrap(), b"theirs");
    federator.write_secret("PUT", "by-kubectl", "ours").await.expect(202);
    assert_eq!(east.secret(DEFAULT_NAMESPACE, "by-kubectl").unwrap(), b"ours");
    federator.write_secret("PUT", "nowhere", "ours").await.expect(404);
}

#[tokio::test]
async fn a_tombstone_stays_while_a_stale_cache_lists_the_copy() {
    let (east, west, mut federator) = with_echo(BOTH).await;
    let stale = west.endpoint().get("/system/functions").await.expect(200).text();
    west.override_route("GET", "/system/functions", 200, &stale);
    federator.remove("echo").await.expect(202);
    east.await_listings(30).await;
    assert_eq!(tombstones(&east).len(), 1);

    federator.restart().await;
    east.await_listings(30).await;
    assert!(!east.has("echo") && !west.has("echo"));
    west.stop_intercepting();
    await_no_tombstones(&[&east, &west]).await;
}

#[tokio::test]
async fn a_listing_that_ends_after_its_backend_has_failed_does_not_count_as_an_answer() {
    // Only this test's own requests make the federator read.
    let (east, west, federator) = two_regions(&format!("{BOTH}\nsync: {{interval: 1h}}")).await;
    federator.deploy(echo("1")).await.expect(202);
    federator.list().await;

    let listing_with_old_login = west.hold_listings();
    tokio::select! {
        _ = federator.list() => panic!("the listing did not wait for west"),
        () = listing_with_old_login.await_request() => {}
    }
    federator.reload_after(|files| files.write("west-password", "wrong")).await;
    federator.await_metric("faas_federated_backend_listed", &[("backend", "west")], 0).await;

    // The listing ends after west has refused the removal's read, and before east answers it.
    west.forget_requests();
    let read_of_removal = east.hold_listings();
    let end_the_listing = async {
        read_of_removal.await_request().await;
        eventually("west to be asked", async || west.reads("/system/namespaces") > 0).await;
        drop(listing_with_old_login);
        eventually("the listing to end", async || west.reads("/system/secrets") > 0).await;
        drop(read_of_removal);
    };
    let (removed, ()) = tokio::join!(federator.remove("echo"), end_the_listing);
    assert_eq!(removed.expect(202).header("x-federation-pending"), Some("west"));
    assert_unwritten(&[&west]);
}
