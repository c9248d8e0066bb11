//! Reads faas-federation's environment variables, to run in its place.

use std::path::Path;
use std::time::Duration;

use serde_json::json;
use url::Url;

use super::error::Diagnostic;
use super::files::{MissingKey, NamedFiles};
use super::format::DURATIONS;
use super::validate::parse_url;
use super::{ConfigError, Sources, load};
use crate::config::Config;
use crate::openfaas::parse_duration;

/// What errors and warnings call the variables.
const SOURCE: &str = "the environment";
const NO_LOGIN: &str = "faas-federation's variables set no login, so everyone who can connect is \
                        an admin. A routing file can have users";
const DEFAULT_PORT: u16 = 8080;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3 * 60);

/// What faas-federation's variables say: a `Config`, and the settings that are otherwise flags of
/// `serve`. [`from_environment`] makes it.
#[derive(Clone, Debug)]
pub struct DropIn {
    pub config: Config,
    pub port: u16,
    pub read_timeout: Duration,
    pub json_logs: bool,
    /// As `tracing` names it.
    pub log_level: Option<String>,
}

/// `None` unless `providers` is set. The key file is looked for, and created, in `directory`.
pub fn from_environment(
    get: impl Fn(&str) -> Option<String>,
    directory: &Path,
) -> Result<Option<DropIn>, ConfigError> {
    let Some(providers) = get("providers") else { return Ok(None) };
    let filled = |name: &str| Some(get(name)?.trim().to_owned()).filter(|text| !text.is_empty());
    match drop_in(&providers, filled, directory) {
        Ok(drop_in) => Ok(Some(drop_in)),
        // Any line number is that of the made-up routing file, which the user never sees.
        Err(diagnostic) => Err(Diagnostic::new(diagnostic.cause).within(SOURCE)),
    }
}

fn drop_in(
    providers: &str,
    get: impl Fn(&str) -> Option<String>,
    directory: &Path,
) -> Result<DropIn, Diagnostic> {
    let timeout = |name| get(name).map_or(Ok(DEFAULT_TIMEOUT), |text| timeout(name, &text));
    let port = get("port").map_or(Ok(DEFAULT_PORT), |text| text.parse());
    let port = port.map_err(|_| Diagnostic::new("`port` must be a number from 0 to 65535"))?;
    let read_timeout = timeout("read_timeout")?;
    let (urls, default) = urls(providers, get("default_provider"))?;
    let file = routing_file(&urls, &default, timeout("write_timeout")?, get("key_file"))?;

    let sources = &mut Sources::default();
    let files = NamedFiles::Beside { directory, sources, missing_key: MissingKey::Create };
    let mut config = load::validated(SOURCE, file.as_bytes(), files)?;
    // The user never sees the made-up file, so a warning about one of its lines would not help.
    config.warnings.retain(|warning| !warning.starts_with(SOURCE));
    config.warnings.push(NO_LOGIN.to_owned());
    Ok(DropIn {
        config,
        port,
        read_timeout,
        json_logs: get("LOG_FORMAT").is_some_and(|format| format.eq_ignore_ascii_case("json")),
        log_level: get("LOG_LEVEL").and_then(|level| log_level(&level)).map(str::to_owned),
    })
}

/// The routing file that says what the variables say. Each value is quoted as JSON.
fn routing_file(
    urls: &[Url],
    default: &Url,
    invoke_timeout: Duration,
    key_file: Option<String>,
) -> Result<String, Diagnostic> {
    let mut file = format!(
        "auth: none\nkey_file: {}\ndefault: {}\ntimeouts: {{invoke: {}ms}}\nbackends:\n",
        json!(key_file),
        json!(name(default, urls)),
        invoke_timeout.as_millis(),
    );
    let mut names: Vec<String> = Vec::new();
    for url in urls {
        let name = name(url, urls);
        if names.contains(&name) {
            let cause = format!("two providers would both be named `{name}`; use a routing file");
            return Err(Diagnostic::new(cause));
        }
        file += &format!("  {}: {{url: {}}}\n", json!(name), json!(url.as_str()));
        names.push(name);
    }
    Ok(file)
}

/// Every provider once, and the default among them.
fn urls(providers: &str, default: Option<String>) -> Result<(Vec<Url>, Url), Diagnostic> {
    let parse = |title: &str, text: &str| {
        parse_url(text).map_err(|cause| Diagnostic::new(format!("{title} {cause}")))
    };
    let listed = (1..).zip(providers.split(',')).filter(|(_, text)| !text.trim().is_empty());
    let listed = listed
        .map(|(number, text)| parse(&format!("URL {number} of `providers`"), text))
        .collect::<Result<Vec<Url>, Diagnostic>>()?;
    let Some(first) = listed.first() else {
        return Err(Diagnostic::new("`providers` is empty: list URLs, with commas between them"));
    };
    let default = default.map_or(Ok(first.clone()), |text| parse("`default_provider`", &text))?;
    let mut urls = Vec::new();
    for url in listed.into_iter().chain([default.clone()]) {
        if !urls.contains(&url) {
            urls.push(url);
        }
    }
    Ok((urls, default))
}

fn name(url: &Url, all: &[Url]) -> String {
    let is_odd = |letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter);
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).replace(is_odd, "-");
    let is_shared = all.iter().any(|other| other != url && other.host() == url.host());
    match url.port_or_known_default() {
        Some(port) if is_shared => format!("{host}-{port}"),
        _ => host,
    }
}

fn timeout(name: &str, text: &str) -> Result<Duration, Diagnostic> {
    match parse_duration(text) {
        // To Go's HTTP server, zero means no limit.
        Some(Duration::ZERO) => Ok(*DURATIONS.end()),
        Some(duration) => Ok(duration.clamp(*DURATIONS.start(), *DURATIONS.end())),
        None => {
            Err(Diagnostic::new(format!("`{name}` must be seconds, or a duration such as 1m30s")))
        }
    }
}

fn log_level(logrus: &str) -> Option<&'static str> {
    match logrus.to_ascii_lowercase().as_str() {
        "panic" | "fatal" | "error" => Some("error"),
        "warn" | "warning" => Some("warn"),
        "info" => Some("info"),
        "debug" => Some("debug"),
        "trace" => Some("trace"),
        _ => None,
    }
}
