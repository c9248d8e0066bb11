//! What callers send. The input's lines are a path, a query, a header's value and a cookie line.

use std::sync::LazyLock;

use http::header::COOKIE;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use jiff::Timestamp;

use super::{KEYS, lines};
use crate::auth::session;
use crate::config::Config;
use crate::policy::routing::rules::{self, CallHead};
use crate::source;

static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let text = "
auth: {users: {a: {password_file: a, role: viewer}}}
backends: {east: {url: 'http://east'}, west: {url: 'http://west'}}
routes:
  - calls:
    - {when: {path: /eu/*}, backends: [west]}
    - {when: {query: {r: eu}}, backends: [west]}
    - {when: {headers: {r: eu}}, backends: [west]}
    - {when: {cookies: {r: eu}}, backends: [west]}";
    source::load_offline(text.as_bytes()).unwrap()
});

pub fn check(input: &[u8]) {
    let [path, query, header, cookie] = lines(input);
    let is_fenced = |path: &str, query: &str, header: &str, cookie: &str| {
        let given = [(HeaderName::from_static("r"), header), (COOKIE, cookie)];
        let parsed = given.map(|(name, text)| Some((name, HeaderValue::from_str(text).ok()?)));
        let headers = HeaderMap::from_iter(parsed.into_iter().collect::<Option<Vec<_>>>()?);
        let head = CallHead { method: &Method::GET, path, query, headers: &headers };
        Some(rules::find(CONFIG.routes[0].calls.rules(), head).unwrap().is_some())
    };
    // Whatever a caller adds beside a value that meets a rule, the rule's fence holds.
    for verdict in [
        is_fenced(&format!("//%45u/x{path}"), &query, &header, &cookie),
        is_fenced(&path, &format!("{query}&R=%65u"), &header, &cookie),
        is_fenced(&path, &query, &format!("{header}, EU"), &cookie),
        is_fenced(&path, &query, &header, &format!("{cookie}; r=\"eu\"")),
    ] {
        assert_ne!(verdict, Some(false));
    }
    let now = Timestamp::UNIX_EPOCH;
    assert_eq!(session::open(cookie.as_bytes(), &CONFIG.auth, &KEYS.current, now), None);
}
