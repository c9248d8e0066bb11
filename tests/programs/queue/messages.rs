//! The stored format, messages that cannot be trusted, and the keys that messages need.

use data_encoding::BASE64;

use super::*;
use crate::support::*;

/// Each frozen message's subject and payload. They are sealed with the tests' key.
pub fn frozen(stream: &str) -> Vec<(String, Vec<u8>)> {
    let all: Value =
        serde_json::from_str(include_str!("../../fixtures/formats-v8/queue.json")).unwrap();
    let decoded = |message: &Value| {
        let payload = BASE64.decode(message["payload"].as_str().unwrap().as_bytes()).unwrap();
        (message["subject"].as_str().unwrap().to_owned(), payload)
    };
    all[stream].as_array().unwrap().iter().map(decoded).collect()
}

pub async fn publish(nats: &Nats, (subject, payload): (String, Vec<u8>)) {
    nats.jetstream().await.publish(subject, payload.into()).await.unwrap().await.unwrap();
}

/// The frozen calls were accepted at the end of 2026, and must not have expired.
pub async fn with_shop(nats: &Nats, east: &Backend) -> Federator {
    let federator = Federator::start(&[east], &routing(nats, "max_age: 3650d", "")).await;
    for name in ["shop", "hook"] {
        federator.deploy(function(name)).await.expect(202);
    }
    await_empty(&federator).await;
    federator
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn the_frozen_messages_of_version_1_are_delivered_as_their_ledger_says() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = with_shop(&nats, &east).await;
    for message in ["ledger", "failed", "calls"].into_iter().flat_map(frozen) {
        publish(&nats, message).await;
    }
    await_runs(&east, "hook", 3).await;
    await_empty(&federator).await;
    let texts = |name| {
        let mut texts: Vec<String> = runs_of(&east, name).iter().map(|run| run.text()).collect();
        texts.sort();
        texts
    };
    assert_eq!(texts("shop"), ["new", "waiting"]);
    assert!(
        texts("hook").contains(&"a stored answer".to_owned())
            && texts("hook").contains(&"a callback".to_owned())
    );
    let new = runs_of(&east, "shop").into_iter().find(|run| run.text() == "new").unwrap();
    assert_eq!((new.suffix.as_str(), new.header("x-own")), ("/path", Some("yes")));
    assert_eq!(await_listed(&federator, true, "may have run").await["id"], "started");

    assert_eq!(await_listed(&federator, true, "answered with 500").await["id"], "failed");
    federator.post("/system/federation/queue/retry?id=failed").await.expect(200);
    assert_eq!(await_runs(&east, "shop", 3).await[2].text(), "failed");
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_damaged_forged_replayed_or_later_message_never_runs_and_blocks_no_other() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let federator = with_shop(&nats, &east).await;
    let (subject, payload) = frozen("calls").remove(0);
    let altered = |at: usize| {
        let mut payload = payload.clone();
        payload[at] += 1;
        (subject.clone(), payload)
    };
    let moved = (subject.replace(".shop.", ".hook."), payload.clone());
    let plain = (subject.clone(), br#"{"function": "shop"}"#.to_vec());
    let good = (subject.clone(), payload.clone());
    for message in
        [altered(0), altered(40), moved, plain, (subject.clone(), Vec::new()), good.clone(), good]
    {
        publish(&nats, message).await;
    }
    federator.post("/async-function/shop").await.expect(202);

    eventually_eq("what is left", (4, 1), async || {
        let calls = listed(&federator).await;
        let failed = calls.iter().filter(|call| call["has_failed"] == true).count();
        (failed, calls.len() - failed)
    })
    .await;
    await_listed(&federator, false, "later release").await;
    assert_eq!(await_runs(&east, "shop", 2).await.len(), 2);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_key_cannot_be_dropped_while_a_waiting_call_needs_it() {
    const NEW_KEY: &str = "another-key-for-tests-0123456789abcdefghij";
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    // No stamp needs the key, since no federator has deployed the function.
    east.plant(function("shop").annotation("com.openfaas.retry.max_wait", "100ms"));
    let federator = Federator::start(&[&east], &routing(&nats, "", "")).await;
    east.fail("shop", Failure::NoEndpoints);
    federator.post("/async-function/shop").await.expect(202);
    federator
        .reload_after(|files| files.write("federation-key", format!("{NEW_KEY}\n{KEY}\n")))
        .await;
    let old_keys = async || federator.report("status").await["old_keys"].clone();
    eventually("the backend to be read", async || {
        old_keys().await["unknown"] == serde_json::json!([])
    })
    .await;
    assert_eq!(old_keys().await["may_go"], false);
    federator.refuse_after(|files| files.write("federation-key", NEW_KEY)).await;
    federator.await_log(&["waiting calls still need"]).await;

    federator.routing().write("federation-key", format!("{NEW_KEY}\n{KEY}\n"));
    east.mend("shop");
    await_runs(&east, "shop", 1).await;
    eventually_eq("the old key to be free", true, async || old_keys().await["may_go"].clone())
        .await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_call_that_has_failed_for_lack_of_its_key_can_be_retried_once_the_key_is_back() {
    const NEW_KEY: &str = "another-key-for-tests-0123456789abcdefghij";
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    east.plant(function("shop"));
    let federator = Federator::start(&[&east], &routing(&nats, "max_age: 2s", "")).await;
    await_empty(&federator).await;
    federator.reload_after(|files| files.write("federation-key", NEW_KEY)).await;
    publish(&nats, frozen("calls").remove(0)).await;
    let failed = await_listed(&federator, true, "not in the key file").await;

    let both_keys = format!("{NEW_KEY}\n{KEY}\n");
    federator.reload_after(|files| files.write("federation-key", &both_keys)).await;
    let id = failed["id"].as_str().unwrap();
    federator.post(&format!("/system/federation/queue/retry?id={id}")).await.expect(200);
    assert_eq!(await_runs(&east, "shop", 1).await[0].text(), "new");
}
