//! An `Authorization` header, taken apart.

use data_encoding::BASE64;
use http::HeaderValue;

/// What an `Authorization` header claims. Nothing in it has been checked.
pub enum Credentials<'a> {
    Basic { user: String, password: Vec<u8> },
    Bearer(&'a str),
}

impl<'a> Credentials<'a> {
    /// `None` for any other scheme, and for a malformed header.
    pub fn parse(authorization: &'a HeaderValue) -> Option<Self> {
        let (scheme, text) = authorization.to_str().ok()?.trim().split_once(' ')?;
        if scheme.eq_ignore_ascii_case("bearer") {
            return Some(Self::Bearer(text.trim()));
        }
        if !scheme.eq_ignore_ascii_case("basic") {
            return None;
        }
        let login = BASE64.decode(text.trim().as_bytes()).ok()?;
        let mut parts = login.splitn(2, |byte| *byte == b':');
        let user = str::from_utf8(parts.next()?).ok()?.to_owned();
        Some(Self::Basic { user, password: parts.next()?.to_vec() })
    }
}
