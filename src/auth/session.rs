//! The status page's session: a user's name and an expiry, sealed with the federation's key.
//!
//! Any federator with that key accepts it. It holds no password, but it is bound to the user's
//! entry in the routing file, so a new password ends it.

use std::sync::Arc;

use data_encoding::BASE64URL_NOPAD;
use jiff::{SignedDuration, Timestamp};

use crate::config::{Auth, Password, User};
use crate::model::Keyring;

const LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// The session's text, which has only letters, digits, `-`, `_` and one dot.
pub fn seal(user: &User, keys: &Keyring, now: Timestamp) -> Option<String> {
    let expiry = now.checked_add(LIFETIME).ok()?.as_second();
    let sealed = keys.seal(&context(user), expiry.to_be_bytes().to_vec()).ok()?;
    let name = BASE64URL_NOPAD.encode(user.name.as_bytes());
    Some(format!("{name}.{}", BASE64URL_NOPAD.encode(&sealed)))
}

/// The user whose session this is. `None` if it is made up, or has ended.
pub fn open(session: &[u8], auth: &Auth, keys: &Keyring, now: Timestamp) -> Option<Arc<User>> {
    let (name, sealed) = str::from_utf8(session).ok()?.split_once('.')?;
    let name = BASE64URL_NOPAD.decode(name.as_bytes()).ok()?;
    let sealed = BASE64URL_NOPAD.decode(sealed.as_bytes()).ok()?;
    let user = match auth {
        Auth::None => Arc::new(User::anonymous()),
        Auth::Users { users, .. } => {
            let user = users.get(str::from_utf8(&name).ok()?)?;
            // Otherwise a session from the time of `auth: none` could fit a user of that name.
            user.password.as_ref()?;
            user.clone()
        }
    };
    let opened = keys.open(&context(&user), &sealed)?;
    let expiry = i64::from_be_bytes(*opened.plaintext.first_chunk()?);
    (now.as_second() < expiry).then_some(user)
}

/// What a session is bound to. This text is authenticated, and is no part of the session.
fn context(user: &User) -> String {
    let password = match &user.password {
        Some(Password::Plain(secret) | Password::Hash(secret)) => secret.expose(),
        None => "",
    };
    format!("session v2:{}:{password}", user.name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Secret, Users};

    fn ann(password: &str) -> (Arc<User>, Auth) {
        let password = Some(Password::Plain(Secret::new(password)));
        let user = Arc::new(User { name: "ann".into(), password, ..User::anonymous() });
        (user.clone(), Auth::Users { users: Users::from([("ann".into(), user)]), oidc: None })
    }

    fn key(line: &str) -> Keyring {
        Keyring::derive(&[Secret::new(line)]).unwrap()
    }

    #[test]
    fn a_session_opens_only_whole_in_time_and_under_its_own_key_and_password() {
        let (now, keys, (user, auth)) = (Timestamp::UNIX_EPOCH, key("first"), ann("one"));
        let session = seal(&user, &keys, now).unwrap().into_bytes();
        assert_eq!(open(&session, &auth, &keys, now), Some(user));
        assert_eq!(open(&session, &auth, &keys, now + LIFETIME), None);
        assert_eq!(open(&session, &auth, &key("second"), now), None);
        assert_eq!(open(&session, &ann("two").1, &keys, now), None);
        assert_eq!(open(&session, &Auth::None, &keys, now), None);
        for length in 0..session.len() {
            assert_eq!(open(&session[..length], &auth, &keys, now), None);
        }
    }

    #[test]
    fn a_session_has_no_room_for_a_password() {
        let length = |password: &str| {
            seal(&ann(password).0, &key("first"), Timestamp::UNIX_EPOCH).unwrap().len()
        };
        assert_eq!(length("a"), length(&"a".repeat(1000)));
    }
}
