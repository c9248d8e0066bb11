//! A backend that gets a new name, and keeps its URL.

use crate::disasters::fixtures::*;

fn naming_east(name: &str, routes: &str) -> String {
    format!("backends: {{{name}: {{$east}}, west: {{$west}}}}\n{routes}\n{TIMES}")
}

#[tokio::test]
async fn it_keeps_its_copies_marks_and_calls_and_plan_says_so() {
    let routing = |name: &str| {
        naming_east(name, &format!("routes: [{{backends: [{name}], revisions: true}}]"))
    };
    let (east, west, mut federator) = two_regions(&routing("east")).await;
    deploy_history(&federator).await;
    east.await_listings(4).await;
    let planned = plan(&federator, &routing("us-1")).await.exits(3);
    planned.shows(&["rename: east becomes us-1"]).shows(&["No function would change"]);

    // Even a backend that cannot be read keeps its last listing.
    east.override_route("GET", "/system/functions", 500, "it failed");
    forget_requests(&[&east, &west]);
    federator.edit(&routing("us-1")).await;
    assert_eq!(federator.call("shop").await.expect(200).backend(), "us-1");
    assert_eq!(roles(&federator).await, HISTORY);
    east.stop_intercepting();
    federator.restart().await;
    assert_eq!(roles(&federator).await, HISTORY);
    east.await_listings(16).await;
    assert_unwritten(&[&east, &west]);
}

#[tokio::test]
async fn a_function_that_gives_the_former_name_keeps_its_place_and_its_values() {
    let (east, west, mut federator) = two_regions(&naming_east("east", "")).await;
    let spec = function("pay").on("east,west").env("DB", "plain").env("DB@east", "own");
    federator.deploy(spec).await.expect(202);
    let renamed = naming_east("us-1", "");
    plan(&federator, &renamed).await.shows(&["pay", "must name us-1"]).shows(&["2 to rewrite"]);
    let before = [stamp_on(&east, "pay"), stamp_on(&west, "pay")];
    federator.edit(&renamed).await;
    federator.restart().await;
    assert_eq!(federator.call("pay").await.expect(200).backend(), "us-1");
    for (backend, before) in [&east, &west].into_iter().zip(before) {
        eventually("the new name", async || stamp_on(backend, "pay") != before).await;
    }
    await_drift(&federator, &[]).await;

    // The copy that showed the rename is not needed any more.
    east.erase("pay");
    federator.restart().await;
    east.await_functions(&["pay"]).await;
    federator.await_served_by("pay", "us-1").await;
    let value = |backend: &Backend| backend.function("pay").unwrap().spec["envVars"]["DB"].clone();
    assert_eq!([value(&east), value(&west)], ["own", "plain"]);
}

#[tokio::test]
async fn a_limited_users_removal_holds_under_the_new_name() {
    let routing = |name: &str| {
        let users = format!(
            "auth: {{users: {{admin: {{password_file: admin-password, role: admin}}, \
             dev: {{password_file: dev-password, role: deployer, backends: {name}}}}}}}"
        );
        naming_east(name, &users)
    };
    let (east, _west, mut federator) = two_regions(&routing("east")).await;
    federator.login("dev").deploy(function("gone")).await.expect(202);
    east.override_route("DELETE", "/system/functions", 500, "it failed");
    federator.login("dev").remove("gone").await.expect(502);
    federator.edit(&routing("us-1")).await;
    federator.restart().await;
    federator.call("gone").await.expect(404);
    east.stop_intercepting();
    await_gone(&east, "gone").await;
}
