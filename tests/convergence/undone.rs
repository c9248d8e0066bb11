//! What has happened stays happened: moves, removals, pins and promotions.

use rustix::process::Signal;

use crate::convergence::fixtures::*;

const REVISIONS: &str = "routes: [{revisions: true, keep_revisions: 2}]";

/// `echo` has moved to west by a route edit. East's copy stays, since nothing prunes it.
async fn moved_west() -> (Backend, Backend, Federator) {
    let (east, west, federator) = with_echo(ONLY_EAST).await;
    federator.edit(ONLY_WEST).await;
    federator.await_served_by("echo", "west").await;
    eventually("the marks", async || {
        [&east, &west].iter().all(|backend| tombstones(backend).len() == 1)
    })
    .await;
    (east, west, federator)
}

async fn await_image(federator: &Federator, tag: &str) {
    eventually_eq("the image", format!("example/echo:{tag}"), async || {
        federator.call("echo").await.json()["image"].as_str().unwrap_or_default().to_owned()
    })
    .await;
}

#[tokio::test]
async fn the_fence_holds_after_a_move_when_the_new_pods_restart() {
    let (east, west, mut federator) = moved_west().await;
    west.set(|quirks| quirks.no_scale_from_zero = true);
    west.set_ready("echo", false);
    west.await_listings(3).await;
    east.forget_requests();
    federator.call("echo").await.expect_own(503);
    federator.restart().await;
    federator.call("echo").await.expect_own(503);
    west.kill();
    federator.restart().await;
    federator.call("echo").await.expect_own(503);
    assert!(east.invocations().is_empty());

    west.restore();
    west.set_ready("echo", true);
    federator.await_served_by("echo", "west").await;
    assert_at_rest(&[&east, &west]).await;
    federator.edit(BOTH).await;
    federator.await_served_by("echo", "east").await;
    await_no_tombstones(&[&east, &west]).await;
}

#[tokio::test]
async fn a_container_that_crashes_on_faasd_replaces_nothing() {
    let (east, west) = (Backend::gateway("east"), Backend::start("west", Kind::Faasd));
    let federator = Federator::start(&[&east, &west], "sync: {interval: 1s, settle: 2s}").await;
    federator.deploy(echo("1")).await.expect(202);
    federator.deploy(echo("exits").on("west")).await.expect(502).naming(&["west", "has exited"]);
    east.await_listings(6).await;
    let detail = await_drift(&federator, &["old echo east"]).await;
    assert!(detail.contains("the move waits") && detail.contains("not running"), "{detail}");
    assert_eq!(federator.call("echo").await.expect(200).backend(), "east");
}

#[tokio::test]
async fn a_new_copy_that_is_asleep_is_woken_before_the_old_one_goes() {
    let (east, west, federator) = with_echo("").await;
    west.set(|quirks| quirks.never_ready = true);
    federator.deploy(echo("2").on("west")).await.expect(202);
    west.set_cold("echo");
    eventually("a wake", async || west.function("echo").unwrap().replicas == 1).await;
    assert!(east.has("echo"));
    west.set_ready("echo", true);
    await_gone(&east, "echo").await;
}

#[tokio::test]
async fn no_revision_expires_while_no_later_one_is_ready() {
    let (east, _west, federator) = with_echo(REVISIONS).await;
    east.set(|quirks| quirks.never_ready = true);
    federator.deploy(echo("2")).await.expect(202);
    federator.deploy(echo("3")).await.expect(202);
    east.set_ready("echo-1", false);
    east.await_listings(20).await;
    assert!(
        await_drift(&federator, &["surplus echo -"]).await.contains("until a later one is ready")
    );
    assert!(east.has("echo-1"));
    east.set_ready("echo-3", true);
    await_gone(&east, "echo-1").await;
}

#[tokio::test]
async fn calls_never_return_to_a_revision_that_was_pinned_away_from() {
    let (east, _west, federator) = with_echo(REVISIONS).await;
    federator.deploy(echo("2")).await.expect(202);
    federator.edit(&format!("{REVISIONS}\nreleases: {{echo: {{current: 1}}}}")).await;
    east.set(|quirks| quirks.no_scale_from_zero = true);
    east.set_ready("echo-1", false);
    east.await_listings(3).await;
    federator.call("echo").await.expect_own(503);
}

