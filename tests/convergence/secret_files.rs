//! `secrets` in the routing file.

use crate::convergence::fixtures::*;

const FROM_FILE: &str = "routes: [{backends: [east, west]}]\nsecrets: [{name: db, file: db}]";

async fn holding(backends: &[&Backend], value: &str) -> Federator {
    Federator::with(backends, FROM_FILE).file("db", value).start().await
}

#[tokio::test]
async fn a_secret_follows_its_file_and_refills_an_emptied_backend() {
    let (east, west) = east_and_west();
    let routing = FROM_FILE.replace("file: db", "file: db, files: {west: db-west}");
    let launch = Federator::with(&[&east, &west], &routing).args(&["--log-level", "debug"]);
    let federator =
        launch.file("db", "\u{FEFF}hunter1\r\n").file("db-west", "a\nb\n").start().await;
    await_db(&east, "hunter1").await;
    await_db(&west, "a\nb\n").await;
    federator.deploy(echo("1").field("secrets", ["db"])).await.expect(202);
    assert_eq!(secret_states(&federator).await, ["current", "own"]);

    federator.reload_after(|routing| routing.write("db", "hunter2")).await;
    await_db(&east, "hunter2").await;
    west.await_listings(8).await;
    west.wipe();
    await_echo(&west, "1").await;
    assert_eq!(db(&west), "a\nb\n");
    east.forget_requests();
    east.erase_secret(DEFAULT_NAMESPACE, "db");
    await_db(&east, "hunter2").await;
    let has_dropped_a_mark = async || east.writes().iter().any(|write| write.method == "DELETE");
    eventually("the refill to replace its mark", has_dropped_a_mark).await;

    await_drift(&federator, &[]).await;
    assert_at_rest(&[&east, &west]).await;
    assert!(!federator.logs().contains("hunter"));
}

#[tokio::test]
async fn it_takes_over_from_the_api_and_is_closed_to_it() {
    let (east, west) = east_and_west();
    let federator = Federator::with(&[&east, &west], BOTH).file("db", "filed").start().await;
    federator.write_secret("POST", "db", "typed").await.expect(202);
    federator.edit(FROM_FILE).await;
    await_db(&west, "filed").await;
    for method in ["POST", "PUT", "DELETE"] {
        federator.write_secret(method, "db", "typed").await.expect(400).naming(&["routing file"]);
    }
}

#[tokio::test]
async fn two_federators_settle_on_the_newer_value() {
    let (east, west) = east_and_west();
    let first = holding(&[&east, &west], "one").await;
    let mut second = holding(&[&east, &west], "one").await;
    await_db(&west, "one").await;

    first.reload_after(|routing| routing.write("db", "two")).await;
    await_db(&west, "two").await;
    second.restart().await;
    let behind = await_drift(&second, &["secret-old db east", "secret-old db west"]).await;
    assert!(behind.contains("newer file"), "{behind}");
    await_drift(&first, &[]).await;
    assert_at_rest(&[&east, &west]).await;

    second.reload_after(|routing| routing.write("db", "two")).await;
    await_drift(&second, &[]).await;
    assert_at_rest(&[&east, &west]).await;
    assert_eq!([db(&east), db(&west)], ["two", "two"]);
}

#[tokio::test]
async fn a_file_that_is_dated_in_the_future_rolls_nothing_back() {
    let (east, west) = east_and_west();
    let _first = holding(&[&east, &west], "one").await;
    await_db(&east, "one").await;
    await_db(&west, "one").await;
    let mut second = holding(&[&east, &west], "one").await;
    second.kill();
    second.routing().write("db", "stale");
    let file = std::fs::File::open(second.routing().directory().join("db")).unwrap();
    file.set_modified(std::time::SystemTime::now() + ms(3_600_000)).unwrap();

    second.restart().await;
    await_drift(&second, &["secret-old db east", "secret-old db west"]).await;
    assert_at_rest(&[&east, &west]).await;
}

#[tokio::test]
async fn a_secret_whose_namespace_no_backend_serves_is_reported() {
    let east = Backend::gateway("east");
    let routing = "secrets: [{name: db, file: db, namespace: nowhere}]";
    let federator = Federator::with(&[&east], routing).file("db", "one").start().await;
    await_drift(&federator, &["secret-missing db -"]).await;
}

#[tokio::test]
async fn a_bad_secret_file_is_named_and_changes_nothing() {
    let (east, west) = east_and_west();
    let federator = holding(&[&east, &west], "one").await;
    await_db(&west, "one").await;
    federator.routing().write("large", "x".repeat((1 << 20) + 1));
    federator.routing().write("blank", "\n");
    for (case, text, words) in [
        ("missing file", FROM_FILE.replace("file: db", "file: gone"), ["gone", "no such file"]),
        ("large file", FROM_FILE.replace("file: db", "file: large"), ["large", "1 MiB"]),
        ("blank file", FROM_FILE.replace("file: db", "file: blank"), ["blank", "empty"]),
        (
            "misspelt backend",
            FROM_FILE.replace("file: db", "file: db, files: {wset: db}"),
            ["wset", "west"],
        ),
        ("invalid name", FROM_FILE.replace("name: db", "name: a/b"), ["a/b", "invalid"]),
    ] {
        println!("case: {case}");
        federator.spoil(federator.routing().render(&text)).await;
        let error = federator.report("status").await["config"]["error"].to_string();
        assert!(words.iter().all(|word| error.contains(word)), "{error}");
    }
    assert_eq!([db(&east), db(&west)], ["one", "one"]);
}
