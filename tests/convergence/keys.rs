//! Keys are rotated while functions run.

use crate::convergence::fixtures::*;

const NEW_KEY: &str = "another-key-for-tests-only-0123456789abc";

async fn set_keys(federator: &Federator, keys: &[&str]) {
    federator.reload_after(|routing| routing.write("federation-key", keys.join("\n"))).await;
}

#[tokio::test]
async fn a_rotation_reseals_every_stamp_so_that_the_old_key_can_go() {
    let (east, west, mut federator) = with_echo(BOTH).await;
    let load = Load::paced(&federator, "/function/echo", 1, || ms(10));
    let before = stamp_on(&west, "echo");
    set_keys(&federator, &[KEY, NEW_KEY]).await;
    assert_at_rest(&[&east, &west]).await;
    set_keys(&federator, &[NEW_KEY, KEY]).await;
    eventually("a new stamp", async || stamp_on(&west, "echo") != before).await;
    await_drift(&federator, &[]).await;
    set_keys(&federator, &[NEW_KEY]).await;
    load.expect_no_failure().await;

    east.wipe();
    federator.restart().await;
    await_echo(&east, "1").await;
    await_drift(&federator, &[]).await;
}

#[tokio::test]
async fn a_tombstone_holds_through_a_rotation() {
    let (east, west, mut federator) = with_echo(BOTH).await;
    take_down(&west, &federator).await;
    federator.remove("echo").await.expect(202);
    set_keys(&federator, &[NEW_KEY, KEY]).await;
    federator.restart().await;
    west.restore();
    await_no_tombstones(&[&east]).await;
    assert!(!east.has("echo") && !west.has("echo"));
}

#[tokio::test]
async fn stamps_are_hidden_from_clients_and_never_taken_from_them() {
    let (east, _west, federator) = with_echo(BOTH).await;
    let given = echo("2").federation("stamp", "2.s.1.x").federation("stamp.1", "x");
    federator.deploy(given).await.expect(202);
    assert_eq!(Vec::from_iter(stamp_on(&east, "echo").into_keys()), [STAMP]);
    for target in ["functions", "function/echo", "federation/explain/echo"] {
        let text = federator.get(&format!("/system/{target}")).await.expect(200).text();
        assert!(!text.contains(STAMP), "{text}");
    }
    await_drift(&federator, &[]).await;
}
