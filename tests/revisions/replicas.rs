//! A revision that gains calls gets the replicas that those calls had.

use crate::revisions::fixtures::*;
use crate::support::*;

async fn scaled_to_twelve(routing: &str) -> DerekOnBoth {
    let world = DerekOnBoth::start(routing, &["1.0.0"]).await;
    world.backends().iter().for_each(|backend| backend.set(|quirks| quirks.scales_freely = true));
    world.scale("derek", 12).await.expect(202);
    world.await_available("derek", 12).await;
    world
}

async fn await_replicas(world: &DerekOnBoth, slot: &str, expected: [u64; 2]) {
    let counts = async || world.backends().map(|backend| backend.function(slot).unwrap().replicas);
    eventually_eq(&format!("the replicas of {slot}"), expected, counts).await;
}

#[tokio::test]
async fn a_canary_gets_replicas_in_step_with_its_share() {
    let world = scaled_to_twelve(&rolling("steps: [30, 50], interval: 100ms, min_calls: 3")).await;
    world.deploy(derek("2.0.0")).await.expect(202);
    await_replicas(&world, "derek-2-0-0", [2, 2]).await;
    for (share, replicas) in [(50.0, 3), (100.0, 6)] {
        eventually_eq("the share", share, async || {
            world.call("derek").await.expect(200);
            world.report("wait/derek").await["share"].as_f64().unwrap()
        })
        .await;
        await_replicas(&world, "derek-2-0-0", [replicas; 2]).await;
    }
}

#[tokio::test]
async fn deploys_and_rollbacks_hand_replicas_on_and_spare_revisions_give_theirs_up() {
    let world = scaled_to_twelve(ON).await;
    for tag in ["2.0.0", "3.0.0"] {
        world.deploy(derek(tag)).await.expect(202);
        world.await_available(&format!("derek-{tag}"), 12).await;
    }
    await_replicas(&world, "derek-1-0-0", [1, 1]).await;
    await_replicas(&world, "derek-2-0-0", [6, 6]).await;

    world.scale("derek", 16).await.expect(202);
    world.await_available("derek", 16).await;
    world.rollback().await.expect(200);
    await_replicas(&world, "derek-2-0-0", [8, 8]).await;

    world.scale("derek", 2).await.expect(202);
    world.east.await_listings(16).await;
    await_replicas(&world, "derek-2-0-0", [1, 1]).await;
}

#[tokio::test]
async fn a_deploy_that_races_an_admins_scales_nothing_outside_its_users_grant() {
    let routing = format!(
        "{ON}auth:
  users:
    admin: {{password_file: admin-password, role: admin}}
    tenant: {{password_file: tenant-password, role: deployer, backends: east}}"
    );
    let (east, west) = east_and_west();
    for backend in [&east, &west] {
        backend.set(|quirks| quirks.scales_freely = true);
    }
    let first = Federator::start(&[&east, &west], &routing).await;
    let second = Federator::start(&[&east, &west], &routing).await;
    let (tenant, admin) = (first.login("tenant"), second.login("admin"));
    tenant.deploy(derek("1.0.0")).await.expect(202);
    tenant.scale("derek", 12).await.expect(202);
    tenant.await_available("derek", 12).await;

    let tenants_write = east.hold(|request| request.is("POST", "/system/functions"));
    let tenants_deploy = tenant.update(derek("2.0.0")).spawn();
    tenants_write.await_request().await;
    admin.deploy(derek("3.0.0").on("west")).await.expect(202);
    admin.scale("derek-3.0.0", 2).await.expect(202);
    first.login("admin").await_available("derek-3.0.0", 2).await;

    drop(tenants_write);
    tenants_deploy.await.unwrap().expect(202);
    assert_eq!(west.function("derek-3-0-0").unwrap().replicas, 2);
}
