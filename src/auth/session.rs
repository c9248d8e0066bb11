//! The status page's session: a Basic login, sealed so that any federator with the same routing
//! file can open it. The login inside is checked at every use, as any other is.

use data_encoding::BASE64URL_NOPAD;
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};

use crate::config::{Auth, Password, User};
use crate::model::Keyring;

const LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// Keeps a session apart from whatever else the key seals.
const CONTEXT: &str = "session v1";

/// `None` for a user without a password.
pub fn seal(user: &User, login: &HeaderValue, keys: &Keyring, now: Timestamp) -> Option<String> {
    let expiry = now.checked_add(LIFETIME).ok()?.as_second();
    let content = [&expiry.to_be_bytes(), login.as_bytes()].concat();
    let sealed = with_keys(user, keys, |keys| keys.seal(CONTEXT, content).ok())?;
    Some([user.name.as_bytes(), &sealed].map(|part| BASE64URL_NOPAD.encode(part)).join("."))
}

/// The login, as an `Authorization` header has it.
pub fn open(session: &[u8], auth: &Auth, keys: &Keyring, now: Timestamp) -> Option<HeaderValue> {
    let mut parts = session.split(|byte| *byte == b'.').map(|part| BASE64URL_NOPAD.decode(part));
    let (name, sealed) = (parts.next()?.ok()?, parts.next()?.ok()?);
    let user = auth.user(str::from_utf8(&name).ok()?)?;
    let opened = with_keys(user, keys, |keys| keys.open(CONTEXT, &sealed))?;
    let (expiry, login) = opened.plaintext.split_first_chunk()?;
    let is_live = now.as_second() < i64::from_be_bytes(*expiry);
    HeaderValue::from_bytes(login).ok().filter(|_| is_live)
}

/// Without a key, what the file holds of the password is the one secret that federators share.
fn with_keys<T>(user: &User, keys: &Keyring, act: impl FnOnce(&Keyring) -> Option<T>) -> Option<T> {
    let (Password::Plain(secret) | Password::Hash(secret)) = user.password.as_ref()?;
    match keys.is_empty() {
        true => act(&Keyring::derive(std::slice::from_ref(secret)).ok()?),
        false => act(keys),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::config::{Secret, Users};

    fn ann(password: &str) -> (Arc<User>, Auth) {
        let password = Some(Password::Plain(Secret::new(password)));
        let user = Arc::new(User { name: "ann".into(), password, ..User::anonymous() });
        (user.clone(), Auth::Users { users: Users::from([("ann".into(), user)]), oidc: None })
    }

    #[test]
    fn a_session_opens_only_whole_in_time_and_under_its_own_key() {
        let login = HeaderValue::from_static("Basic YW5uOm9uZQ==");
        let (now, (user, auth)) = (Timestamp::UNIX_EPOCH, ann("one"));
        let key = |text| Keyring::derive(&[Secret::new(text)]).unwrap();
        for keys in [Keyring::default(), key("first")] {
            let session = seal(&user, &login, &keys, now).unwrap().into_bytes();
            assert_eq!(open(&session, &auth, &keys, now), Some(login.clone()));
            assert_eq!(open(&session, &auth, &keys, now + LIFETIME), None);
            assert_eq!(open(&session, &auth, &key("second"), now), None);
            assert_eq!(open(&session, &ann("two").1, &Keyring::default(), now), None);
            for length in 0..session.len() {
                assert_eq!(open(&session[..length], &auth, &keys, now), None);
            }
        }
    }
}
