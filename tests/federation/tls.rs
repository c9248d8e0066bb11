//! TLS towards clients and towards backends.

use http::Version;

use crate::federation::fixtures::*;
use crate::support::*;

#[tokio::test]
async fn clients_get_http_1_or_2_over_tls() {
    let (east, west) = planted(&[function("echo")]);
    let federator = Federator::with(&[&east, &west], "").tls().start().await;
    assert!(federator.url().starts_with("https://"));
    let clients =
        [(federator.clone(), Version::HTTP_11), (federator.over_http2(), Version::HTTP_2)];
    for (client, version) in clients {
        assert_eq!(client.function_names().await, ["echo"]);
        assert_eq!(client.call("echo").await.expect(200).version, version);
        assert_eq!(east.last_invocation().header("x-forwarded-proto"), Some("https"));
    }

    let plain = Endpoint::at(federator.address);
    assert!(!plain.call("echo").try_send().await.is_ok_and(|reply| reply.status == 200));
    assert!(plain.trusting(&Authority::generate()).connect().await.is_err());
    federator.call("echo").await.expect(200);
}

#[tokio::test]
async fn a_client_that_never_finishes_its_handshake_is_dropped() {
    let east = Backend::gateway("east");
    let launch = Federator::with(&[&east], "").tls().args(&["--header-timeout", "1s"]);
    let federator = launch.start().await;
    let mut silent = Endpoint::at(federator.address).raw().await;
    federator.get("/healthz").await.expect(200);
    assert_eq!(silent.rest().await, "");
}

#[tokio::test]
async fn an_unusable_certificate_exits_1() {
    let east = Backend::gateway("east");
    let launch = Federator::with(&[&east], "").tls().file("tls.key", "not a key");
    let mut process = launch.spawn();
    assert_eq!(process.exit_code().await, Some(1));
    assert!(process.stderr().contains("tls.key"), "{}", process.stderr());
}

#[tokio::test]
async fn a_key_in_place_of_its_path_is_not_shown() {
    let east = Backend::gateway("east");
    let identity = Authority::generate().issue();
    let launch = Federator::with(&[&east], "").file("tls.crt", &identity.certificate);
    let launch =
        launch.args(&["--tls-cert", "tls.crt"]).env("FAAS_FEDERATED_TLS_KEY", &identity.key);
    let mut process = launch.spawn();
    assert_eq!(process.exit_code().await, Some(1));
    let errors = process.stderr();
    assert!(errors.contains("take a file's path") && !errors.contains("PRIVATE KEY"), "{errors}");
}

#[tokio::test]
async fn a_replaced_certificate_is_served_once_its_key_matches() {
    let east = Backend::gateway("east");
    let federator = Federator::with(&[&east], "").tls().start().await;
    let authority = Authority::generate();
    let renewed = authority.issue();
    let client = federator.trusting(&authority);

    federator.routing().write("tls.crt", renewed.certificate);
    federator.await_log(&["the old certificate stays in use", "cannot be used together"]).await;
    assert!(federator.connect().await.is_ok());
    assert!(client.connect().await.is_err());

    federator.routing().write("tls.key", renewed.key);
    eventually("the new certificate", async || client.connect().await.is_ok()).await;
    client.get("/healthz").await.expect(200);
    assert!(federator.connect().await.is_err());
}

#[tokio::test]
async fn backends_are_reached_over_tls_and_mutual_tls() {
    let secure = Backend::with("secure", Kind::Gateway).tls().start();
    let mutual = Backend::with("mutual", Kind::Gateway).mutual_tls().prefix("/faas").start();
    let federator = Federator::start(&[&secure, &mutual], "").await;
    federator.deploy(function("echo").on("*")).await.expect(202);
    let upload = body::patterned(300_000);
    for backend in [&secure, &mutual] {
        federator.call("echo").pinned(backend.name()).body(upload.clone()).await.expect(200);
        assert!(backend.last_invocation().body == upload);
    }
}

#[tokio::test]
async fn a_backend_with_the_wrong_certificate_is_sent_nothing() {
    let secure = Backend::with("secure", Kind::Gateway).tls().start();
    let west = Backend::gateway("west");
    secure.plant(function("echo"));
    west.plant(function("echo"));
    let federator = Federator::start(&[&secure, &west], "").await;
    assert_eq!(federator.call("echo").await.expect(200).backend(), "secure");

    let other = Authority::generate().pem();
    federator.reload_after(|routing| routing.write("secure-ca.pem", other)).await;
    federator.await_down("secure").await;
    secure.forget_requests();
    assert_eq!(federator.call("echo").await.expect(200).backend(), "west");
    federator.create(function("new").on("secure")).await.expect(502);
    assert_eq!((secure.reads("/"), secure.invocations().len(), secure.writes().len()), (0, 0, 0));
    let status = federator.report("status").await;
    let reason = status["backends"][0]["reason"].as_str().unwrap();
    assert!(reason.contains("certificate"), "{reason}");
}
