use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::rsa::{KeyPair as RsaPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_SHA256};
use axum::response::IntoResponse;
use data_encoding::BASE64URL_NOPAD;
use futures_util::future::join_all;
use http::{StatusCode, Uri};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{auth, log_in};
use crate::auth::LoginError::{self, IssuerUnreachable, Refused};
use crate::auth::Logins;
use crate::auth::issuer::{FRESH, PAUSE, USABLE};
use crate::config::Auth;

const DISCOVERY: &str = "/.well-known/openid-configuration";

/// An issuer on loopback, and a federator's logins that trust it.
struct World {
    url: String,
    served: Arc<Mutex<Served>>,
    logins: Logins,
    auth: Auth,
}

#[derive(Default)]
struct Served {
    pages: HashMap<&'static str, Value>,
    fetches: usize,
}

impl World {
    async fn start(more_oidc_keys: &str, keys: &[&Key]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let served = Arc::<Mutex<Served>>::default();
        let shared = served.clone();
        let router = axum::Router::new().fallback(async move |uri: Uri| {
            let mut served = shared.lock();
            served.fetches += usize::from(uri.path() == DISCOVERY);
            match served.pages.get(uri.path()) {
                Some(Value::String(location)) => {
                    axum::response::Redirect::to(location).into_response()
                }
                Some(page) => page.to_string().into_response(),
                None => StatusCode::SERVICE_UNAVAILABLE.into_response(),
            }
        });
        tokio::spawn(axum::serve(listener, router).into_future());
        let auth = auth(&format!(
            "{{users: {{al: {{role: admin}}, bo: {{role: viewer}}}}, \
             oidc: {{issuer: '{url}', audience: faas, {more_oidc_keys}}}}}"
        ));
        let world = Self { url, served, logins: Logins::new(), auth };
        world.serve(DISCOVERY, world.discovery());
        world.publish(keys);
        world
    }

    fn discovery(&self) -> Value {
        json!({"issuer": self.url, "jwks_uri": format!("{}/keys", self.url)})
    }

    fn serve(&self, path: &'static str, page: Value) {
        self.served.lock().pages.insert(path, page);
    }

    fn publish(&self, keys: &[&Key]) {
        let keys = keys.iter().map(|key| key.public()).chain([json!({"kty": "future"}), json!(1)]);
        self.serve("/keys", json!({"keys": keys.collect::<Vec<_>>()}));
    }

    /// Valid claims for `al`, with these changed, or removed where they are null.
    fn claims(&self, changes: Value) -> Value {
        let expiry = get_current_timestamp() + 600;
        let mut claims = json!({"iss": self.url, "aud": "faas", "exp": expiry, "sub": "al"});
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        claims
    }

    async fn present(&self, token: &str) -> Result<String, LoginError> {
        log_in(&self.logins, &self.auth, &format!("Bearer {token}")).await
    }

    async fn signed(&self, key: &Key, changes: Value) -> Result<String, LoginError> {
        self.present(&key.sign(&self.claims(changes))).await
    }
}

struct Key(&'static str, EncodingKey);

impl Key {
    fn new(id: &'static str) -> Self {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        Self(id, EncodingKey::from_ec_der(&pair.serialize_der()))
    }

    fn public(&self) -> Value {
        let mut key = Jwk::from_encoding_key(&self.1, Algorithm::ES256).unwrap();
        key.common.key_id = Some(self.0.into());
        json!(key)
    }

    fn sign(&self, claims: &Value) -> String {
        let mut header = Header::new(Algorithm::ES256);
        header.kid = Some(self.0.into());
        jsonwebtoken::encode(&header, claims, &self.1).unwrap()
    }
}

fn unsigned(header: Value, claims: &Value) -> String {
    format!(
        "{}.{}",
        BASE64URL_NOPAD.encode(header.to_string().as_bytes()),
        BASE64URL_NOPAD.encode(claims.to_string().as_bytes())
    )
}

async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

#[tokio::test]
async fn checks_signature_issuer_audience_and_times() {
    let key = Key::new("a");
    let world = World::start("", &[&key]).await;
    let outcomes = join_all((0..20).map(|_| world.signed(&key, json!({"aud": ["x", "faas"]}))));
    assert!(outcomes.await.iter().all(|name| name.as_deref() == Ok("al")));

    let now = get_current_timestamp();
    for (case, changes) in [
        ("another issuer", json!({"iss": "https://other.example"})),
        ("no issuer", json!({"iss": null})),
        ("another audience", json!({"aud": "other"})),
        ("no audience", json!({"aud": null})),
        ("expired", json!({"exp": now - 120})),
        ("no expiry", json!({"exp": null})),
        ("not yet valid", json!({"nbf": now + 300})),
        ("an unknown user", json!({"sub": "stranger"})),
        ("no user", json!({"sub": null})),
    ] {
        assert_eq!(world.signed(&key, changes).await, Err(Refused), "{case}");
    }
    assert_eq!(world.signed(&Key::new("a"), json!({})).await, Err(Refused));
    assert_eq!(world.served.lock().fetches, 1);
}

#[tokio::test]
async fn refuses_unsigned_and_symmetric_tokens() {
    let world = World::start("", &[]).await;
    world.serve(
        "/keys",
        json!({"keys": [{"kty": "oct", "k": BASE64URL_NOPAD.encode("shared".as_bytes())}]}),
    );
    let claims = world.claims(json!({}));
    let secret = EncodingKey::from_secret(b"shared").unwrap();
    let symmetric = jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &secret).unwrap();
    let without_signature = unsigned(json!({"alg": "none"}), &claims) + ".";
    for (case, token) in [
        ("empty", ""),
        ("not a JWT", "opaque"),
        ("unsigned", &without_signature),
        ("symmetric", &symmetric),
    ] {
        assert_eq!(world.present(token).await, Err(Refused), "{case}");
    }
    assert_eq!(world.served.lock().fetches, 0);
}

