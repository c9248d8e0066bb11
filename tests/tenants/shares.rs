//! One user's flood or stall delays no other user.

use futures_util::future::join_all;

use crate::support::*;

const USERS: &str = "
    auth:
      users:
        admin: {password_file: admin-password, role: admin}
        al: {password_file: al-password, role: deployer}";

#[tokio::test]
async fn a_list_past_its_limit_is_refused_with_the_limit() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], USERS).await;
    let names = |count: usize| Vec::from_iter((0..count).map(|number| format!("n{number}")));
    let map =
        |count| serde_json::Map::from_iter(names(count).into_iter().map(|key| (key, "".into())));
    let echo = || function("echo");
    for (spec, what) in [
        (echo().on(&names(200_000).join(",")), "gateway annotation"),
        (echo().federation("alias", &names(20_000).join(",")), "aliases"),
        (echo().annotation("note", &"x".repeat(300_000)), "bytes of annotations"),
        (echo().field("labels", map(10_001)), "labels"),
        (echo().field("envVars", map(10_001)), "environment variables"),
        (echo().field("secrets", names(1_001)), "secrets"),
        (echo().field("constraints", names(101)), "constraints"),
    ] {
        federator.login("al").create(spec).await.expect(400).naming(&[what, "limit"]);
    }
    assert!(east.writes().is_empty());
}

#[tokio::test]
async fn one_users_stalled_bodies_hold_up_no_other() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], USERS).await;
    let stall = async |_| {
        let mut raw = federator.raw().await;
        let login = basic("al", &password("al"));
        let head = format!(
            "POST /system/functions HTTP/1.1\r\nhost: a\r\nauthorization: {login}\r\n\
             content-length: 3000000\r\n\r\n"
        );
        assert!(raw.send(head + &" ".repeat(100_000)).await);
        raw
    };
    let _stalled = join_all((0..80).map(stall)).await;
    federator.login("al").get("/system/info").await.expect(200);

    let large = function("echo").env("NOTE", &"x".repeat(200_000));
    federator.deploy(large).await.expect(202);
}

#[tokio::test]
async fn one_users_waiting_writes_hold_up_no_other() {
    let (east, west) = east_and_west();
    let federator = Federator::start(&[&east, &west], USERS).await;
    let _held = east.hold_writes();
    let deploy = |number| function(&format!("f{number}")).on("east");
    let _waiting =
        Vec::from_iter((0..200).map(|n| federator.login("al").create(deploy(n)).spawn()));
    eventually("the pool to fill", async || east.writes().len() >= 128).await;
    federator.deploy(function("echo").on("west")).await.expect(202);
}
