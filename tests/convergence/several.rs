//! Federators share nothing but the backends.

use crate::convergence::fixtures::*;

#[tokio::test]
async fn one_finishes_what_another_accepted() {
    let (east, west, mut first) = with_echo(BOTH).await;
    let second = Federator::start(&[&east, &west], BOTH).await;
    second.deploy(function("doomed")).await.expect(202);
    take_down(&west, &first).await;
    first.deploy(echo("2")).await.expect(202);
    first.remove("doomed").await.expect(202);
    first.kill();
    west.restore();
    await_echo(&west, "2").await;
    await_no_tombstones(&[&east, &west]).await;
    assert_eq!(second.function_names().await, ["echo"]);
    assert_eq!([east.function_names(), west.function_names()], [["echo"], ["echo"]]);
}

#[tokio::test]
async fn a_removal_is_not_undone_by_the_second_look_of_another() {
    let (east, west, first) = with_echo(BOTH).await;
    let second = Federator::start(&[&east, &west], BOTH).await;
    for tag in ["2", "3", "4"] {
        first.deploy(echo(tag)).await.expect(202);
        second.remove("echo").await.expect(202);
        await_no_tombstones(&[&east, &west]).await;
        assert!(!east.has("echo") && !west.has("echo"));
    }
    first.call("echo").await.expect_own(404);
}

#[tokio::test]
async fn two_with_opposite_files_never_delete_both_copies() {
    let pruning = |route| format!("{route}\nsync: {{interval: 250ms, settle: 500ms, prune: true}}");
    let (east, west, first) = with_echo(&pruning(BOTH)).await;
    let second = Federator::start(&[&east, &west], &pruning(BOTH)).await;
    let (eastern, western) = (pruning(ONLY_EAST), pruning(ONLY_WEST));
    tokio::join!(first.edit(&eastern), second.edit(&western));
    east.await_listings(40).await;

    // Nothing but a surviving stamp could bring it back.
    second.edit(&eastern).await;
    await_drift(&first, &[]).await;
    await_echo(&east, "1").await;
    await_gone(&west, "echo").await;
}

#[tokio::test]
async fn racing_deploys_leave_one_winner_everywhere() {
    let (east, west, first) = with_echo(BOTH).await;
    let second = Federator::start(&[&east, &west], BOTH).await;
    for round in 0..5 {
        let tags = [format!("a{round}"), format!("b{round}")];
        let (a, b) = tokio::join!(first.deploy(echo(&tags[0])), second.deploy(echo(&tags[1])));
        a.expect(202);
        b.expect(202);
        let images = tags.map(|tag| Some(format!("example/echo:{tag}")));
        eventually("one of the two on both", async || {
            images.iter().any(|image| *image == east.image("echo") && *image == west.image("echo"))
        })
        .await;
    }
    east.await_listings(16).await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn a_deploy_that_was_seen_only_on_a_lost_backend_still_serves_from_the_other() {
    let routing = format!("{BOTH}\nsync: {{interval: 1h, settle: 2h}}");
    let (east, west, mut first) = with_echo(BOTH).await;
    let second = Federator::start(&[&east, &west], &routing).await;
    let stale = west.endpoint().get("/system/functions").await.expect(200).text();
    first.deploy(echo("2")).await.expect(202);
    first.kill();
    west.override_route("GET", "/system/functions", 200, &stale);
    assert_eq!(second.list().await[0]["image"], "example/echo:2");
    west.stop_intercepting();

    east.kill();
    assert_eq!(second.call("echo").await.expect(200).backend(), "west");
}

#[tokio::test]
async fn a_deploy_whose_only_copy_is_lost_before_its_second_look_is_not_accepted() {
    let (east, west) = east_and_west();
    let routing = |route: &str| format!("{route}\nsync: {{interval: 5s}}");
    let federator = Federator::start(&[&east, &west], &routing(ONLY_WEST)).await;
    federator.deploy(echo("1")).await.expect(202);
    // A repair is now due somewhere, so the look comes before the answer.
    federator.edit(&routing(ONLY_EAST)).await;
    await_drift(&federator, &["outside echo west", "pending echo east"]).await;
    east.forget_requests();
    let deploy = federator.update(echo("2")).spawn();
    eventually_eq("the copy to show", "example/echo:2", async || {
        federator.get("/system/function/echo").await.json()["image"].take()
    })
    .await;
    eventually("its read-back", async || east.reads("/system/function/echo") > 1).await;
    east.kill();
    deploy.await.unwrap().expect(502).naming(&["east"]);
}

#[tokio::test]
async fn an_update_that_a_deletion_overtakes_answers_at_once() {
    let east = std::sync::Arc::new(Backend::gateway("east"));
    // A wait for the copy to show would outlast the test's deadline.
    let federator = Federator::start(&[&east], "timeouts: {control: 10m}").await;
    federator.deploy(echo("1")).await.expect(202);
    let backend = std::sync::Arc::downgrade(&east);
    east.intercept(move |request| {
        let east = backend.upgrade().filter(|_| request.method == "GET");
        let updated =
            east.filter(|east| east.image("echo").is_some_and(|image| image.ends_with(":2")));
        updated.filter(|east| east.writes().len() == 1).inspect(|east| east.erase("echo"));
        std::future::ready(None)
    });
    east.forget_requests();
    federator.update(echo("2")).await.expect(202);
    assert!(east.writes().len() > 1 && east.has("echo"));
}
