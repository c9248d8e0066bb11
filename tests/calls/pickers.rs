//! A function that says where another's calls go.

use http_body_util::BodyExt;
use serde_json::json;

use crate::calls::{as_user, reached, routing, shop};
use crate::support::*;

const PICKS: &str = "faas_federated_picks_total";

/// `choose` answers with the call's `x-answer`.
async fn picked(keys: &str, deadline: &str) -> (Backend, Backend, Federator) {
    let (east, west, federator) = shop("").await;
    federator.deploy(function("choose").federation("private", "true")).await.expect(202);
    [&east, &west].into_iter().for_each(obey);
    let timeouts = format!("timeouts: {{connect: 10s, list: 10s, picker: {deadline}}}");
    federator.edit(&format!("{}\n    picker: choose\n{timeouts}", routing(keys))).await;
    (east, west, federator)
}

fn obey(backend: &Backend) {
    backend.answer("choose", |call| {
        respond(200, &[], call.json()["headers"]["x-answer"].as_str().unwrap_or("{}").to_owned())
    });
}

#[tokio::test]
async fn questions_leave_a_pickers_copy_that_hangs() {
    let (east, _west, federator) = picked("", "500ms").await;
    Trouble::Hangs.afflict(&east, "choose");
    eventually("a pick by west", async || {
        federator.call("shop").await.expect(200);
        federator.count(PICKS, &[("outcome", "ok")]).await > 0
    })
    .await;
    let ejected = [("backend", "east"), ("cause", "timeout")];
    assert_eq!(federator.count("faas_federated_ejected_copies", &ejected).await, 1);
}

#[tokio::test]
async fn a_picker_is_told_of_the_call_and_chooses_its_revision_backend_and_headers() {
    let (east, west, federator) = picked("private: true", "10s").await;
    let answer = r#"{"revision": "v1", "backend": "west", "headers": {"X-Tier": "gold"}}"#;
    let call = federator
        .put("/function/shop/cart?id=7")
        .header("x-answer", answer)
        .header("x-tier", "own");
    assert_eq!(reached(as_user(call.body("secret"), "app")).await, "1.0.0 west");

    let [asked] = &east.take_invocations()[..] else { panic!("not one question") };
    let mut question = asked.json();
    let headers = question["headers"].take();
    let offers = json!([{"name": "2.0.0", "share": 100.0, "ready": true}, {"name": "1.0.0", "share": 0.0, "ready": true}]);
    assert_eq!(
        question,
        json!({
            "function": "shop", "namespace": "openfaas-fn", "method": "PUT", "path": "/cart", "query": "id=7",
            "headers": null, "revisions": offers, "backends": ["east", "west"],
        })
    );
    assert_eq!(headers["x-federation-user"], "app");
    assert!(headers.get("authorization").is_none() && asked.header("authorization").is_none());
    let seen = west.last_invocation();
    assert_eq!(
        (
            Vec::from_iter(seen.headers.get_all("x-tier")).len(),
            seen.header("x-tier"),
            &*seen.text()
        ),
        (1, Some("gold"), "secret")
    );

    as_user(federator.call("choose"), "app").await.expect(200);
    assert_eq!(east.take_invocations().len(), 1, "a picker is not picked for");
    west.kill();
    assert_eq!(
        reached(as_user(federator.call("shop").header("x-answer", answer), "app")).await,
        "1.0.0 east"
    );
}