#[tokio::test]
async fn a_canary_ends_when_a_later_revision_is_promoted() {
    let (_east, _west, federator) = with_echo("routes: [{revisions: true}]").await;
    federator.deploy(echo("2").federation("canary", "50")).await.expect(202);
    federator.deploy(echo("3").federation("canary", "20")).await.expect(202);
    federator.deploy(echo("3")).await.expect(202);
    for _ in 0..30 {
        assert_eq!(served(&federator, "echo").await, "example/echo:3");
    }
}

#[tokio::test]
async fn a_removed_revision_stays_removed_for_a_federator_that_cannot_see_it_go() {
    let (east, west) = east_and_west();
    let routing = "routes: [{backends: [east, west], revisions: true}]";
    let blind = Federator::start(&[&east, &west], routing).await;
    let _other = Federator::start(&[&east, &west], routing).await;
    blind.deploy(echo("1")).await.expect(202);
    blind.deploy(echo("2")).await.expect(202);
    blind.reload_after(|files| files.write("west-password", "wrong")).await;
    blind.await_metric("faas_federated_backend_listed", &[("backend", "west")], 0).await;

    blind.remove("echo-2").await.expect(202);
    await_gone(&west, "echo-2").await;
    await_no_tombstones(&[&east, &west]).await;
    assert_at_rest(&[&east, &west]).await;
    await_image(&blind, "1").await;
}

#[tokio::test]
async fn a_federator_that_wakes_late_revives_nothing() {
    let (east, west) = east_and_west();
    let routing = format!("{BOTH}\nsync: {{interval: 400ms, settle: 800ms, remember: 800ms}}");
    let mut sleeper = Federator::start(&[&east, &west], &routing).await;
    let other = Federator::start(&[&east, &west], &routing).await;
    east.await_listings(6).await;
    sleeper.deploy(echo("1")).await.expect(202);
    sleeper.process.signal(Signal::STOP);
    other.remove("echo").await.expect(202);
    await_no_tombstones(&[&east, &west]).await;
    forget_requests(&[&east, &west]);
    sleeper.process.signal(Signal::CONT);
    east.await_listings(12).await;
    assert_unwritten(&[&east, &west]);
}

#[tokio::test]
async fn a_rotation_reseals_a_copy_outside_its_route_and_its_marks() {
    const NEW_KEY: &str = "another-key-for-tests-0123456789abcdefghij";
    let (east, west, federator) = moved_west().await;
    let old_marks = tombstones(&east);
    federator
        .reload_after(|files| files.write("federation-key", format!("{NEW_KEY}\n{KEY}")))
        .await;
    let may_go = async || federator.report("status").await["old_keys"]["may_go"] == true;
    eventually("the old key to be needed", async || !may_go().await).await;
    eventually("the old key to be free", may_go).await;
    assert!(tombstones(&east).len() == 1 && tombstones(&east) != old_marks);

    federator.reload_after(|files| files.write("federation-key", NEW_KEY)).await;
    federator.deploy(echo("2")).await.expect(202);
    federator.remove("echo").await.expect(202);
    await_gone(&east, "echo").await;
    federator.call("echo").await.expect_own(404);
    await_no_tombstones(&[&east, &west]).await;
}

#[tokio::test]
async fn the_old_key_is_not_free_before_the_backends_have_been_read_with_the_new_one() {
    let (east, west, federator) = with_echo(BOTH).await;
    [&east, &west].iter().for_each(|backend| backend.intercept(|_| std::future::pending()));
    let keys = format!("another-key-for-tests-0123456789abcdefghij\n{KEY}");
    federator.reload_after(|files| files.write("federation-key", keys)).await;
    assert_eq!(federator.report("status").await["old_keys"]["may_go"], false);
}

#[tokio::test]
async fn a_move_keeps_the_replicas() {
    for by_route in [true, false] {
        let (east, west, federator) = with_echo("").await;
        east.edit("echo", |function| function.replicas = 4);
        federator.await_available("echo", 4).await;
        match by_route {
            true => federator.edit(ONLY_WEST).await,
            false => drop(federator.deploy(echo("2").on("west")).await.expect(202)),
        }
        let replicas = async || west.function("echo").map(|function| function.replicas);
        eventually_eq("the replicas on west", Some(4), replicas).await;
    }
}

