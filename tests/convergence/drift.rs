//! What cannot be mended is reported with its cause, and a federation at rest makes no writes.

use crate::convergence::fixtures::*;

#[tokio::test]
async fn a_federation_at_rest_makes_no_writes() {
    let backends = Kind::ALL.map(|kind| Backend::start(&format!("{kind:?}").to_lowercase(), kind));
    let backends = backends.each_ref();
    let routing = "sync: {interval: 100ms, settle: 500ms, prune: true}";
    let mut federator = Federator::start(&backends, routing).await;
    federator.deploy(echo("1").on("*")).await.expect(202);
    federator.deploy(function("two").on("*").federation("copies", "2")).await.expect(202);
    federator.deploy(function("rev").on("*").federation("revisions", "true")).await.expect(202);
    backends[0].set_cold("echo");
    assert_at_rest(&backends).await;
    federator.restart().await;
    assert_at_rest(&backends).await;
    await_drift(&federator, &[]).await;
}

#[tokio::test]
async fn a_write_that_keeps_failing_is_reported_and_retried_calmly() {
    let (_east, west, federator) = with_echo(BOTH).await;
    federator.write_secret("POST", "token", "1").await.expect(202);
    federator.deploy(echo("2").field("secrets", ["token"])).await.expect(202);
    // By then, the federator has let go of the secret's value.
    west.await_listings(16).await;
    west.wipe();
    west.forget_requests();
    let drift = ["pending echo west", "secret-old token west", "write-failed echo west"];
    let details = await_drift(&federator, &drift).await;
    assert!(details.contains("token"), "{details}");
    federator.await_metric("faas_federated_drift", &[("kind", "write-failed")], 1).await;
    federator.await_log(&["background write failed", "west", "token"]).await;

    // The pause doubles, so that the tries grow with the logarithm of the time.
    let started = std::time::Instant::now();
    west.forget_requests();
    west.await_listings(25).await;
    let (tries, intervals) = (west.writes().len(), started.elapsed().as_millis() / 100);
    assert!(tries <= 1 + intervals.ilog2() as usize, "{tries} tries in {intervals} intervals");

    federator.write_secret("PUT", "token", "1").await.expect(202);
    await_echo(&west, "2").await;
    await_drift(&federator, &[]).await;
}

#[tokio::test]
async fn a_missing_secret_is_reported_and_not_copied() {
    let (east, west, federator) = with_echo(BOTH).await;
    federator.write_secret("POST", "token", "1").await.expect(202);
    federator.deploy(echo("2").field("secrets", ["token"])).await.expect(202);
    west.erase_secret(DEFAULT_NAMESPACE, "token");
    assert!(await_drift(&federator, &["secret-missing echo west"]).await.contains("token"));
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn an_unstamped_namesake_is_a_conflict_until_a_user_deploys_over_it() {
    let (east, west, federator) = with_echo(BOTH).await;
    east.plant(echo("foreign"));
    await_drift(&federator, &["conflict echo east"]).await;
    assert_eq!(served(&federator, "echo").await, "example/echo:1");
    assert_at_rest(&[&east, &west]).await;

    federator.deploy(echo("2")).await.expect(202);
    await_echo(&east, "2").await;
    await_drift(&federator, &[]).await;
}

#[tokio::test]
async fn a_copy_too_many_is_surplus() {
    let (east, west, federator) = with_echo(BOTH).await;
    federator.edit("routes: [{backends: [east, west], copies: 1}]").await;
    await_drift(&federator, &["surplus echo west"]).await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn a_failing_update_costs_faasd_one_copy_at_most() {
    let [east, west] = ["east", "west"].map(|name| Backend::start(name, Kind::FaasdGateway));
    let federator = Federator::start(&[&east, &west], BOTH).await;
    federator.deploy(echo("1")).await.expect(202);
    for backend in [&east, &west] {
        backend.set(|quirks| (quirks.failing_updates, quirks.failing_creates) = (true, true));
    }
    let keys = format!("{}\n{KEY}", noise(40));
    federator.reload_after(|routing| routing.write("federation-key", keys)).await;
    eventually("a copy to be lost", async || !east.has("echo") || !west.has("echo")).await;
    east.await_listings(30).await;
    federator.call("echo").await.expect(200);

    [&east, &west]
        .into_iter()
        .for_each(|backend| backend.set(|quirks| *quirks = Quirks::default()));
    await_drift(&federator, &[]).await;
    assert!(east.has("echo") && west.has("echo"));
}