#[tokio::test]
async fn an_rsa_key_serves_only_its_own_algorithm_and_use() {
    let pair = RsaPair::generate(KeySize::Rsa2048).unwrap();
    let PublicKeyComponents::<Vec<u8>> { n, e } = pair.public_key().into();
    for (case, field, value, is_valid) in [
        ("a key with an ID", "kid", "unnamed by the token", true),
        ("a key for the token's algorithm", "alg", "RS256", true),
        ("a key for another algorithm", "alg", "PS256", false),
        ("a key for encryption", "use", "enc", false),
    ] {
        let world = World::start("", &[]).await;
        let key = json!({
            "kty": "RSA",
            "n": BASE64URL_NOPAD.encode(&n),
            "e": BASE64URL_NOPAD.encode(&e),
            field: value,
        });
        world.serve("/keys", json!({"keys": [key]}));
        let message = unsigned(json!({"alg": "RS256"}), &world.claims(json!({})));
        let mut signature = vec![0; pair.public_modulus_len()];
        let random = aws_lc_rs::rand::SystemRandom::new();
        pair.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).unwrap();
        let outcome = world
            .present(&format!("{message}.{}", BASE64URL_NOPAD.encode(signature.as_ref())))
            .await;
        assert_eq!(outcome.is_ok(), is_valid, "{case}");
    }
}

#[tokio::test]
async fn maps_claims_in_the_order_of_the_file() {
    let key = Key::new("a");
    let world = World::start("claim: groups, users: {ops: al, staff: bo}", &[&key]).await;
    assert_eq!(world.signed(&key, json!({"groups": ["staff", "ops"]})).await.unwrap(), "al");
    assert_eq!(world.signed(&key, json!({"groups": "staff"})).await.unwrap(), "bo");
    assert_eq!(world.signed(&key, json!({"groups": ["al"]})).await, Err(Refused));

    let world = World::start("claim: email, users: {a@x: al, b@x: bo}", &[&key]).await;
    let email = |verified| world.signed(&key, json!({"email": "a@x", "email_verified": verified}));
    assert_eq!((email(true).await, email(false).await), (Ok("al".into()), Err(Refused)));
}

#[tokio::test]
async fn follows_rotation_at_a_limited_rate() {
    let (old, new, newer) = (Key::new("old"), Key::new("new"), Key::new("newer"));
    let world = World::start("", &[&old]).await;
    assert!(world.signed(&old, json!({})).await.is_ok());
    world.publish(&[&new]);
    assert!(world.signed(&new, json!({})).await.is_ok());

    world.publish(&[&new, &newer]);
    for key in [&old, &newer, &old] {
        assert_eq!(world.signed(key, json!({})).await, Err(Refused));
    }
    assert_eq!(world.served.lock().fetches, 2);
    skip(PAUSE).await;
    assert!(world.signed(&newer, json!({})).await.is_ok());

    world.publish(&[&newer]);
    skip(FRESH).await;
    assert_eq!(world.signed(&new, json!({})).await, Err(Refused));
}

#[tokio::test]
async fn known_keys_outlast_an_outage_for_a_while() {
    let key = Key::new("a");
    let world = World::start("", &[&key]).await;
    assert!(world.signed(&key, json!({})).await.is_ok());
    world.served.lock().pages.remove(DISCOVERY);
    skip(FRESH).await;
    assert!(world.signed(&key, json!({})).await.is_ok());
    assert_eq!(world.signed(&Key::new("b"), json!({})).await, Err(IssuerUnreachable));
    skip(USABLE).await;
    assert_eq!(world.signed(&key, json!({})).await, Err(IssuerUnreachable));

    world.serve(DISCOVERY, world.discovery());
    skip(PAUSE).await;
    assert!(world.signed(&key, json!({})).await.is_ok());
}

#[tokio::test]
async fn distrusts_a_discovery_that_is_foreign_huge_or_redirected() {
    let key = Key::new("a");
    type Change = fn(&mut Value);
    let cases: [(&str, Change); 3] = [
        ("foreign", |page| page["issuer"] = json!("https://other.example")),
        ("huge", |page| page["padding"] = json!("a".repeat(1 << 20))),
        ("redirected", |page| *page = json!("/moved")),
    ];
    for (case, change) in cases {
        let world = World::start("", &[&key]).await;
        let mut page = world.discovery();
        world.serve("/moved", page.clone());
        change(&mut page);
        world.serve(DISCOVERY, page);
        assert_eq!(world.signed(&key, json!({})).await, Err(IssuerUnreachable), "{case}");
    }
}
