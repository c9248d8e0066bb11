//! Which federator to talk to, and as whom.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use data_encoding::BASE64;
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

use super::RemoteError;
use super::args::CommonArgs;
use super::file::read_file;
use crate::source;

/// The federator that a command asks, and the login to use there.
///
/// The login is the first there is of: a token, a password file, the user and password in the URL,
/// and the login that faas-cli saved for that URL.
pub struct FederatorEndpoint {
    /// The federator's URL, without a login or a trailing slash.
    pub gateway: String,
    pub is_loopback: bool,
    pub login: Option<Login>,
}

/// An `Authorization` header, and words for it that give no credentials away.
pub struct Login {
    pub header: HeaderValue,
    /// Ends the sentence "the federator refused …".
    pub description: String,
}

/// faas-cli's `config.yml`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FaasCliConfig {
    auths: Option<Vec<SavedLogin>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SavedLogin {
    gateway: String,
    auth: String,
    token: String,
}

impl FederatorEndpoint {
    pub fn find(common: &CommonArgs) -> Result<Self, RemoteError> {
        let url = parse(&common.gateway())?;
        let gateway = address(&url);
        let token = common.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let login = match (token, &common.password_file) {
            (Some(token), _) => {
                Some(Login::new("Bearer", token, "the token".into()).ok_or(RemoteError::BadToken)?)
            }
            (None, Some(path)) => {
                let name = path.display().to_string();
                let password = source::read_password(&name, File::open(path))?;
                let pair = format!("{}:{}", common.username, password.expose());
                let description = format!("{} with the password in {name}", common.username);
                Login::new("Basic", &BASE64.encode(pair.as_bytes()), description)
            }
            (None, None) if url.username().is_empty() => saved_login(&gateway)?,
            (None, None) => {
                let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
                let pair = BASE64.encode(&percent_decode_str(&pair).collect::<Vec<_>>());
                Login::new("Basic", &pair, "the user and password in its URL".into())
            }
        };
        Ok(Self { gateway, is_loopback: crate::config::is_loopback(&url), login })
    }
}

impl Login {
    fn new(scheme: &str, credentials: &str, description: String) -> Option<Self> {
        let mut header = HeaderValue::try_from(format!("{scheme} {credentials}")).ok()?;
        header.set_sensitive(true);
        Some(Self { header, description })
    }
}

/// As for faas-cli, a URL without a scheme means `http`.
fn parse(typed: &str) -> Result<Url, RemoteError> {
    let scheme = if typed.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", typed.trim()))
        .map_err(|error| RemoteError::BadUrl(error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(RemoteError::BadUrl("it must start with http:// or https://".into()));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(RemoteError::BadUrl("it must have no `?` or `#`".into()));
    }
    Ok(url)
}

fn address(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path().trim_end_matches('/')
}

fn saved_login(gateway: &str) -> Result<Option<Login>, RemoteError> {
    let Some(path) = saved_logins_path().filter(|path| path.exists()) else { return Ok(None) };
    // The parser's message could quote a token.
    let unreadable = || {
        RemoteError::file(
            &path,
            "not a list of logins as faas-cli saves them; mend the file, or pass --token or \
             --password-file",
        )
    };
    let saved: Option<FaasCliConfig> =
        serde_saphyr::from_slice(&read_file(&path)?).map_err(|_| unreadable())?;
    // faas-cli saves the URL in lower case.
    let is_ours = |saved: &SavedLogin| {
        parse(&saved.gateway).is_ok_and(|url| address(&url).eq_ignore_ascii_case(gateway))
    };
    let logins = saved.and_then(|saved| saved.auths).unwrap_or_default();
    let Some(saved) = logins.into_iter().find(is_ours) else { return Ok(None) };
    let scheme = if saved.auth == "basic" { "Basic" } else { "Bearer" };
    let description = format!(
        "the login saved in {}: run `faas-cli login --gateway {gateway}` again",
        path.display()
    );
    Login::new(scheme, &saved.token, description).map(Some).ok_or_else(unreadable)
}

fn saved_logins_path() -> Option<PathBuf> {
    let in_ci = env::var("CI").is_ok_and(|value| value == "true" || value == "1");
    let chosen = env::var_os("OPENFAAS_CONFIG").filter(|directory| !directory.is_empty());
    let chosen = chosen.unwrap_or_else(|| if in_ci { ".openfaas" } else { "~/.openfaas" }.into());
    let directory = match Path::new(&chosen).strip_prefix("~") {
        Ok(within_home) => env::home_dir()?.join(within_home),
        Err(_) => chosen.into(),
    };
    Some(directory.join("config.yml"))
}
