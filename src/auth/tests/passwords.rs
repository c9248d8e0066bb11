use std::sync::Arc;

use data_encoding::BASE64;
use futures_util::future::join_all;
use http::HeaderMap;
use tokio::time::Instant;

use super::{auth, log_in};
use crate::auth::hashes::MAX_WAITING_PER_USER;
use crate::auth::{LoginError, Logins, REFUSAL_TIME, hash_password};
use crate::config::{Auth, Password, Secret, User};

fn basic(login: &str) -> String {
    format!("Basic {}", BASE64.encode(login.as_bytes()))
}

fn hashed(users: &[(&str, &str)]) -> Auth {
    let users = users.iter().map(|(name, password)| {
        format!("{name}: {{role: admin, password_hash: '{}'}}", hash_password(password).unwrap())
    });
    auth(&format!("{{users: {{{}}}}}", users.collect::<Vec<_>>().join(", ")))
}

#[tokio::test]
async fn without_auth_everyone_is_anonymous() {
    let user = Logins::new().authenticate(&Auth::None, &HeaderMap::new()).await.unwrap();
    assert_eq!(*user, User::anonymous());
}

#[tokio::test]
async fn only_the_right_name_and_password_log_in() {
    let users = [("al", Some("pä:ss")), ("ci", None)].map(|(name, password)| {
        let password = password.map(|text| Password::Plain(Secret::new(text)));
        (name.into(), Arc::new(User { name: name.into(), password, ..User::anonymous() }))
    });
    let (logins, auth) = (Logins::new(), Auth::Users { users: users.into(), oidc: None });
    for header in [basic("al:pä:ss"), basic("al:pä:ss").replace("Basic", "basic ")] {
        assert_eq!(log_in(&logins, &auth, &header).await.unwrap(), "al");
    }
    for (case, header) in [
        ("part of the password", basic("al:pä")),
        ("an empty password", basic("al:")),
        ("no colon", basic("al")),
        ("the name in another case", basic("Al:pä:ss")),
        ("an unknown user", basic("bo:pä:ss")),
        ("a user without a password, given none", basic("ci:")),
        ("a user without a password, given the name", basic("ci:ci")),
        ("no name and no password", basic(":")),
        ("an empty header", "".into()),
        ("Basic alone", "Basic".into()),
        ("not Base64", "Basic !".into()),
        ("Bearer alone", "Bearer".into()),
        ("an empty token", "Bearer ".into()),
        ("a token without an issuer", "Bearer a.b.c".into()),
        ("another scheme", "Digest a".into()),
    ] {
        assert_eq!(log_in(&logins, &auth, &header).await, Err(LoginError::Refused), "{case}");
    }
}

#[tokio::test]
async fn a_user_costs_one_hash_until_the_hash_changes() {
    let (logins, auth) = (Logins::new(), hashed(&[("al", "old")]));
    let (old, new) = (basic("al:old"), basic("al:new"));
    let outcomes = join_all((0..200).map(|_| log_in(&logins, &auth, &old))).await;
    assert!(outcomes.iter().all(Result::is_ok));
    assert!(log_in(&logins, &auth.clone(), &old).await.is_ok());
    assert_eq!(log_in(&logins, &auth, &new).await, Err(LoginError::Refused));
    assert_eq!(logins.hashes_computed(), 1);

    let changed = hashed(&[("al", "new")]);
    assert_eq!(log_in(&logins, &changed, &old).await, Err(LoginError::Refused));
    assert!(log_in(&logins, &changed, &new).await.is_ok());
}

#[tokio::test]
async fn a_flood_against_one_user_is_bounded_and_lets_another_in() {
    let (logins, auth) = (Logins::new(), hashed(&[("al", "a"), ("bo", "b")]));
    let guesses: Vec<String> = (0..300).map(|guess| basic(&format!("al:{guess}"))).collect();
    let flood = join_all(guesses.iter().map(|guess| log_in(&logins, &auth, guess)));
    let other = async { (log_in(&logins, &auth, &basic("bo:b")).await, logins.hashes_computed()) };
    let (outcomes, (bo, hashes_before_bo)) = tokio::join!(biased; flood, other);

    assert_eq!(bo.unwrap(), "bo");
    assert!(hashes_before_bo < MAX_WAITING_PER_USER as u64);
    assert!(
        outcomes.iter().all(Result::is_err)
            && outcomes.contains(&Err(LoginError::Busy("logins of this user", 32)))
    );
    assert!(log_in(&logins, &auth, &basic("al:a")).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn an_unknown_user_is_refused_no_sooner_and_costs_no_hash() {
    let (logins, auth) = (Logins::new(), hashed(&[("al", "a")]));
    let started = Instant::now();
    assert_eq!(log_in(&logins, &auth, &basic("bo:a")).await, Err(LoginError::Refused));
    assert!(started.elapsed() >= REFUSAL_TIME);
    assert_eq!(logins.hashes_computed(), 0);
}

#[test]
fn hashes_are_salted_argon2id() {
    let hash = hash_password("a").unwrap();
    assert!(hash.starts_with("$argon2id$") && hash != hash_password("a").unwrap());
    assert!(hash_password("").is_err());
}
