//! Hashed passwords, and a flood of wrong ones.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::support::*;

const HASHES: &str = "faas_federated_password_hashes_total";

fn hash_of(user: &str) -> String {
    let mut command = binary();
    command.arg("hash-password").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    writeln!(child.stdin.take().unwrap(), "{}", password(user)).unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap().trim().into()
}

/// `al` and `bo` have hashes.
async fn start() -> (Backend, Federator) {
    let east = Backend::gateway("east");
    east.plant(function("echo"));
    let users = ["al", "bo"]
        .map(|name| format!("{name}: {{password_hash: '{}', role: viewer}}", hash_of(name)));
    let routing = format!("auth: {{users: {{{}}}}}", users.join(", "));
    let federator = Federator::start(&[&east], &routing).await;
    (east, federator)
}

/// 64 clients send 16 different wrong passwords each, for known and unknown users.
async fn flood(federator: &Federator, round: usize) {
    let client = async |client: usize| {
        let mut connection = federator.connect().await.unwrap();
        for attempt in 0..16 {
            let guess = format!("{round}-{client}-{attempt}-{}", "x".repeat(900));
            // Each guess at `bo` costs a hash, since he has not logged in yet.
            let user = match (client, attempt) {
                (0..8, 0 | 8) => "bo",
                (0..32, _) => "al",
                _ => &guess,
            };
            let call = federator.authorized(&basic(user, &guess)).get("/system/info");
            // The guesses race: one that finds too many others waiting gets a 429.
            connection.send(call).await.unwrap().expect_one_of(&[401, 429]);
        }
    };
    join_all((0..64).map(client)).await;
}

async fn median_call(federator: &Federator) -> Duration {
    let (mut connection, mut times) = (federator.connect().await.unwrap(), Vec::new());
    for _ in 0..200 {
        let started = Instant::now();
        connection.send(federator.call("echo")).await.unwrap().expect(200);
        times.push(started.elapsed());
        tokio::time::sleep(ms(3)).await;
    }
    times.sort();
    times[times.len() / 2]
}

#[cfg(target_os = "linux")]
fn resident_mib(federator: &Federator) -> u64 {
    let path = format!("/proc/{}/status", federator.process.pid().as_raw_nonzero());
    let status = std::fs::read_to_string(path).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
}

#[tokio::test]
async fn a_known_login_costs_no_hash() {
    let (_east, federator) = start().await;
    for _ in 0..20 {
        federator.login("al").get("/system/info").await.expect(200);
    }
    federator.authorized(&basic("al", &password("bo"))).get("/system/info").await.expect(401);
    assert_eq!(federator.count(HASHES, &[]).await, 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_flood_of_wrong_passwords_neither_slows_calls_nor_grows_memory() {
    let (_east, federator) = start().await;
    federator.login("al").get("/system/info").await.expect(200);
    let quiet = median_call(&federator).await;
    flood(&federator, 0).await;
    let warm = resident_mib(&federator);

    let during = async {
        let median = median_call(&federator).await;
        federator.login("al").get("/system/info").await.expect(200);
        median
    };
    let ((), flooded) = tokio::join!(flood(&federator, 1), during);
    let after = resident_mib(&federator);
    println!("median call {quiet:?}, then {flooded:?}; memory {warm} MiB, then {after} MiB");
    // Wide enough for a busy machine. A call that waited behind the hashes would take far longer.
    assert!(flooded < quiet * 5 + ms(15), "{quiet:?} became {flooded:?}");
    // The allocator may or may not be holding on to the 19 MiB of a hash or two.
    assert!(after < warm + 48, "{warm} MiB became {after} MiB");
    federator.login("bo").get("/system/info").await.expect(200);
}

#[tokio::test]
async fn thousands_of_wrong_logins_at_once_refuse_only_themselves() {
    let (_east, federator) = start().await;
    federator.login("al").get("/system/info").await.expect(200);
    let mut guesses = tokio::task::JoinSet::new();
    for client in 0..50 {
        let connection = federator.over_http2().connect().await.unwrap();
        for attempt in 0..100 {
            let login = basic("bo", &format!("{client}-{attempt}"));
            let call = federator.over_http2().authorized(&login).get("/system/info");
            let mut connection = connection.share();
            guesses.spawn(async move { connection.send(call).await.unwrap().status });
        }
    }
    while guesses.join_next().await.unwrap().unwrap() != 429 {}
    for _ in 0..20 {
        federator.login("al").get("/system/info").await.expect(200);
    }
}