#[tokio::test]
async fn an_answer_that_names_what_it_may_not_is_ignored_whole() {
    let (east, _west, federator) = picked("calls: [{backends: west}]", "10s").await;
    federator.deploy(function("shop").tag("3.0.0")).await.expect(202);
    federator.post("/system/federation/rollback/shop").await.expect(200);
    let huge = format!(r#""padding": "{}""#, "a".repeat(20_000));
    let faults = [
        r#""backend": "east""#,
        r#""backend": 7"#,
        r#""headers": {"X-Federation-User": "admin"}"#,
        r#""headers": {"Content_Length": "0"}"#,
        r#""headers": {"Host": "a"}"#,
        r#""headers": {"X-A": "a\r\nb: c"}"#,
        &huge,
    ];
    let others =
        [r#"{"revision": "3.0.0"}"#, r#"{"revision": "9"}"#, r#"["1.0.0", null, null]"#, "<html>"]
            .map(String::from);
    let answers = Vec::from_iter(
        faults
            .map(|fault| format!(r#"{{"revision": "1.0.0", {fault}}}"#))
            .into_iter()
            .chain(others),
    );
    for answer in &answers {
        assert_eq!(
            reached(federator.call("shop").header("x-answer", answer)).await,
            "2.0.0 west",
            "{answer:.80}"
        );
    }
    let named = federator.call("shop-2.0.0").header("x-answer", r#"{"revision": "1.0.0"}"#);
    assert_eq!(reached(named).await, "2.0.0 west");
    assert_eq!(federator.count(PICKS, &[("outcome", "invalid")]).await, answers.len() as u64 + 1);
    assert!(east.invocations().is_empty(), "the questions stay within the fence too");
}

#[tokio::test]
async fn calls_stop_waiting_for_a_dead_picker_and_it_is_asked_again_on_its_return() {
    let (east, west, federator) = picked("", "300ms").await;
    for backend in [&east, &west] {
        backend.serve("choose", async |_| std::future::pending().await);
    }
    let call =
        async || reached(federator.call("shop").header("x-answer", r#"{"revision": "1"}"#)).await;
    for _ in 0..20 {
        assert_eq!(call().await, "2.0.0 east");
    }
    assert_eq!(federator.count(PICKS, &[("outcome", "slow")]).await, 3);
    assert_eq!(federator.count(PICKS, &[("outcome", "skipped")]).await, 17);

    [&east, &west].into_iter().for_each(obey);
    eventually_eq("a pick", "1.0.0 east", call).await;
    federator.remove("choose").await.expect(202);
    assert_eq!(call().await, "2.0.0 east");
    assert_eq!(federator.count(PICKS, &[("outcome", "failed")]).await, 1);
}

#[tokio::test]
async fn the_calls_body_goes_on_streaming() {
    let (east, _west, federator) = picked("", "10s").await;
    east.serve("shop-2-0-0", async |request| {
        body::respond_with(
            200,
            &[],
            request.into_body().map_err(std::io::Error::other).boxed_unsync(),
        )
    });
    let (feed, upload) = body::streamed();
    let mut answer = federator.call("shop").streaming(upload).open().await;
    for line in ["one", "two"] {
        feed.send(format!("{line}\n")).await;
        assert_eq!(answer.line().await.unwrap(), line);
    }
    assert_eq!(federator.count(PICKS, &[("outcome", "ok")]).await, 1);
}

#[tokio::test]
async fn a_picker_outside_a_calls_fence_is_not_asked() {
    const PICKS: &str = "faas_federated_picks_total";
    for (fence, keys) in [
        ("a rule", "picker: choose, calls: [{when: {headers: {x-region: eu}}, backends: [west]}]"),
        ("the route", "picker: choose, backends: [west]"),
    ] {
        let (east, west, federator) = shop(keys).await;
        federator.deploy(function("choose").on("east")).await.expect(202);
        let call = || federator.call("shop").header("x-region", "eu").header("cookie", "who=ann");
        assert_eq!(call().await.expect(200).backend(), "west");
        assert!(east.invocations().is_empty(), "{fence}");
        assert_eq!(federator.count(PICKS, &[("outcome", "fenced")]).await, 1, "{fence}");

        federator.deploy(function("choose").on("east,west")).await.expect(202);
        call().await.expect(200);
        assert!(east.invocations().is_empty(), "{fence}");
        assert!(west.invocations().iter().any(|seen| seen.name == "choose"), "{fence}");
    }
}

#[tokio::test]
async fn a_picker_outside_the_grant_of_the_functions_owner_is_not_asked() {
    let (east, west) = east_and_west();
    let routing = "
auth:
  users:
    admin: {password_file: admin-password, role: admin}
    tenant: {password_file: tenant-password, role: deployer, backends: [east]}
routes: [{match: {names: shop}, picker: choose}]";
    let federator = Federator::start(&[&east, &west], routing).await;
    federator.deploy(function("choose").on("west")).await.expect(202);
    federator.login("tenant").deploy(function("shop")).await.expect(202);
    federator.call("shop").await.expect(200);
    assert!(west.invocations().is_empty());
}
