//! What one backend makes up causes no write, and takes no calls from a sealed copy.

use serde_json::{Value, json};

use crate::convergence::fixtures::*;

const WEST_FIRST: &str = "routes: [{backends: [west, east]}]\n\
                          sync: {interval: 100ms, settle: 500ms, prune: true}";

/// A plain stamp for `echo` on west alone, a minute ahead of the clock.
fn claim() -> Value {
    let rank = [jiff::Timestamp::now().as_millisecond() + 60_000, 0, 0];
    json!({"name": "echo", "namespace": DEFAULT_NAMESPACE, "owner": "admin",
           "backends": ["west"], "rank": rank, "origin": "implied"})
}

/// Gives west, which calls prefer, a copy of its own with the stamp that `forge` makes of the real.
async fn is_only_a_conflict(cause: &str, forge: impl Fn(&str) -> String) {
    let (east, west, mut federator) = with_echo(WEST_FIRST).await;
    let stamp = forge(&stamp_on(&west, "echo")[STAMP]);
    west.plant(echo("forged").annotation(STAMP, &stamp));
    let details = await_drift(&federator, &["conflict echo west"]).await;
    assert!(details.contains(cause), "{details}");
    assert_eq!(served(&federator, "echo").await, "example/echo:1");
    federator.restart().await;
    assert_eq!(served(&federator, "echo").await, "example/echo:1");
    assert_at_rest(&[&east, &west]).await;

    federator.deploy(echo("2")).await.expect(202);
    await_drift(&federator, &[]).await;
}

#[tokio::test]
async fn a_plain_stamp_of_a_later_generation() {
    let mut claim = claim();
    claim["request"] = echo("forged").0;
    is_only_a_conflict("sealed", |_| plain_stamp(claim.clone())).await;
}

#[tokio::test]
async fn an_altered_stamp() {
    let other = |letter: &str| if letter == "A" { "B" } else { "A" };
    let alter = |real: &str| [&real[..40], other(&real[40..41]), &real[41..]].concat();
    is_only_a_conflict("no key opens", alter).await;
}

#[tokio::test]
async fn a_truncated_stamp() {
    is_only_a_conflict("stamp", |real| real[..real.len() / 2].into()).await;
}

#[tokio::test]
async fn a_stamp_with_a_part_missing() {
    is_only_a_conflict("cut short", |real| real.replacen("1.s.1.", "1.s.2.", 1)).await;
}

#[tokio::test]
async fn a_stamp_of_a_later_format() {
    is_only_a_conflict("later format", |real| real.replacen('1', "2", 1)).await;
}

#[tokio::test]
async fn a_stamp_that_inflates_past_its_limit() {
    let mut claim = claim();
    claim["owner"] = "a".repeat(1 << 20).into();
    is_only_a_conflict("malformed", |_| plain_stamp(claim.clone())).await;
}

#[tokio::test]
async fn a_stamp_copied_to_another_name_namespace_or_backend() {
    let (east, west, federator) = with_echo("default: [east]").await;
    let stamp = &stamp_on(&east, "echo")[STAMP];
    west.add_namespace("team", &[]);
    for spec in [echo("forged"), echo("forged").namespace("team"), function("other")] {
        west.plant(spec.annotation(STAMP, stamp));
    }
    let conflicts = ["conflict echo west", "conflict echo west", "conflict other west"];
    await_drift(&federator, &conflicts).await;
    federator.edit(WEST_FIRST).await;
    assert_at_rest(&[&east, &west]).await;
    assert_eq!(served(&federator, "echo").await, "example/echo:1");
}

#[tokio::test]
async fn a_stamp_that_cannot_be_opened_freezes_background_writes() {
    let (east, west, mut federator) = with_echo(BOTH).await;
    west.edit("echo", |copy| copy.spec["annotations"][STAMP] = "2.s.1.later".into());
    let north = Backend::gateway("north");
    federator.introduce(&north);
    federator.edit("routes: [{backends: [east, west, north]}]").await;
    await_drift(&federator, &["conflict echo west", "pending echo north"]).await;
    assert_at_rest(&[&east, &west, &north]).await;
}

#[tokio::test]
async fn a_made_up_revision_takes_no_calls_and_expires_no_sealed_one() {
    for rules in ["revisions: true, keep_revisions: 1", "revisions: false"] {
        let routing = format!("routes: [{{backends: [east, west], {rules}}}]");
        let (east, west, federator) = with_echo(&routing).await;
        for (tag, steering) in [("9", "alias"), ("8", "canary")] {
            let mut claim = claim();
            claim["revision"] = tag.into();
            let forged = function(&format!("echo-{tag}")).federation(steering, "100");
            west.plant(forged.annotation(STAMP, &plain_stamp(claim)));
        }
        assert_at_rest(&[&east, &west]).await;
        assert_eq!(served(&federator, "echo").await, "example/echo:1");
    }
}

#[tokio::test]
async fn forged_and_misplaced_tombstones() {
    let (east, west, federator) = with_echo(BOTH).await;
    east.add_namespace("team", &[]);
    federator.deploy(echo("1").namespace("team").on("east")).await.expect(202);
    federator.deploy(function("other")).await.expect(202);
    take_down(&west, &federator).await;
    federator.remove("other").await.expect(202);
    federator.remove_in("team", "echo").await.expect(202);

    let of_other = &tombstones(&east)[0];
    for name in [
        of_other.replace("other", "echo"),
        east.secret_names("team").remove(0),
        format!("faas-federated-tombstone.v1.echo.9999999999999-00000000.{}", "0".repeat(32)),
        "faas-federated-tombstone.v2.echo".into(),
    ] {
        east.plant_secret(DEFAULT_NAMESPACE, &name, "removed");
    }
    assert_at_rest(&[&east]).await;
    assert_eq!(served(&federator, "echo").await, "example/echo:1");
    assert!(federator.names_at("/system/secrets").await.is_empty());
}

#[tokio::test]
async fn a_plain_stamp_at_the_end_of_time_cannot_block_deploys() {
    let (_east, west, federator) = with_echo(BOTH).await;
    let mut claim = claim();
    claim["rank"][0] = ((1_u64 << 53) - 1).into();
    west.plant(echo("forged").annotation(STAMP, &plain_stamp(claim)));
    west.await_listings(3).await;
    federator.deploy(echo("2")).await.expect(202);
    await_echo(&west, "2").await;
    await_drift(&federator, &[]).await;
}
