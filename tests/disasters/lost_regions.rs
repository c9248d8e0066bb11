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
    plan(&federator, &without_west()).await.shows(&["west has not answered", "restore"]);
    federator.edit(&without_west()).await;
    ask(&federator, "restore backup.json --yes").await.exits(0);
    assert_eq!(roles(&federator).await, HISTORY);
    assert_eq!(east.function_names().len(), 3);
}

#[tokio::test]
async fn a_function_that_can_go_nowhere_else_is_reported_until_it_is_deployed_again() {
    let (east, west, federator) = two_regions(TIMES).await;
    federator.deploy(function("pinned").on("west")).await.expect(202);
    take_down(&west, &federator).await;
    let routing = format!("backends: {{east: {{$east}}}}\n{TIMES}");
    plan(&federator, &routing).await.shows(&["pinned", "none can be made", "gateway annotation"]);
    federator.edit(&routing).await;
    await_drift(&federator, &["lost pinned -"]).await;
    ask(&federator, "status").await.exits(3);

    federator.deploy(function("pinned").tag("2")).await.expect(202);
    await_drift(&federator, &[]).await;
    assert_eq!(east.image("pinned").unwrap(), "example/pinned:2");
}

#[tokio::test]
async fn a_backend_that_answers_keeps_its_functions_when_the_file_drops_it() {
    let (east, _west, federator) = two_regions(&with_revisions_on("west")).await;
    deploy_history(&federator).await;
    plan(&federator, &without_west()).await.shows(&["3 to strand"]);
    federator.edit(&without_west()).await;
    assert_at_rest(&[&east]).await;
    assert_eq!(east.function_names(), [""; 0]);
}
