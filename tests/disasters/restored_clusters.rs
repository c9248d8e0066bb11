//! A cluster that is put back as it was earlier, and the marks that keep it from undoing anything.

use serde_json::json;

use crate::disasters::fixtures::*;

#[tokio::test]
async fn it_brings_back_nothing_that_was_removed_rolled_back_or_expired() {
    let routing = format!(
        "routes: [{{backends: [east, west], revisions: true, keep_revisions: 3}}]\n{TIMES}"
    );
    let (east, west, mut federator) = two_regions(&routing).await;
    federator.write_secret("POST", "db", "one").await.expect(202);
    for spec in [function("gone"), shop("0.1"), shop("1"), shop("2")] {
        federator.deploy(spec).await.expect(202);
    }
    let put_east_back = east.back_up();
    federator.remove("gone").await.expect(202);
    federator.write_secret("DELETE", "db", "").await.expect(202);
    federator.deploy(shop("3")).await.expect(202);
    federator.post("/system/federation/rollback/shop").await.expect(200);
    let kept = ["shop-1", "shop-2", "shop-3"];
    west.await_functions(&kept).await;
    west.await_listings(30).await;

    federator.kill();
    put_east_back();
    federator.restart().await;
    federator.call("gone").await.expect(404);
    assert_eq!(roles(&federator).await, HISTORY);
    east.await_functions(&kept).await;
    eventually("the secret to go", async || east.secret(DEFAULT_NAMESPACE, "db").is_none()).await;
    assert_eq!(west.function_names(), kept);
    eventually("east to have the marks", async || {
        tombstones(&east).len() == tombstones(&west).len()
    })
    .await;
}

#[tokio::test]
async fn a_rollback_holds_even_if_only_the_restored_cluster_has_the_function() {
    let (east, west, mut federator) = two_regions(&with_revisions_on("east")).await;
    for tag in ["1", "2", "3"] {
        federator.deploy(shop(tag)).await.expect(202);
    }
    let put_east_back = east.back_up();
    federator.post("/system/federation/rollback/shop").await.expect(200);
    eventually("west to have the mark", async || tombstones(&west).len() == 1).await;

    federator.kill();
    put_east_back();
    federator.restart().await;
    assert_eq!(roles(&federator).await, HISTORY);
    eventually("east to have the mark", async || tombstones(&east).len() == 1).await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn a_tombstone_reaches_a_backend_that_never_had_the_function_and_goes_in_time() {
    let (east, west, federator) = two_regions(&format!("{ONLY_EAST}\n{TIMES}")).await;
    federator.deploy(function("gone")).await.expect(202);
    take_down(&west, &federator).await;
    federator.remove("gone").await.expect(202);
    west.restore();
    eventually("west to have it", async || tombstones(&west).len() == 1).await;
    assert_at_rest(&[&east, &west]).await;
    federator.edit(ONLY_EAST).await;
    await_no_tombstones(&[&east, &west]).await;
}

#[tokio::test]
async fn an_expiry_during_an_outage_is_remembered_as_an_expiry() {
    let routing =
        format!("routes: [{{backends: [east], revisions: true, keep_revisions: 2}}]\n{TIMES}");
    let (east, west, federator) = two_regions(&routing).await;
    federator.deploy(shop("1")).await.expect(202);
    ask(&federator, "export --output backup.json").await.exits(0);
    take_down(&west, &federator).await;
    for tag in ["2", "3"] {
        federator.deploy(shop(tag)).await.expect(202);
    }
    east.await_functions(&["shop-2", "shop-3"]).await;
    west.restore();
    eventually(
        "only the expiry's mark",
        async || matches!(&tombstones(&east)[..], [only] if only.contains(".expired.")),
    )
    .await;
    ask(&federator, "restore backup.json shop --yes").await.exits(0).shows(&["0 are to restore"]);
}

#[tokio::test]
async fn a_functions_marks_do_not_grow_with_its_deploys() {
    let routing =
        "routes: [{revisions: true, keep_revisions: 3}]\nsync: {interval: 50ms, settle: 100ms}";
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], routing).await;
    let deploys: usize = std::env::var("TEST_DEPLOYS").map_or(40, |count| count.parse().unwrap());
    for number in 1..=deploys {
        federator.deploy(shop(&format!("1.{number}"))).await.expect(202);
        let body = json!({"revision": format!("1.{number}")});
        federator.post("/system/federation/release/shop").json(body).await.expect(200);
    }
    eventually_eq("the revisions", 3, async || east.function_names().len()).await;
    eventually_eq("the marks", 4, async || tombstones(&east).len()).await;
}
