//! A backend that will not return.

use crate::disasters::fixtures::*;

/// `shop` is only on west, which is lost.
async fn with_west_lost() -> (Backend, Backend, Federator) {
    let (east, west, federator) = two_regions(&with_revisions_on("west")).await;
    deploy_history(&federator).await;
    ask(&federator, "export --output backup.json").await.exits(0);
    take_down(&west, &federator).await;
    (east, west, federator)
}

fn without_west() -> String {
    format!("backends: {{east: {{$east}}}}\n{}", with_revisions_on("east"))
}

#[tokio::test]
async fn its_functions_are_made_elsewhere_when_a_route_or_the_file_drops_it() {
    for routing in [with_revisions_on("east"), without_west()] {
        let (east, _west, mut federator) = with_west_lost().await;
        ask(&federator, "restore backup.json --dry-run").await.shows(&["skip", "not answering"]);
        plan(&federator, &routing).await.exits(3).shows(&["3 to create"]);
        federator.edit(&routing).await;
        east.await_functions(&["shop-1", "shop-2", "shop-3"]).await;
        await_shop(&federator, "2").await;
        assert_eq!(east.function("shop-2").unwrap().spec["envVars"]["TOKEN"], VALUE);
        federator.restart().await;
        assert_eq!(roles(&federator).await, HISTORY);
    }
}

#[tokio::test]
async fn a_federator_that_never_read_it_says_that_only_a_restore_helps() {
    let (east, _west, mut federator) = with_west_lost().await;
    federator.restart().await;
    ask(&federator, "restore backup.json --dry-run")
        .await
        .exits(3)
        .shows(&["west is not answering"]);
    plan(&federator, &without_west()).await.shows(&["west has not answered", "restore"]);
    federator.edit(&without_west()).await;
    let export = ask(&federator, "export --output backup.json").await.exits(3);
    assert!(export.stderr.contains("without a removal: shop.openfaas-fn"), "{export:?}");
    ask(&federator, "restore backup.json --yes").await.exits(0);
    assert_eq!(roles(&federator).await, HISTORY);
    assert_eq!(east.function_names().len(), 3);
}

#[tokio::test]
async fn a_function_that_can_go_nowhere_else_is_reported_until_it_is_deployed_or_removed() {
    let routes = format!("routes: [{{revisions: true}}]\n{TIMES}");
    let (east, west, federator) = two_regions(&routes).await;
    for name in ["pinned", "unwanted"] {
        federator.deploy(function(name).on("west")).await.expect(202);
    }
    take_down(&west, &federator).await;
    let routing = format!("backends: {{east: {{$east}}}}\n{routes}");
    plan(&federator, &routing).await.shows(&["pinned", "none can be made", "gateway annotation"]);
    federator.edit(&routing).await;
    await_drift(&federator, &["lost pinned -", "lost unwanted -"]).await;
    federator.remove("unwanted").await.expect(202);
    await_drift(&federator, &["lost pinned -"]).await;
    ask(&federator, "status").await.exits(3);
    assert_eq!(ask(&federator, "export").await.json()["functions"][0]["name"], "pinned");

    federator.deploy(function("pinned").tag("2")).await.expect(202);
    await_drift(&federator, &[]).await;
    assert_eq!(east.function_names(), ["pinned-2"]);
}

#[tokio::test]
async fn an_inner_federator_rescues_what_an_outer_one_has_deployed() {
    let (east, west, inner) = two_regions(ONLY_WEST).await;
    let login = "auth: {username: admin, password_file: admin-password}";
    let routing = format!(
        "backends: {{eu: {{url: '{}', {login}}}}}\n{}",
        inner.url(),
        with_revisions_on("eu")
    );
    let outer = Federator::start(&[], &routing).await;
    deploy_history(&outer).await;
    take_down(&west, &inner).await;
    inner.edit(&format!("backends: {{east: {{$east}}}}\n{ONLY_EAST}")).await;
    east.await_functions(&["shop-1", "shop-2", "shop-3"]).await;
    await_shop(&outer, "2").await;
    assert_eq!(ask(&inner, "export").await.json()["left_out"][0]["cause"], "outer");
}

#[tokio::test]
async fn a_backend_that_answers_keeps_its_functions_when_the_file_drops_it() {
    let (east, _west, federator) = two_regions(&with_revisions_on("west")).await;
    deploy_history(&federator).await;
    plan(&federator, &without_west()).await.shows(&["3 to strand"]);
    federator.edit(&without_west()).await;
    east.await_listings(16).await;
    assert_eq!(east.function_names(), [""; 0]);
}

/// Another federator may have removed the function meanwhile, and cleared the tombstone again.
#[tokio::test]
async fn its_last_listing_is_not_copied_after_no_marks_were_read_for_sync_remember() {
    let forgetful =
        |routing: String| routing.replace("settle: 500ms", "settle: 500ms, remember: 1s");
    let (east, west, federator) = two_regions(&forgetful(with_revisions_on("west"))).await;
    federator.deploy(shop("1")).await.expect(202);
    take_down(&west, &federator).await;
    take_down(&east, &federator).await;
    federator.await_log(&["no backend's secrets have been read"]).await;
    east.restore();
    federator.await_up("east").await;

    federator.edit(&forgetful(with_revisions_on("east"))).await;
    ask(&federator, "status").await.exits(3).shows(&["waits for a backend that has a copy"]);
    let dropping = plan(&federator, &forgetful(without_west())).await.exits(3);
    assert!(!dropping.stdout.contains("is created"), "{dropping:?}");

    west.restore();
    east.await_functions(&["shop-1"]).await;
}
