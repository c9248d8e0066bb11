mod passwords;
mod tokens;

use http::HeaderMap;
use http::header::AUTHORIZATION;

use super::{LoginError, Logins};
use crate::config::Auth;
use crate::source::load_offline;

fn auth(section: &str) -> Auth {
    let file = format!("auth: {section}\nbackends: {{a: {{url: 'http://a'}}}}");
    load_offline(file.as_bytes()).unwrap().auth
}

/// The name of the user that this `Authorization` header logs in.
async fn log_in(logins: &Logins, auth: &Auth, header: &str) -> Result<String, LoginError> {
    fn sendable<F: Send>(future: F) -> F {
        future
    }
    let headers = HeaderMap::from_iter([(AUTHORIZATION, header.parse().unwrap())]);
    Ok(sendable(logins.authenticate(auth, &headers)).await?.name.to_string())
}
