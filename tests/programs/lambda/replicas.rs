//! Several replicas on one table.

use futures_util::future::join_all;

use super::aws::{Aws, on_ecr};
use crate::support::{eventually, eventually_eq};

#[tokio::test]
#[ignore = "needs moto"]
async fn replicas_agree_on_every_write_and_only_one_creates_a_name() {
    let aws = Aws::start().await;
    let (first, second) = tokio::join!(aws.provider(), aws.provider());
    let rivals = [&first, &second, &first, &second];
    let creates = rivals.map(|replica| replica.write_secret("POST", "key", "one").into_future());
    let mut statuses: Vec<u16> = join_all(creates).await.iter().map(|reply| reply.status).collect();
    statuses.sort();
    assert_eq!(statuses, [202, 409, 409, 409]);

    first.deploy_live("shop", on_ecr("shop", "1").field("secrets", ["key"])).await;
    second.await_live("shop").await;
    let secret = async || second.call("shop").await.expect(200).json()["secrets"]["key"].clone();
    assert_eq!(secret().await, "b25l");
    first.write_secret("PUT", "key", "two").await.expect(202);
    eventually_eq("the new value on the other replica", "dHdv", secret).await;

    // The second replica misses more writes than the table's head remembers.
    let mut second = second;
    second.process.signal(rustix::process::Signal::STOP);
    for number in 0..20 {
        first.write_secret("POST", &format!("key-{number}"), "x").await.expect(202);
    }
    second.process.signal(rustix::process::Signal::CONT);
    assert_eq!(second.names_at("/system/secrets").await.len(), 21);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn another_replica_finishes_the_deploy_of_one_that_died() {
    let aws = Aws::start().await;
    let mut first = aws.provider().await;
    aws.lambda().is_stalled = true;
    first.create(on_ecr("shop", "1")).await.expect(202);
    eventually("the creation to begin", async || aws.lambda().functions.len() == 1).await;
    first.call("shop").await.expect(503);
    assert_eq!(first.describe("shop").await.json()["availableReplicas"], 0);
    first.process.kill();

    aws.lambda().is_stalled = false;
    let second = aws.provider().await;
    second.await_live("shop").await;
    second.call("shop").await.expect(200);
}
