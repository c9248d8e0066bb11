//! Finding the federator and logging in, and the one line when that fails.

use std::fs;
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{answering, as_user, command, run, status_with};
use crate::support::{Authority, Backend, Federator, basic, body, password};

fn saved_login(gateway: &str, password: &str) -> String {
    let token = basic("admin", password).replace("Basic ", "");
    format!(
        "auths:\n  - {{gateway: 'http://127.0.0.1:1', auth: basic, token: b3RoZXI6b25l}}\n  \
         - gateway: {gateway}\n    auth: basic\n    token: {token}\n"
    )
}

#[tokio::test]
async fn faas_clis_saved_login_is_found_where_faas_cli_keeps_it() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "").await;
    federator.await_up("east").await;
    let home = TempDir::new().unwrap();
    let directory = home.path().join(".openfaas");
    fs::create_dir(&directory).unwrap();
    let save = |text: &str| fs::write(directory.join("config.yml"), text).unwrap();
    // No scheme, and a trailing slash.
    let status = || command(&format!("{}/", federator.address), "status");

    save(&saved_login(&federator.url(), &password("admin")));
    run(status().env("OPENFAAS_CONFIG", &directory)).await.exits(0);
    run(status().env("OPENFAAS_CONFIG", "").env("HOME", home.path())).await.exits(0);
    let mut in_ci = status();
    in_ci.env("OPENFAAS_CONFIG", "").env("CI", "true").current_dir(home.path());
    run(&mut in_ci).await.exits(0);

    run(&mut status()).await.fails(&["needs a login", "faas-cli login"]);
    save("");
    run(status().env("OPENFAAS_CONFIG", &directory)).await.fails(&["needs a login"]);
    save(&saved_login(&federator.url(), "stale"));
    run(status().env("OPENFAAS_CONFIG", &directory)).await.fails(&["refused", "config.yml"]);
    save("auths: top-secret");
    let broken = run(status().env("OPENFAAS_CONFIG", &directory)).await.fails(&["config.yml"]);
    assert!(!broken.stderr.contains("top-secret"));
}

#[tokio::test]
async fn a_token_outranks_the_login_in_the_url() {
    let server = answering(200, "");
    let seen = Arc::new(Mutex::new(Vec::new()));
    let logins = seen.clone();
    server.intercept(move |request| {
        logins.lock().push(request.header("authorization").unwrap().to_owned());
        let report = status_with("healthy", "").to_string();
        async { Some(http::Response::new(body::full(report))) }
    });
    let url = server.url().replace("://", "://ann:p%40ss@");
    let plain = run(&mut command(&url, "status")).await.exits(0);
    assert!(!plain.stdout.contains("ann:"));
    run(&mut command(&url, "status --token abc")).await.exits(0);
    run(command(&url, "status").env("FAAS_FEDERATED_TOKEN", "def")).await.exits(0);
    assert_eq!(*seen.lock(), [&basic("ann", "p@ss"), "Bearer abc", "Bearer def"]);
}

#[tokio::test]
async fn a_wrong_password_is_named_but_not_shown() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "").await;
    let refused = run(&mut as_user(&federator, "nobody", "status")).await.fails(&["refused"]);
    assert!(!refused.stderr.contains(&password("nobody")));
}

#[tokio::test]
async fn every_command_says_when_there_is_no_federator() {
    let gateway = answering(404, "404 page not found\n");
    let all = ["status", "explain a", "plan /dev/null", "revisions a", "prune --yes"];
    for words in all {
        run(&mut command(&gateway.url(), words)).await.fails(&["not answer as a federator"]);
    }
    gateway.kill();
    for words in all {
        run(&mut command(&gateway.url(), words)).await.fails(&["cannot reach", &gateway.url()]);
    }
    for (case, status, text, cause) in [
        ("a web page", 200, "<html>", "no report"),
        ("a proxy's error", 502, "", "502 Bad Gateway"),
    ] {
        let server = answering(status, text);
        run(&mut command(&server.url(), "status")).await.case(case).fails(&[cause]);
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (server, elsewhere) = (answering(200, ""), answering(200, ""));
    let location = elsewhere.url() + "/system/federation/status";
    server.intercept(move |_| {
        let redirect = http::Response::builder().status(302).header("location", &location);
        async { redirect.body(body::full("")).ok() }
    });
    run(&mut command(&server.url(), "status")).await.fails(&["redirects to", &elsewhere.url()]);
    assert_eq!(elsewhere.connections().opened, 0);
}

#[tokio::test]
async fn tls_ca_trusts_a_private_authority() {
    let east = Backend::gateway("east");
    let authority = Authority::generate();
    let identity = authority.issue();
    let launch = Federator::with(&[&east], "")
        .file("ca.pem", authority.pem())
        .file("tls.crt", identity.certificate)
        .file("tls.key", identity.key)
        .args(&["--tls-cert", "tls.crt", "--tls-key", "tls.key"]);
    let mut federator = launch.spawn();
    let url = federator.await_printed("listening on ").await;
    let url = url.replace("://", &format!("://admin:{}@", password("admin")));
    let status = async |flags: &[&str]| {
        run(launch.command().args(["status", "--gateway", &url]).args(flags)).await
    };
    status(&[]).await.fails(&["--tls-ca"]);
    status(&["--tls-ca", "tls.key"]).await.fails(&["tls.key", "no PEM certificate"]);
    status(&["--tls-ca", "ca.pem"]).await.shows(&["BACKEND", "HEALTH"]);
}

#[tokio::test]
async fn bad_arguments_reach_no_server() {
    let server = answering(200, "");
    for words in [
        "explain",
        "explain ../status",
        "explain a --annotation no-value",
        "revisions a?b",
        "prune --keep many",
        "prune --yes --dry-run",
    ] {
        run(&mut command(&server.url(), words)).await.exits(2);
    }
    for url in ["ftp://127.0.0.1", "http://", &format!("{}/?a", server.url())] {
        run(&mut command(url, "status")).await.fails(&["not a usable URL"]);
    }
    run(&mut command(&server.url(), "plan absent.yaml")).await.fails(&["absent.yaml"]);
    run(&mut command(&server.url(), "plan /dev/zero")).await.fails(&["larger than 4 MiB"]);
    assert_eq!(server.connections().opened, 0);
}
