//! Messages that their consumer counts as acknowledged, although the stream still has them.

use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::stream::{self, Stream};

use super::messages::{frozen, publish, with_shop};
use super::*;
use crate::support::*;

const SHOPS_LANE: &str = "faas-federated.calls.call.openfaas-fn.shop.*.*.*";

/// Makes one of the queue's streams as a plain one, which keeps a message after its acknowledgement.
async fn plain_stream(nats: &Nats, part: &str) -> Stream {
    let name = format!("faas-federated-{part}");
    let subjects = vec![format!("faas-federated.{part}.>")];
    let config = stream::Config { name, subjects, ..Default::default() };
    nats.jetstream().await.create_stream(config).await.unwrap()
}

fn shops_consumer() -> String {
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, SHOPS_LANE.as_bytes());
    data_encoding::HEXLOWER.encode(&hash.as_ref()[..12])
}

/// Makes strays of the messages in the stream, before any has been delivered.
async fn pass_over_all(calls: &Stream) {
    let consumer = pull::Config {
        durable_name: Some(shops_consumer()),
        filter_subject: SHOPS_LANE.to_owned(),
        deliver_policy: DeliverPolicy::New,
        ack_policy: AckPolicy::Explicit,
        ..Default::default()
    };
    calls.create_consumer(consumer).await.unwrap();
}

/// Makes a stray of a message that has been delivered.
async fn acknowledge(nats: &Nats, sequence: u64) {
    let consumer = shops_consumer();
    let subject = format!("$JS.ACK.faas-federated-calls.{consumer}.1.{sequence}.{sequence}.0.0");
    let client = async_nats::connect(nats.url()).await.unwrap();
    client.request(subject, "+ACK".into()).await.unwrap();
}

/// A call to `shop` that waits for a federator of a later release.
fn later_message() -> (String, Vec<u8>) {
    let (subject, mut payload) = frozen("calls").remove(0);
    payload[0] += 1;
    (subject, payload)
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_stray_is_delivered_but_only_by_a_federator_that_can_read_it() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let calls = plain_stream(&nats, "calls").await;
    publish(&nats, later_message()).await;
    publish(&nats, frozen("calls").remove(1)).await;
    pass_over_all(&calls).await;

    east.plant(function("shop"));
    let federator = Federator::start(&[&east], &routing(&nats, "max_age: 3650d", "")).await;
    assert_eq!(await_runs(&east, "shop", 1).await[0].header("x-call-id"), Some("waiting"));
    federator.await_log(&["passed over is queued again"]).await;
    // A call's ID holds its sequence, so the message that cannot be read must keep its place.
    assert_eq!(calls.get_raw_message(1).await.unwrap().payload, later_message().1);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_stray_is_tried_again_while_an_older_message_is_never_acknowledged() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    plain_stream(&nats, "calls").await;
    let federator = with_shop(&nats, &east).await;
    publish(&nats, later_message()).await;
    east.fail("shop", Failure::NoEndpoints);
    federator.post("/async-function/shop").await.expect(202);
    await_listed(&federator, false, "waits after attempt").await;

    acknowledge(&nats, 2).await;
    federator.await_log(&["passed over is queued again"]).await;
    east.mend("shop");
    await_runs(&east, "shop", 1).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_stray_is_found_behind_more_waiting_calls_than_one_search_reads() {
    const AHEAD: usize = 120;
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let calls = plain_stream(&nats, "calls").await;
    east.plant(function("shop").annotation("com.openfaas.retry.codes", "429"));
    east.answer("shop", |_| respond(429, &[("retry-after", "600")], ""));
    let federator = Federator::start(&[&east], &routing(&nats, "", "")).await;
    for _ in 0..AHEAD {
        federator.post("/async-function/shop").body("ahead").await.expect(202);
    }
    await_runs(&east, "shop", AHEAD).await;

    east.fail("shop", Failure::NoEndpoints);
    federator.post("/async-function/shop").body("stray").await.expect(202);
    let sequence = AHEAD as u64 + 1;
    eventually("the last call to be delivered", async || {
        calls.consumer_info(shops_consumer()).await.unwrap().delivered.stream_sequence == sequence
    })
    .await;
    acknowledge(&nats, sequence).await;

    federator.await_log(&["passed over is queued again"]).await;
    east.mend("shop");
    assert_eq!(await_runs(&east, "shop", AHEAD + 1).await[AHEAD].text(), "stray");
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_strays_copy_keeps_the_wait_that_the_function_has_asked_for() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let calls = plain_stream(&nats, "calls").await;
    east.plant(function("shop").annotation("com.openfaas.retry.codes", "429"));
    east.answer("shop", |_| respond(429, &[("retry-after", "600")], ""));
    let federator = Federator::start(&[&east], &routing(&nats, "max_inflight: 1", "")).await;
    federator.post("/async-function/shop").body("early").await.expect(202);
    await_listed(&federator, false, "waits after attempt 1").await;
    acknowledge(&nats, 1).await;
    eventually("the copy to be delivered", async || {
        calls.consumer_info(shops_consumer()).await.unwrap().delivered.stream_sequence == 2
    })
    .await;

    // The federator has one slot, so it has dealt with the copy before this call runs.
    federator.post("/async-function/shop").body("later").await.expect(202);
    assert_eq!(await_runs(&east, "shop", 2).await[1].text(), "later");
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_stray_is_not_run_again_if_the_ledger_may_have_forgotten_its_start() {
    let (nats, east) = (Nats::start().await, Backend::gateway("east"));
    let (calls, ledger) = (plain_stream(&nats, "calls").await, plain_stream(&nats, "ledger").await);
    publish(&nats, frozen("calls").remove(1)).await;
    pass_over_all(&calls).await;
    // The ledger is over half full, and has dropped its oldest entry.
    for _ in 0..140 {
        publish(&nats, ("faas-federated.ledger.other".to_owned(), vec![0; 1_000_000])).await;
    }
    ledger.delete_message(1).await.unwrap();

    east.plant(function("shop"));
    let federator = Federator::start(&[&east], &routing(&nats, "max_age: 3650d", "")).await;
    await_listed(&federator, true, "the record of its earlier attempts is lost").await;
    assert!(runs_of(&east, "shop").is_empty());
}
