//! The federator's own logins reach no function. Any other login reaches a public one.

use argon2::{Argon2, PasswordHasher};
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use crate::support::*;

const ISSUER: &str = "http://127.0.0.1:1";
const HASHES: &str = "faas_federated_password_hashes_total";

async fn public_echo() -> (Backend, Federator) {
    let hash = Argon2::default().hash_password(b"hashed-secret").unwrap();
    let routing = format!(
        "auth:
  users:
    admin: {{password_file: admin-password, role: admin}}
    cron: {{password_hash: '{hash}', role: viewer}}
  oidc: {{issuer: '{ISSUER}', audience: faas}}"
    );
    let east = Backend::gateway("east");
    let federator = Federator::with(&[&east], &routing).args(&["--workers", "1"]).start().await;
    federator.deploy(function("echo")).await.expect(202);
    (east, federator)
}

/// Nobody could check its signature, and it has expired.
fn token(issuer: &str, audience: Value) -> String {
    let claims = json!({"iss": issuer, "aud": audience, "exp": 1});
    let key = EncodingKey::from_secret(&[7; 32]).unwrap();
    format!("Bearer {}", jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap())
}

#[tokio::test]
async fn only_a_login_of_the_federators_own_is_removed() {
    let (east, federator) = public_echo().await;
    for (case, login, passes) in [
        ("a user's password", basic("admin", &password("admin")), false),
        ("in lowercase", basic("admin", &password("admin")).replace("Basic", "basic"), false),
        ("a hashed password", basic("cron", "hashed-secret"), false),
        ("a token for us", token(ISSUER, json!("faas")), false),
        ("a token for us and others", token(ISSUER, json!(["shop", "faas"])), false),
        ("the function's own admin", basic("admin", "of-the-app"), true),
        ("the function's own cron", basic("cron", "of-the-app"), true),
        ("another user", basic("ann", &password("admin")), true),
        ("a token for another audience", token(ISSUER, json!("shop")), true),
        ("a token of another issuer", token("https://other.example.com", json!("faas")), true),
        ("an opaque token", "Bearer abc".to_owned(), true),
        ("another scheme", "AWS4-HMAC-SHA256 Credential=a".to_owned(), true),
    ] {
        for (path, status) in [("/function/echo", 200), ("/async-function/echo", 202)] {
            federator.post(path).header("authorization", &login).await.expect(status);
            let seen = east.last_invocation();
            assert_eq!(seen.header("authorization"), passes.then_some(&*login), "{case}");
            assert_eq!(seen.header("x-federation-user"), None, "{case}");
        }
    }
}

#[tokio::test]
async fn a_functions_own_login_under_a_hashed_users_name_costs_one_hash() {
    let (_east, federator) = public_echo().await;
    for _ in 0..20 {
        federator.call("echo").header("authorization", &basic("cron", "other")).await.expect(200);
    }
    assert_eq!(federator.count(HASHES, &[]).await, 1);
}

#[tokio::test]
async fn of_two_logins_the_functions_own_stays() {
    let (east, federator) = public_echo().await;
    let ours = basic("admin", &password("admin"));
    let mut raw = federator.raw().await;
    let logins = format!("Authorization: Bearer abc\r\nAuthorization: {ours}\r\n");
    raw.send(format!("GET /function/echo HTTP/1.1\r\nHost: a\r\n{logins}\r\n")).await;
    assert!(raw.head().await.contains(" 200 "));
    let seen = east.last_invocation();
    assert_eq!(Vec::from_iter(seen.headers.get_all("authorization")), ["Bearer abc"]);
}
