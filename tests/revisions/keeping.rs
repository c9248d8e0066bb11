//! `keep_revisions` and `prune`.

use crate::revisions::fixtures::*;
use crate::support::*;

fn keeping(count: usize) -> String {
    format!("default: [east, west]\nroutes: [{{revisions: true, keep_revisions: {count}}}]\n")
}

#[tokio::test]
async fn keep_revisions_removes_the_oldest() {
    let world = DerekOnBoth::start(&keeping(2), &["1.0.0", "1.1.0", "1.2.0", "1.3.0"]).await;
    world.await_held(&["derek-1-2-0", "derek-1-3-0"]).await;
    assert_eq!(reach(&world, "/release/derek/1.0.0/").await, "404");
}

#[tokio::test]
async fn the_current_previous_canary_and_aliased_revisions_are_spared() {
    let releases = "releases: {derek: {aliases: {lts: 1.0.0}}}";
    let world = DerekOnBoth::start(&format!("{ON}{releases}"), &["1.0.0", "1.1.0", "3.0.0"]).await;
    for spec in
        [derek("1.2.0").federation("alias", "old"), canary("4.0.0", "5"), derek("a"), derek("b")]
    {
        world.deploy(spec).await.expect(202);
    }
    world.edit(&format!("{}{releases}", keeping(1))).await;
    world
        .await_held(&[
            "derek-1-0-0",
            "derek-1-1-0",
            "derek-1-2-0",
            "derek-3-0-0",
            "derek-4-0-0",
            "derek-b",
        ])
        .await;
}

#[tokio::test]
async fn what_domains_and_pickers_refer_to_is_spared() {
    let routing = |keep: usize| {
        format!(
            "default: [east, west]\n\
             routes: [{{revisions: true, keep_revisions: {keep}}}, {{match: {{names: [shop]}}, picker: derek-3.0}}]\n\
             domains: {{a.example: /release/derek/v1, b.example: /function/derek-2.0.openfaas-fn}}"
        )
    };
    let world =
        DerekOnBoth::start(&routing(9), &["1.0", "1.1", "2.0", "3.0", "4.0", "5.0", "6.0"]).await;
    world.edit(&routing(1)).await;
    world.await_held(&["derek-1-1", "derek-2-0", "derek-3-0", "derek-5-0", "derek-6-0"]).await;
}

#[tokio::test]
async fn a_copy_stays_while_its_backend_counts_new_calls_to_it() {
    let routing = |backends: &str, keep: usize| {
        format!(
            "routes: [{{backends: {backends}, revisions: true, keep_revisions: {keep}}}]\n\
             sync: {{interval: 100ms, settle: 2s, prune: true}}"
        )
    };
    let world = DerekOnBoth::start(&routing("[east]", 9), &["1", "2", "3"]).await;
    let through_its_gateway = Endpoint::at(world.east.address());
    let loads = ["/function/derek-1", "/function/derek-3"]
        .map(|url| Load::start(&through_its_gateway, url, 1));
    world.edit(&routing("[west]", 1)).await;
    world.east.await_functions(&["derek-1", "derek-3"]).await;
    world.east.await_listings(30).await;
    world.get("/system/federation/status").await.naming(&["counts new calls"]);
    for load in loads {
        load.expect_no_failure().await;
    }
    world.east.await_functions(&[]).await;
}

#[tokio::test]
async fn the_revision_that_calls_come_back_to_is_spared() {
    let world = DerekOnBoth::start(ON, &["2.0.0", "1.0.1"]).await;
    let prunable = async || {
        world.list().await;
        world.report("prune?keep=1").await["items"].as_array().unwrap().clone()
    };
    // While it restarts, the one before takes its calls.
    world.backends().iter().for_each(|backend| backend.set_ready("derek-2-0-0", false));
    assert!(prunable().await.is_empty());
    world.backends().iter().for_each(|backend| backend.set_ready("derek-2-0-0", true));

    world.deploy(canary("3.0.0", "100")).await.expect(202);
    let items = prunable().await;
    assert_eq!(items.iter().map(|item| &item["revision"]).collect::<Vec<_>>(), ["1.0.1"]);
}

#[tokio::test]
async fn prune_lists_first_and_removes_what_is_confirmed() {
    let world = DerekOnBoth::start(ON, &["1.0.0", "1.1.0", "1.2.0", "1.3.0"]).await;
    forget_requests(&world.backends());
    assert_eq!(world.report("prune").await["items"].as_array().unwrap().len(), 0);
    let mut listed = world.report("prune?keep=2").await;
    assert_unwritten(&world.backends());

    let items = listed["items"].as_array_mut().unwrap();
    assert_eq!(items.iter().map(|item| &item["revision"]).collect::<Vec<_>>(), ["1.1.0", "1.0.0"]);
    // Asking for the current one does not make it prunable.
    items[0]["revision"] = "1.3.0".into();
    world.post("/system/federation/prune?keep=2").json(listed).await.expect(200);
    world.await_held(&["derek-1-1-0", "derek-1-2-0", "derek-1-3-0"]).await;
    world.await_log(&["audit", "prune", "derek-1.0.0.openfaas-fn"]).await;
}

#[tokio::test]
async fn many_expiries_share_a_few_connections() {
    let east = Backend::gateway("east");
    let routing = |keep| format!("routes: [{{revisions: true, keep_revisions: {keep}}}]");
    let federator = Federator::start(&[&east], &routing(1000)).await;
    for tag in 0..100 {
        federator.deploy(function("echo").tag(&tag.to_string())).await.expect(202);
    }
    let before = east.connections().opened;

    federator.edit(&routing(1)).await;
    // A rollback would return to 98.
    eventually_eq("the revisions", ["echo-98", "echo-99"], async || east.function_names()).await;
    let opened = east.connections().opened - before;
    assert!(opened < 64, "98 expiries opened {opened} connections");
}
