//! Logins, fences, grants and shares.

use super::*;
use crate::support::*;

const USERS: &str = "auth:
  users:
    admin: {password_file: admin-password, role: admin}
    ann: {password_file: ann-password, role: caller, namespaces: [team]}
    bob: {password_file: bob-password, role: caller, namespaces: [team]}
    eve: {password_file: eve-password, role: deployer, namespaces: [other]}
";

fn tenants_backend() -> Backend {
    let east = Backend::gateway("east");
    east.add_namespace("team", &[]);
    east.add_namespace("other", &[]);
    east
}

fn as_user(call: Call, user: &str) -> Call {
    call.header("authorization", &basic(user, &password(user)))
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_private_call_keeps_its_user_and_only_that_user_or_a_deployer_can_touch_it() {
    let (nats, east) = (Nats::start().await, tenants_backend());
    let federator = Federator::start(&[&east], &routing(&nats, "max_inflight: 1", USERS)).await;
    federator
        .deploy(function("pay").namespace("team").federation("private", "true"))
        .await
        .expect(202);
    let call = || federator.post("/async-function/pay.team").body("hush");
    call().await.expect(401);
    as_user(call(), "eve").await.expect(403);
    east.hold_calls();
    as_user(call(), "ann").await.expect(202);
    east.await_running(1).await;
    let mut ids = Vec::new();
    for user in ["ann", "ann", "bob"] {
        ids.push(id_of(as_user(call(), user).await));
    }

    let cancel = |id: &str| federator.delete(&format!("/async-function/{id}"));
    cancel(&ids[0]).await.expect(401);
    as_user(cancel(&ids[0]), "bob").await.expect(404);
    as_user(cancel(&ids[0]), "eve").await.expect(404);
    as_user(cancel(&ids[0]), "ann").await.expect(202);
    as_user(cancel(&ids[1]), "admin").await.expect(202);

    // Bob's call still waits when Bob loses his login.
    federator.edit(&routing(&nats, "max_inflight: 1", &USERS.replace("bob:", "robert:"))).await;
    east.release_calls();
    assert_eq!(await_listed(&federator, true, "private").await["id"], ids[2]);
    let runs = runs_of(&east, "pay");
    assert_eq!((runs.len(), runs[0].header("x-federation-user")), (1, Some("ann")));
    assert_eq!(runs[0].header("authorization"), None);
    assert!(!federator.report("queue").await.to_string().contains("hush"));

    let eve = federator.login("eve");
    eve.post(&format!("/system/federation/queue/retry?id={}", ids[2])).await.expect(404);
    eve.get("/system/federation/queue?namespace=team").await.expect(403);
    for report in ["queue", "status"] {
        assert!(
            !eve.get(&format!("/system/federation/{report}"))
                .await
                .expect(200)
                .text()
                .contains("pay")
        );
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_deployer_cannot_cancel_the_calls_of_a_function_on_other_backends() {
    let (nats, (east, west)) = (Nats::start().await, east_and_west());
    let rest = "routes: [{backends: [east], private: true}]
auth:
  users:
    admin: {password_file: admin-password, role: admin}
    ann: {password_file: ann-password, role: deployer, backends: [east]}
    eve: {password_file: eve-password, role: deployer, backends: [west]}
";
    let federator =
        Federator::start(&[&east, &west], &routing(&nats, "max_inflight: 1", rest)).await;
    federator.deploy(function("pay")).await.expect(202);
    east.hold_calls();
    let call = || as_user(federator.post("/async-function/pay"), "admin");
    let running = id_of(call().await);
    east.await_running(1).await;
    let waiting = id_of(call().await);

    let cancel = |id: &str, user| as_user(federator.delete(&format!("/async-function/{id}")), user);
    cancel(&waiting, "eve").await.expect(404);
    cancel(&running, "eve").await.expect(404);
    cancel(&waiting, "ann").await.expect(202);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_keeps_its_fence_after_the_rule_has_gone_and_passes_the_limit_only_once() {
    let (nats, (east, west)) = (Nats::start().await, east_and_west());
    let fenced = "routes: [{backends: [east, west], limits: {rate: 0.001}, calls: [{when: {headers: {x-eu: '*'}}, backends: [west]}]}]";
    let federator = Federator::start(&[&east, &west], &routing(&nats, "", fenced)).await;
    federator.deploy(function("shop")).await.expect(202);
    west.fail("shop", Failure::NoEndpoints);
    federator.post("/async-function/shop").header("x-eu", "yes").await.expect(202);
    federator.post("/async-function/shop").await.expect(429);
    await_listed(&federator, false, "did not run").await;

    federator.edit(&routing(&nats, "", "routes: [{backends: [east, west]}]")).await;
    west.take_invocations();
    eventually("another try", async || !west.invocations().is_empty()).await;
    west.mend("shop");
    await_runs(&west, "shop", 1).await;
    assert!(east.invocations().is_empty());
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn one_sender_cannot_fill_the_queue_for_the_others() {
    let (nats, east) = (Nats::start().await, tenants_backend());
    let federator = Federator::start(&[&east], &routing(&nats, "max_bytes: 2Mi", USERS)).await;
    for (name, namespace) in [("pay", "team"), ("mail", "team"), ("own", "other")] {
        federator
            .deploy(function(name).namespace(namespace).federation("private", "true"))
            .await
            .expect(202);
    }
    east.hold_calls();
    let send = |user, name| {
        as_user(federator.post(&format!("/async-function/{name}")), user).body(vec![0; 60_000])
    };
    let mut accepted = 0;
    while send("ann", "pay.team").await.expect_one_of(&[202, 429]).status == 202 {
        accepted += 1;
        assert!(accepted < 20, "one sender has {accepted} calls of 64 KiB in 2 MiB");
    }
    send("ann", "mail.team").await.expect_own(429).naming(&["share"]);
    send("bob", "pay.team").await.expect(202);
    send("eve", "own.other").await.expect(202);

    east.release_calls();
    await_empty(&federator).await;
    send("ann", "pay.team").await.expect(202);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn an_outer_federator_hands_a_call_to_the_queue_of_an_inner_one() {
    let (nats, east) = (Nats::start().await, Backend::start("east", Kind::Netes));
    let inner = Federator::start(&[&east], &routing(&nats, "", "")).await;
    let text = format!(
        "backends: {{eu: {{url: '{}', auth: {{password_file: admin-password}}}}}}",
        inner.url()
    );
    let outer = Federator::start(&[], &text).await;
    outer.deploy(function("pay").federation("private", "true")).await.expect(202);
    let id = id_of(as_user(outer.post("/async-function/pay"), "admin").await);
    let run = await_runs(&east, "pay", 1).await.remove(0);
    assert_eq!(run.header("x-federation-user"), Some("admin"));
    assert_eq!(run.header("x-call-id"), Some(id.as_str()));
}
