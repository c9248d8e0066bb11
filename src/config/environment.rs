//! Reads faas-federation's environment variables, to run in its place.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::error::Diagnostic;
use super::format::{DURATIONS, parse_duration};
use super::load::file_hash;
use super::validate::parse_url;
use super::{
    Auth, BackendConfig, BackendName, Config, ConfigError, Namespaces, SyncSettings, Timeouts, Tls,
    default_client_tls,
};
use crate::openfaas::{STOCK_NAMESPACE, TextMap};

const DEFAULT_PORT: u16 = 8080;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3 * 60);

#[derive(Clone, Debug)]
pub struct DropIn {
    pub config: Config,
    pub port: u16,
    pub read_timeout: Duration,
    pub json_logs: bool,
    /// As `tracing` names it.
    pub log_level: Option<String>,
}

/// `None` unless `providers` is set.
pub fn from_environment(
    get: impl Fn(&str) -> Option<String>,
) -> Result<Option<DropIn>, ConfigError> {
    let Some(providers) = get("providers") else { return Ok(None) };
    let filled = |name: &str| Some(get(name)?.trim().to_owned()).filter(|text| !text.is_empty());
    drop_in(&providers, filled).map(Some).map_err(|diagnostic| diagnostic.within("the environment"))
}

fn drop_in(providers: &str, get: impl Fn(&str) -> Option<String>) -> Result<DropIn, Diagnostic> {
    let (urls, default) = urls(providers, get("default_provider"))?;
    let backends = backends(&urls)?;
    let default = backends.iter().filter(|backend| backend.url == default);
    let default: Vec<BackendName> = default.map(|backend| backend.name.clone()).collect();
    let timeout = |name| get(name).map_or(Ok(DEFAULT_TIMEOUT), |text| timeout(name, &text));
    let invoke = timeout("write_timeout")?;
    let port = get("port").map_or(Ok(DEFAULT_PORT), |text| text.parse());
    let urls: Vec<&str> = urls.iter().map(Url::as_str).collect();
    let config = Config {
        hash: file_hash(
            format!("{} {} {}", urls.join(","), default.join(","), invoke.as_millis()).as_bytes(),
        ),
        auth: Auth::None,
        keys: Vec::new(),
        positions: Config::positions_of(&backends),
        backends,
        default,
        default_namespace: STOCK_NAMESPACE.into(),
        require_annotations: Vec::new(),
        routes: Vec::new(),
        releases: BTreeMap::new(),
        teams: Vec::new(),
        config_map_trouble: None,
        domains: BTreeMap::new(),
        secrets: BTreeMap::new(),
        timeouts: Timeouts { invoke, ..Timeouts::default() },
        sync: SyncSettings::default(),
        warnings: vec![
            "configured by faas-federation's environment, which has no login: \
             everyone who can connect is an admin"
                .into(),
        ],
    };
    Ok(DropIn {
        config,
        port: port.map_err(|_| Diagnostic::new("`port` must be a number from 0 to 65535"))?,
        read_timeout: timeout("read_timeout")?,
        json_logs: get("LOG_FORMAT").is_some_and(|format| format.eq_ignore_ascii_case("json")),
        log_level: get("LOG_LEVEL").and_then(|level| log_level(&level)).map(str::to_owned),
    })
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

fn backends(urls: &[Url]) -> Result<Vec<Arc<BackendConfig>>, Diagnostic> {
    let mut backends: Vec<Arc<BackendConfig>> = Vec::new();
    for url in urls {
        let name = name(url, urls);
        if backends.iter().any(|earlier| earlier.name == name) {
            let cause = format!("two providers would both be named `{name}`; use a routing file");
            return Err(Diagnostic::new(cause));
        }
        let client = (url.scheme() == "https").then(default_client_tls);
        backends.push(Arc::new(BackendConfig {
            name,
            url: url.clone(),
            credentials: None,
            tls: Tls { client, fingerprint: Vec::new() },
            proxy: None,
            labels: TextMap::new(),
            max_inflight: None,
            max_functions: None,
            max_memory: None,
            max_function_memory: None,
            drain: false,
            takes_secrets: true,
            namespaces: Namespaces::Listed,
            overrides: Default::default(),
        }));
    }
    Ok(backends)
}

fn name(url: &Url, all: &[Url]) -> BackendName {
    let is_odd = |letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter);
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).replace(is_odd, "-");
    let is_shared = all.iter().any(|other| other != url && other.host() == url.host());
    match url.port_or_known_default() {
        Some(port) if is_shared => format!("{host}-{port}").into(),
        _ => host.into(),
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
