//! Updates on faasd, which calls a container ready as soon as it runs and destroys the old one first.

use crate::revisions::fixtures::*;
use crate::support::*;

const IN_PLACE: &str = "routes: [{backends: [east, west]}]\n";

async fn on_faasd(kind: Kind, routing: &str) -> DerekOnBoth {
    let [east, west] = ["east", "west"].map(|name| Backend::start(name, kind));
    let world = DerekOnBoth::over(east, west, routing, &["1"]).await;
    await_state(&world, "done").await;
    world
}

/// Steady calls, each of which is in flight for a moment.
async fn busy(world: &DerekOnBoth) -> Load {
    world.backends().iter().for_each(|backend| backend.set(|quirks| quirks.latency = ms(10)));
    let load = Load::start(world, "/function/derek", 2);
    load.await_calls(10).await;
    load
}

#[tokio::test]
async fn an_image_that_is_slow_to_listen_fails_no_call() {
    for (kind, routing) in
        [(Kind::FaasdGateway, IN_PLACE), (Kind::Faasd, IN_PLACE), (Kind::Faasd, ON)]
    {
        println!("case: {kind:?} with {routing}");
        let world = on_faasd(kind, &format!("{routing}sync: {{interval: 1s, settle: 1h}}")).await;
        world
            .backends()
            .iter()
            .for_each(|backend| backend.set(|quirks| quirks.start_time = ms(500)));
        let load = busy(&world).await;
        world.deploy(derek("2")).await.expect(202);
        await_state(&world, "done").await;
        load.expect_no_failure().await;
        assert_eq!(world.call("derek").await.json()["image"], "example/derek:2");
    }
}

#[tokio::test]
async fn an_image_that_exits_or_never_listens_is_an_error_and_leaves_the_old_code_serving() {
    let routing = format!("{IN_PLACE}timeouts: {{connect: 10s, list: 10s, control: 2s}}");
    for (tag, cause) in [("exits", "has exited"), ("never-ready", "has not answered")] {
        let mut world = on_faasd(Kind::FaasdGateway, &routing).await;
        for _ in 0..2 {
            world.deploy(derek(tag)).await.expect(502).naming(&[
                "east",
                cause,
                "keeps the old code",
            ]);
        }
        world.federator.restart().await;
        world.west.await_listings(16).await;
        assert_eq!(world.west.image("derek").unwrap(), "example/derek:1");
        assert_eq!(world.call("derek").await.expect(200).backend(), "west");
        world.east.kill();
        world.await_down("east").await;
        world.call("derek").await.expect(200);

        world.east.restore();
        world.await_up("east").await;
        world.deploy(derek("2")).await.expect(202);
        await_state(&world, "done").await;
    }
}

#[tokio::test]
async fn another_federator_gives_a_new_revision_no_call_until_it_answers() {
    let world = on_faasd(Kind::Faasd, ON).await;
    let other = Federator::start(&world.backends(), ON).await;
    world.backends().iter().for_each(|backend| backend.set(|quirks| quirks.start_time = ms(700)));
    let load = Load::start(&other, "/function/derek", 2);
    world.deploy(derek("2")).await.expect(202);
    eventually_eq("the new revision", "2", async || reach(&other, "/function/derek").await).await;
    load.expect_no_failure().await;
}

#[tokio::test]
async fn a_stopped_containers_call_reaches_no_other_function() {
    let world = on_faasd(Kind::Faasd, IN_PLACE).await;
    world.deploy(function("priv").federation("private", "true")).await.expect(202);
    for backend in world.backends() {
        backend.set(|quirks| quirks.gateway_on_own_host = true);
        backend.set_cold("derek");
    }
    world.call("derek/function/priv").await.expect_own(503);
    assert!(world.backends().map(Backend::invocations).concat().is_empty());
    let direct = Endpoint::at(world.east.address()).post("/function/derek/function/priv").await;
    assert_eq!(direct.expect(200).json()["name"], "priv", "the imitation strays as faasd does");
}

#[tokio::test]
async fn an_update_and_a_removal_wait_for_a_container_that_is_slow_to_stop() {
    let routing = format!("{IN_PLACE}timeouts: {{connect: 10s, list: 10s, control: 2s}}");
    let world = on_faasd(Kind::Faasd, &routing).await;
    world.backends()[0].set(|quirks| quirks.stop_time = ms(2_500));
    world.deploy(derek("2")).await.expect(202);
    assert_eq!(world.call("derek").await.json()["image"], "example/derek:2");
    world.remove("derek").await.expect(202);
}
