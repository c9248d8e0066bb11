//! Bearer tokens, from an issuer that the test starts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use data_encoding::BASE64URL_NOPAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};

use crate::support::*;
use crate::tenants::fixtures::cluster;

struct Key(&'static str, EncodingKey);

impl Key {
    fn new(id: &'static str) -> Self {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        Self(id, EncodingKey::from_ec_der(&pair.serialize_der()))
    }

    fn sign(&self, algorithm: Algorithm, claims: &Value) -> String {
        let mut header = Header::new(algorithm);
        header.kid = Some(self.0.into());
        jsonwebtoken::encode(&header, claims, &self.1).unwrap()
    }
}

struct Setting {
    /// A stand-in backend lends its server.
    issuer: Backend,
    fetches: Arc<AtomicUsize>,
    east: Backend,
    federator: Federator,
}

impl Setting {
    async fn start(key: &Key) -> Self {
        let (issuer, east) = (Backend::gateway("issuer"), cluster("east", &["team-a"]));
        let routing = format!(
            "auth:
  users:
    platform: {{role: admin}}
    shop: {{role: deployer, namespaces: team-a}}
  oidc: {{issuer: '{}', audience: faas, claim: groups, users: {{sre: platform, devs: shop}}}}",
            issuer.url()
        );
        let federator = Federator::start(&[&east], &routing).await;
        let setting = Self { issuer, fetches: Arc::default(), east, federator };
        setting.publish(key);
        setting
    }

    fn publish(&self, key: &Key) {
        let mut public = Jwk::from_encoding_key(&key.1, Algorithm::ES256).unwrap();
        public.common.key_id = Some(key.0.into());
        let (url, fetches) = (self.issuer.url(), self.fetches.clone());
        self.issuer.intercept(move |request| {
            let page = match request.path.as_str() {
                "/.well-known/openid-configuration" => {
                    fetches.fetch_add(1, SeqCst);
                    Some(json!({"issuer": url, "jwks_uri": format!("{url}/keys")}))
                }
                "/keys" => Some(json!({"keys": [public]})),
                _ => None,
            };
            std::future::ready(page.map(|page| respond(200, &[], page.to_string())))
        });
    }

    /// Valid claims of a developer, but for one.
    fn claims(&self, name: &str, value: Value) -> Value {
        let (issuer, expiry) = (self.issuer.url(), get_current_timestamp() + 600);
        let mut claims = json!({"iss": issuer, "aud": "faas", "exp": expiry, "groups": ["devs"]});
        claims[name] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        claims
    }

    fn bearing(&self, token: &str) -> Endpoint {
        self.federator.authorized(&format!("Bearer {token}"))
    }

    fn member(&self, key: &Key, group: &str) -> Endpoint {
        self.bearing(&key.sign(Algorithm::ES256, &self.claims("groups", json!(["other", group]))))
    }
}

#[tokio::test]
async fn an_audit_line_has_the_tokens_subject_and_the_clients_address() {
    let key = Key::new("one");
    let setting = Setting::start(&key).await;
    let token = key.sign(Algorithm::ES256, &setting.claims("sub", json!("dev-7\nforged")));
    setting.bearing(&token).deploy(function("echo")).await.expect(202);
    let words = ["user=\"shop\"", "subject=\"dev-7\\nforged\"", "client=\"127.0.0.1\"", "202"];
    setting.federator.await_log(&words).await;
}

#[tokio::test]
async fn claims_map_to_a_user_with_a_role_and_a_grant() {
    let key = Key::new("one");
    let setting = Setting::start(&key).await;
    let developer = setting.member(&key, "devs");
    developer.deploy(function("echo")).await.expect(202);
    assert_eq!(setting.east.function_names(), ["echo.team-a"]);
    setting.federator.await_log(&["audit", "shop", "echo"]).await;
    developer.get("/system/functions?namespace=openfaas-fn").await.expect(403);
    developer.get("/system/federation/prune").await.expect(403);
    setting.member(&key, "sre").get("/system/federation/prune").await.expect(200);
    setting.member(&key, "platform").get("/system/info").await.expect(401);
    setting.federator.authorized(&basic("platform", "")).get("/system/info").await.expect(401);
    assert_eq!(setting.fetches.load(SeqCst), 1, "the keys are cached");
}

#[tokio::test]
async fn issuer_audience_expiry_algorithm_and_signature_are_checked() {
    let (key, now) = (Key::new("one"), get_current_timestamp());
    let setting = Setting::start(&key).await;
    let changes = [
        ("iss", json!("https://other.example")),
        ("aud", json!("other")),
        ("aud", json!(null)),
        ("exp", json!(now - 120)),
        ("exp", json!(null)),
        ("nbf", json!(now + 600)),
    ];
    let signed = |(name, value)| key.sign(Algorithm::ES256, &setting.claims(name, value));
    let good = setting.claims("sub", json!("al"));
    let forged = [
        Key::new("one").sign(Algorithm::ES256, &good),
        Key("one", EncodingKey::from_secret(b"one").unwrap()).sign(Algorithm::HS256, &good),
        format!(
            "{}.{}.",
            BASE64URL_NOPAD.encode(r#"{"alg":"none"}"#.as_bytes()),
            BASE64URL_NOPAD.encode(good.to_string().as_bytes())
        ),
        "nonsense".to_owned(),
    ];
    for token in changes.map(signed).into_iter().chain(forged) {
        setting.bearing(&token).get("/system/info").await.expect(401);
    }
    setting.bearing(&key.sign(Algorithm::ES256, &good)).get("/system/info").await.expect(200);
}

#[tokio::test]
async fn keys_rotate_and_outlive_an_outage_of_the_issuer() {
    let (old, new) = (Key::new("old"), Key::new("new"));
    let setting = Setting::start(&old).await;
    let status = async |key| setting.member(key, "devs").get("/system/info").await.status;
    assert_eq!(status(&old).await, 200);
    setting.publish(&new);
    assert_eq!((status(&new).await, status(&old).await), (200, 401));
    setting.issuer.kill();
    assert_eq!(status(&new).await, 200);
}

#[tokio::test]
async fn an_issuer_that_was_never_reached_is_a_503() {
    let key = Key::new("one");
    let setting = Setting::start(&key).await;
    setting.issuer.kill();
    setting.member(&key, "devs").get("/system/info").await.expect(503).naming(&["issuer"]);
}

#[tokio::test]
async fn without_a_mapping_a_token_reaches_only_users_who_have_no_password() {
    let key = Key::new("one");
    let setting = Setting::start(&key).await;
    let routing = format!(
        "auth:
  users:
    admin: {{password_file: admin-password, role: admin}}
    ann: {{role: viewer}}
  oidc: {{issuer: '{}', audience: faas}}",
        setting.issuer.url()
    );
    setting.federator.edit(&routing).await;
    for (subject, status) in [("ann", 200), ("admin", 401)] {
        let token = key.sign(Algorithm::ES256, &setting.claims("sub", json!(subject)));
        let holder = setting.federator.authorized(&format!("Bearer {token}"));
        holder.get("/system/functions").await.expect(status);
    }
}
