//! However a password or a key is saved, it is the same password or key.

use crate::routing_file::savings;
use crate::support::{Backend, Federator, KEY, eventually, function, password};

#[tokio::test]
async fn a_users_and_a_backends_password() {
    let east = Backend::gateway("east");
    let [admins, easts] = ["admin", "east"].map(|name| savings(&(password(name) + "\n")));
    for ((name, admins), (_, easts)) in admins.into_iter().zip(easts) {
        let launch = Federator::with(&[&east], "");
        let federator = launch.file("admin-password", admins).file("east-password", easts).start();
        assert_eq!(federator.await.deploy(function("echo")).await.status, 202, "{name}");
    }
}

#[tokio::test]
async fn a_key_opens_what_the_clean_one_sealed() {
    const ROUTING: &str = "routes: [{revisions: true}]";
    let east = Backend::gateway("east");
    Federator::start(&[&east], ROUTING)
        .await
        .deploy(function("pay").tag("1.0.0"))
        .await
        .expect(202);

    let mut files = savings(&format!("{KEY}\n"));
    files.push(("comments", format!("# made in May\n\n  {KEY}\n# end\n").into()));
    for (name, content) in files {
        let federator = Federator::with(&[&east], ROUTING).file("federation-key", content).start();
        assert_eq!(federator.await.call("pay").await.status, 200, "{name}");
    }
    let other = Federator::with(&[&east], ROUTING).file("federation-key", format!("{KEY}x"));
    other.start().await.call("pay").await.expect(503);
}

#[tokio::test]
async fn a_spoiled_password_file_leaves_the_last_one_in_force() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "").await;
    federator.routing().write("admin-password", "first-half\nsecond-half\n");
    let line = federator.await_log(&["admin-password", "more than one line"]).await;
    assert!(!line.contains("-half"), "{line}");
    federator.get("/system/functions").await.expect(200);

    federator.routing().write("admin-password", "another\n");
    eventually("the old one to lapse", async || federator.get("/system/info").await.status == 401)
        .await;
}
