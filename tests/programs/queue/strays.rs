//! Messages that their consumer counts as acknowledged, although the stream still has them.

use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::stream::{self, Stream};

use super::messages::{frozen, publish, with_shop};
use super::*;
use crate::support::*;

const SHOPS_LANE: &str = "faas-federated.calls.call.openfaas-fn.shop.*.*.*";

/// Makes the calls stream as a plain one, which keeps a message after its acknowledgement.
async fn plain_calls_stream(nats: &Nats) -> Stream {
    let subjects = vec!["faas-federated.calls.>".to_owned()];
    let calls =
        stream::Config { name: "faas-federated-calls".into(), subjects, ..Default::default() };
    nats.jetstream().await.create_stream(calls).await.unwrap()
}

fn shops_consumer() -> String {
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, SHOPS_LANE.as_bytes());
    data_encoding::HEXLOWER.encode(&hash.as_ref()[..12])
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
    let calls = plain_calls_stream(&nats).await;
    publish(&nats, later_message()).await;
    publish(&nats, frozen("calls").remove(1)).await;
    let consumer = pull::Config {
        durable_name: Some(shops_consumer()),
        filter_subject: SHOPS_LANE.to_owned(),
        deliver_policy: DeliverPolicy::New,
        ack_policy: AckPolicy::Explicit,
        ..Default::default()
    };
    calls.create_consumer(consumer).await.unwrap();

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
    plain_calls_stream(&nats).await;
    let federator = with_shop(&nats, &east).await;
    publish(&nats, later_message()).await;
    east.fail("shop", Failure::NoEndpoints);
    federator.post("/async-function/shop").await.expect(202);
    await_listed(&federator, false, "waits after attempt").await;

    // This acknowledges the first delivery of the stream's second message.
    let acknowledgement = format!("$JS.ACK.faas-federated-calls.{}.1.2.2.0.0", shops_consumer());
    let client = async_nats::connect(nats.url()).await.unwrap();
    client.request(acknowledgement, "+ACK".into()).await.unwrap();
    federator.await_log(&["passed over is queued again"]).await;
    east.mend("shop");
    await_runs(&east, "shop", 1).await;
}
