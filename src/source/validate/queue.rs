//! The `queue` section.

use std::time::Duration;

use url::Url;

use super::names::listed;
use crate::config::{CallbackPattern, QueueConfig, QueueLogin, QueueStreams, Secret};
use crate::openfaas::name;
use crate::source::error::{Diagnostic, shown};
use crate::source::files::{NamedFiles, unusable};
use crate::source::format::RawQueue;
use crate::source::tls;
use crate::source::yaml::Text;

const DEFAULT_NAME: &str = "faas-federated";
const DEFAULT_MAX_AGE: Duration = Duration::from_hours(24);
const DEFAULT_MAX_BYTES: u64 = 1 << 30;
const DEFAULT_MAX_INFLIGHT: usize = 64;
/// JetStream's own limit.
const MAX_REPLICAS: u32 = 5;

pub(super) fn validate(
    given: &RawQueue,
    files: &mut NamedFiles,
) -> Result<QueueConfig, Diagnostic> {
    if let Some(replicas) = given.replicas.as_ref().filter(|count| count.0 > MAX_REPLICAS) {
        return Err(replicas.diagnostic(format!("`replicas` can be {MAX_REPLICAS} at most")));
    }
    if let Some(max_age) = given.max_age.as_ref().filter(|age| age.0 < Duration::from_secs(1)) {
        return Err(max_age.diagnostic("`max_age` must be 1s or more, or no call would be tried"));
    }
    let login = given.credentials_file.as_ref().map(|file| login(file, files));
    let streams = QueueStreams {
        servers: servers(&given.url)?,
        login: login.transpose()?.flatten(),
        tls: given.tls.as_ref().map(|keys| tls::read(keys, files)).transpose()?,
        name: given.name.as_ref().map_or(Ok(DEFAULT_NAME.to_owned()), stream_name)?,
        replicas: given.replicas.as_ref().map(|count| count.0 as usize),
        max_bytes: given.max_bytes.map_or(DEFAULT_MAX_BYTES, |bytes| bytes.0),
        max_age: given.max_age.as_ref().map_or(DEFAULT_MAX_AGE, |age| age.0),
    };
    Ok(QueueConfig {
        streams,
        max_inflight: given.max_inflight.map_or(DEFAULT_MAX_INFLIGHT, |count| count.0 as usize),
        callbacks: listed(given.callbacks.as_ref())
            .iter()
            .map(callback)
            .collect::<Result<_, _>>()?,
        fires_schedules: given.schedules.unwrap_or(false),
    })
}

/// No error repeats the text, since it may hold a password.
fn servers(given: &Text) -> Result<Vec<String>, Diagnostic> {
    if given.contains('@') {
        return Err(given
            .diagnostic("the queue's `url` holds a login, which belongs in `credentials_file`"));
    }
    let server = |text: &str| {
        let url = Url::parse(text.trim()).ok()?;
        let is_plain =
            url.host().is_some() && matches!(url.path(), "" | "/") && url.query().is_none();
        (matches!(url.scheme(), "nats" | "tls") && is_plain).then(|| url.to_string())
    };
    given.split(',').map(server).collect::<Option<_>>().ok_or_else(|| {
        given
            .diagnostic("the queue's `url` must read nats://HOST:PORT, with commas between servers")
    })
}

fn stream_name(given: &Text) -> Result<String, Diagnostic> {
    if name::is_label(given) {
        return Ok(given.to_string());
    }
    let cause = format!(
        "{} is no name for a queue: use lowercase letters, digits and dashes",
        shown(given)
    );
    Err(given.diagnostic(cause))
}

/// `None` if this load opens no files.
fn login(file: &Text, files: &mut NamedFiles) -> Result<Option<QueueLogin>, Diagnostic> {
    const KEY: &str = "credentials_file";
    let Some(text) = files.text(KEY, file)? else { return Ok(None) };
    if text.contains("BEGIN NATS USER JWT") {
        return match async_nats::ConnectOptions::with_credentials(&text) {
            Ok(_) => Ok(Some(QueueLogin::Jwt(Secret::new(&text)))),
            Err(_) => Err(unusable(KEY, file, "its JWT or its seed is missing or damaged")),
        };
    }
    let line = files.secret(KEY, file)?;
    Ok(Some(match line.expose().split_once(':') {
        Some((user, password)) => {
            QueueLogin::Password { user: user.to_owned(), password: Secret::new(password) }
        }
        None => QueueLogin::Token(line),
    }))
}

fn callback(given: &Text) -> Result<CallbackPattern, Diagnostic> {
    let malformed = || {
        given.diagnostic(
            "an entry of `callbacks` must read https://HOST/PATH or http://HOST:PORT/PATH, without a \
             login or a query. `*` stands for any text",
        )
    };
    let (scheme, rest) = given.trim().split_once("://").ok_or_else(malformed)?;
    let scheme = scheme.to_ascii_lowercase();
    let usual_port = match scheme.as_str() {
        "http" => ":80",
        "https" => ":443",
        _ => return Err(malformed()),
    };
    let (host, path) = rest.find('/').map_or((rest, "/*"), |slash| rest.split_at(slash));
    if host.is_empty() || host.contains('@') || rest.contains(['?', '#', ' ']) {
        return Err(malformed());
    }
    let host = host.strip_suffix(usual_port).unwrap_or(host).to_ascii_lowercase();
    Ok(CallbackPattern { origin: format!("{scheme}://{host}"), path: path.to_owned() })
}
