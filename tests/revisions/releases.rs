//! `release` and `rollback`.

use serde_json::{Value, json};

use crate::revisions::fixtures::*;
use crate::support::*;

async fn release(world: &DerekOnBoth, body: Value) -> Reply {
    world.post("/system/federation/release/derek").json(body).await
}

fn assert_no_function_was_written(world: &DerekOnBoth) {
    let writes = world.backends().map(Backend::writes).concat();
    assert!(writes.iter().all(|write| write.path == "/system/secrets"), "{writes:?}");
}

#[tokio::test]
async fn a_release_takes_any_tag_and_outlives_every_federator() {
    let mut world = DerekOnBoth::start(ON, &["2.0.0", "abc1234"]).await;
    let progress = world.report("wait/derek").await;
    assert!(
        progress["state"] == "idle" && progress["detail"].to_string().contains("release derek"),
        "{progress}"
    );
    forget_requests(&world.backends());

    release(&world, json!({"revision": "abc1234"})).await.expect(200);
    assert_eq!(world.current().await, "abc1234");
    assert_no_function_was_written(&world);
    world.await_log(&["audit", "action=\"release\"", "revision=\"abc1234\""]).await;
    world.federator.restart().await;
    assert_eq!(world.current().await, "abc1234");

    world.deploy(derek("1.0.0")).await.expect(202);
    assert_eq!(world.current().await, "1.0.0");
    world.remove("derek-abc1234").await.expect(202);
    world.east.await_listings(16).await;
    world.federator.restart().await;
    assert_eq!(world.current().await, "1.0.0", "2.0.0 was released away from");
}

#[tokio::test]
async fn a_rollback_undoes_the_last_deploy_or_release_once() {
    let world = DerekOnBoth::start(ON, &["1.0.0", "2.0.0", "1.5.0", "3.0.0"]).await;
    let shared =
        release(&world, json!({"revision": "1.5.0", "share": 10})).await.expect(200).json();
    assert_eq!(shared["revisions"][1]["share"], 10.0);
    let undo = async |undone: &str, changed: bool, current: &str, previous: &str| {
        let expected =
            json!({"undone": undone, "changed": changed, "current": current, "previous": previous});
        let before = world.roles().await;
        assert_eq!(world.report("rollback/derek").await["rollback"], expected);
        assert_eq!(world.roles().await, before, "a dry run changes nothing");
        assert_eq!(world.rollback().await.expect(200).json()["rollback"], expected);
        assert_eq!(world.current().await, current);
    };
    undo("1.5.0", true, "3.0.0", "2.0.0").await;
    undo("1.5.0", false, "3.0.0", "2.0.0").await;
    world.deploy(derek("3.0.0")).await.expect(202);
    undo("3.0.0", true, "2.0.0", "1.0.0").await;
    undo("3.0.0", false, "2.0.0", "1.0.0").await;
    world.release("1.0.0").await.expect(200);
    world.rollback().await.expect(200);
    assert_eq!(world.current().await, "2.0.0");
    assert_eq!(reach(&world, "/release/derek/3.0.0/").await, "3.0.0");
    assert_eq!(reach(&world, "/release/derek/v3/").await, "404");

    world.deploy(derek("3.0.0")).await.expect(202);
    assert_eq!(world.current().await, "3.0.0");
}

#[tokio::test]
async fn a_rollback_during_an_outage_reaches_the_backend_on_its_return() {
    let mut world = DerekOnBoth::start(ON, &["1.0.0", "2.0.0"]).await;
    world.west.kill();
    assert_eq!(world.rollback().await.expect(200).header("x-federation-pending"), Some("west"));
    world.west.restore();
    eventually("the mark", async || !world.west.secret_names(DEFAULT_NAMESPACE).is_empty()).await;

    world.east.kill();
    world.federator.restart().await;
    assert_eq!(world.current().await, "1.0.0");
    world.east.restore();
    world.await_up("east").await;
    world.remove("derek").await.expect(202);
    eventually("the marks to go", async || {
        world.backends().iter().all(|backend| backend.secret_names(DEFAULT_NAMESPACE).is_empty())
    })
    .await;
}

#[tokio::test]
async fn what_a_rollback_needs_does_not_expire() {
    let routing = |keep| {
        format!("default: [east, west]\nroutes: [{{revisions: true, keep_revisions: {keep}}}]")
    };
    let world = DerekOnBoth::start(&routing(9), &["aaa", "bbb", "ccc"]).await;
    release(&world, json!({"revision": "ccc"})).await.expect(200);
    world.edit(&routing(1)).await;
    world.await_held(&["derek-bbb", "derek-ccc"]).await;
    assert_eq!(world.report("prune?keep=1").await["items"], json!([]));
    world.rollback().await.expect(200);
    assert_eq!(world.current().await, "bbb");
}

#[tokio::test]
async fn bad_requests_name_their_cause() {
    let world = DerekOnBoth::start(ON, &["1.0.0"]).await;
    for (case, body, cause) in [
        ("unknown revision", json!({"revision": "9"}), "The choices are: 1.0.0"),
        ("share over 100", json!({"revision": "1.0.0", "share": 101}), "percentage"),
        (
            "share of the only revision",
            json!({"revision": "1.0.0", "share": 10}),
            "no other revision",
        ),
        ("misspelt field", json!({"revison": "1.0.0"}), "`revision`"),
    ] {
        println!("case: {case}");
        release(&world, body).await.expect(400).naming(&[cause]);
    }
    world.rollback().await.expect(400).naming(&["no revision that was current before"]);
    let rolling = |steps| derek("2.0.0").federation("rollout", steps);
    world.deploy(rolling("25,5")).await.expect(400).naming(&["rollout", "rise"]);
    world
        .deploy(rolling("true").federation("canary", "5"))
        .await
        .expect(400)
        .naming(&["canary", "rollout"]);
    world.spoil(world.routing().render("routes: [{rollout: [25, 25]}]")).await;
    assert!(world.report("status").await["config"]["error"].to_string().contains("rise"));
}