#[tokio::test]
async fn repairs_keep_within_max_functions() {
    let (east, west) = east_and_west();
    let backends = "backends: {east: {$east}, west: {$west, max_functions: 2}}";
    let federator = Federator::start(&[&east, &west], &format!("{backends}\n{ONLY_EAST}")).await;
    for index in 0..10 {
        federator.deploy(function(&format!("f{index}"))).await.expect(202);
    }
    west.intercept(|request| async move {
        tokio::time::sleep(ms(if request.method == "GET" { 0 } else { 100 })).await;
        None
    });
    federator.edit(&format!("{backends}\n{BOTH}")).await;
    eventually("two copies", async || west.function_names().len() >= 2).await;
    await_drift(&federator, &[]).await;
    assert_at_rest(&[&east, &west]).await;
    assert_eq!(west.function_names().len(), 2);
}

#[tokio::test]
async fn a_named_file_that_keeps_changing_holds_up_no_repair() {
    let (_east, west, federator) =
        with_echo(&format!("{BOTH}\nsync: {{interval: 100ms, settle: 4s}}")).await;
    west.erase("echo");
    let mut edition = 0;
    eventually("the repair", async || {
        edition += 1;
        let password = format!("password-{edition}");
        federator.reload_after(|routing| routing.write("admin-password", password)).await;
        west.has("echo")
    })
    .await;
}

#[tokio::test]
async fn revisions_expire_while_an_unrelated_backend_is_down() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], REVISIONS).await;
    take_down(&west, &federator).await;
    for tag in ["1.0", "1.1", "1.2", "1.3", "1.4"] {
        federator.deploy(echo(tag).on("east")).await.expect(202);
    }
    eventually_eq("the revisions", ["echo-1-3", "echo-1-4"], async || east.function_names()).await;

    for _ in 0..3 {
        federator.remove("echo").await.expect(202);
        federator.deploy(echo("2.0").on("east")).await.expect(202);
    }
    eventually_eq("the tombstones", 1, async || tombstones(&east).len()).await;
}

/// The admin's `echo` is on north, which the federator has not read since it started.
async fn with_unseen_rival(backends: [&Backend; 3], routing: &str) -> Federator {
    let mut federator = Federator::start(&backends, &with_tenant("default: north")).await;
    federator.deploy(echo("0")).await.expect(202);
    backends[2].kill();
    federator.edit(&with_tenant(routing)).await;
    federator.restart().await;
    federator
}

fn with_tenant(routing: &str) -> String {
    let admin = "{password_file: admin-password, role: admin}";
    let tenant = "{password_file: tenant-password, role: deployer, backends: [east, west]}";
    format!("auth: {{users: {{admin: {admin}, tenant: {tenant}}}}}\n{routing}")
}

/// The tenant's copies are in conflict for several times `sync.settle`.
async fn pass_a_conflict(north: &Backend, federator: &Federator) {
    north.restore();
    await_image(federator, "0").await;
    north.await_listings(24).await;
}

#[tokio::test]
async fn a_rollback_outlasts_a_conflict() {
    let ((east, west), north) = (east_and_west(), Backend::start("north", Kind::Gateway));
    let federator = with_unseen_rival([&east, &west, &north], "routes: [{revisions: true}]").await;
    let tenant = federator.login("tenant");
    for tag in ["1", "2"] {
        tenant.deploy(echo(tag)).await.expect(202);
    }
    tenant.post("/system/federation/rollback/echo").await.expect(200);
    pass_a_conflict(&north, &federator).await;

    north.erase("echo");
    federator.await_served_by("echo", "east").await;
    assert_eq!(served(&federator, "echo").await, "example/echo:1");
}

#[tokio::test]
async fn a_move_outlasts_a_conflict() {
    let ((east, west), north) = (east_and_west(), Backend::start("north", Kind::Gateway));
    let route = |name| format!("routes: [{{backends: [{name}, north], copies: 1}}]");
    let federator = with_unseen_rival([&east, &west, &north], &route("east")).await;
    federator.login("tenant").deploy(echo("1")).await.expect(202);
    federator.edit(&with_tenant(&route("west"))).await;
    federator.await_served_by("echo", "west").await;
    eventually("the mark", async || !tombstones(&east).is_empty()).await;
    pass_a_conflict(&north, &federator).await;

    west.set(|quirks| quirks.no_scale_from_zero = true);
    west.set_ready("echo", false);
    west.await_listings(3).await;
    north.erase("echo");
    north.await_listings(6).await;
    federator.call("echo").await.expect_own(503);
}
