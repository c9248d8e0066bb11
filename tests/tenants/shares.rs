//! One user's flood or stall delays no other user.

use futures_util::future::join_all;
use serde_json::json;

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
    for (case, spec, what) in [
        ("many gateways", echo().on(&names(200_000).join(",")), "gateway annotation"),
        ("many aliases", echo().federation("alias", &names(20_000).join(",")), "aliases"),
        (
            "long annotation",
            echo().annotation("note", &"x".repeat(300_000)),
            "bytes of annotations",
        ),
        ("many annotations", echo().field("annotations", map(10_001)), "10001 annotations"),
        (
            "many fields",
            names(10_001).iter().fold(echo(), |spec, key| spec.field(key, 0)),
            "unknown fields",
        ),
        ("many labels", echo().field("labels", map(10_001)), "labels"),
        ("many variables", echo().field("envVars", map(10_001)), "environment variables"),
        ("many secrets", echo().field("secrets", names(1_001)), "secrets"),
        ("many constraints", echo().field("constraints", names(101)), "constraints"),
    ] {
        println!("case: {case}");
        federator.login("al").create(spec).await.expect(400).naming(&[what, "limit"]);
    }
    let entry = json!({"namespace": "a", "function": "b", "kind": "copy", "detail": ""});
    let prune =
        federator.post("/system/federation/prune").json(json!({"items": vec![entry; 20_001]}));
    prune.await.expect(400).naming(&["20000"]);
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

#[tokio::test]
async fn one_users_log_streams_leave_room_for_another() {
    let east = Backend::gateway("east");
    east.plant(function("echo"));
    east.log("echo", "first");
    let federator = Federator::start(&[&east], USERS).await;
    let follow = |user| federator.login(user).get("/system/logs?name=echo&follow=true");
    let _streams = join_all((0..128).map(|_| follow("al").open())).await;

    follow("al").await.expect(429).naming(&["log streams", "128"]);
    follow("admin").open().await.head.expect(200);
}

#[tokio::test]
async fn one_namespaces_stuck_repairs_hold_up_no_other() {
    let (east, west) = east_and_west();
    for backend in [&east, &west] {
        backend.add_namespace("stuck", &[]);
    }
    let routing = |backends| {
        format!("routes: [{{backends: [{backends}]}}]\ntimeouts: {{list: 10s, control: 5m}}")
    };
    let federator = Federator::start(&[&east, &west], &routing("east")).await;
    for number in 0..12 {
        federator.deploy(function(&format!("f{number}")).namespace("stuck")).await.expect(202);
    }
    west.intercept(async |request| {
        if request.method == "POST" && request.json()["namespace"] == "stuck" {
            std::future::pending::<()>().await;
        }
        None
    });
    federator.edit(&routing("east, west")).await;
    eventually("the pool to fill", async || west.writes().len() >= 8).await;

    federator.deploy(function("echo")).await.expect(202);
    west.await_listings(16).await;
    west.erase("echo");
    eventually("the repair", async || west.has("echo")).await;
}
