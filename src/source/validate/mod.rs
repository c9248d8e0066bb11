//! Checks what a routing file says as a whole, and reads the files that it names.
//!
//! [`config`] takes the sections in turn, and stops at the first error.
//!
//! | File | Job |
//! |---|---|
//! | `auth`, `backends`, `domains`, `proxies`, `queue`, `releases`, `routes`, `secrets` | Each checks that section |
//! | `calls`, `cors`, `rollouts` | Check a route's keys for single calls, and its `rollout` |
//! | `teams` | Checks the `teams` section, and each team's routes against the team's grant |
//! | `hidden` | Finds the routes and call rules that an earlier one always beats |
//! | `names` | The checks of names that several sections share |
//! | `validator` | Carries the backends and the warnings from one section to the next |

mod auth;
mod backends;
mod calls;
mod cors;
mod domains;
mod hidden;
mod names;
mod proxies;
mod queue;
mod releases;
mod rollouts;
mod routes;
mod secrets;
mod teams;
mod validator;

use std::sync::Arc;
use std::time::Duration;

pub use self::backends::parse_url;
use self::names::{annotation_name, distinct, listed, namespace};
pub use self::teams::{MAX_TEAM_ROUTES, check_has_effect, route_set};
use self::validator::Validator;
use super::error::Diagnostic;
use super::files::NamedFiles;
use super::format::{self, RawDuration, RoutingFile};
use super::key_file;
use super::yaml::Text;
use crate::config::{BackendConfig, BackendName, Config, SyncSettings, Timeouts};
use crate::openfaas::STOCK_NAMESPACE;

pub fn config(
    file: RoutingFile,
    file_name: &str,
    hash: String,
    files: NamedFiles,
) -> Result<Config, Diagnostic> {
    let mut validator = Validator::new(files);
    let backends = backends::all(&file.backends, &mut validator)?;
    let auth = auth::validate(&file.auth, &mut validator)?;
    let default_namespace = match &file.default_namespace {
        Some(name) => namespace(name)?,
        None => STOCK_NAMESPACE.into(),
    };
    let default = default_backends(listed(file.default.as_ref()), &backends, &validator)?;
    let required = distinct(listed(file.require_annotations.as_ref()), annotation_name)?;
    let routes = routes::all(&file.routes.unwrap_or_default(), &auth, &mut validator)?;
    let releases = releases::all(&file.releases, &default_namespace)?;
    let teams = teams::all(&file.teams, &auth, &validator)?;
    let domains = domains::all(&file.domains)?;
    let trusted_proxies = file.trusted_proxies.as_ref().map(proxies::all).transpose()?;
    let secrets = file.secrets.unwrap_or_default();
    let secrets = secrets::all(&secrets, &default_namespace, &mut validator)?;
    let queue =
        file.queue.map(|given| queue::validate(&given, &mut validator.files)).transpose()?;
    // Last, so that no key file is created for a routing file that is then refused.
    let keys = key_file::read(file.key_file.as_ref(), &mut validator.files)?;
    let mut warnings = validator.into_warnings(file_name);
    warnings.extend(keys.notice);

    Ok(Config {
        hash,
        auth,
        keys: keys.lines,
        names_key_file: file.key_file.is_some(),
        positions: Config::positions_of(&backends),
        backends,
        default,
        default_namespace,
        require_annotations: required,
        routes,
        releases,
        teams,
        config_map_trouble: None,
        domains,
        trusted_proxies,
        secrets,
        queue: queue.map(Arc::new),
        timeouts: timeouts(&file.timeouts.unwrap_or_default()),
        sync: sync(file.sync.unwrap_or_default()),
        warnings,
    })
}

fn default_backends(
    names: &[Text],
    backends: &[Arc<BackendConfig>],
    validator: &Validator,
) -> Result<Vec<BackendName>, Diagnostic> {
    match names {
        [] => Ok(backends.iter().take(1).map(|first| first.name.clone()).collect()),
        names => distinct(names, |name| validator.backend(name)),
    }
}

fn timeouts(given: &format::RawTimeouts) -> Timeouts {
    let default = Timeouts::default();
    Timeouts {
        connect: or(given.connect, default.connect),
        list: or(given.list, default.list),
        control: or(given.control, default.control),
        invoke: or(given.invoke, default.invoke),
        picker: or(given.picker, default.picker),
    }
}

fn sync(given: format::RawSync) -> SyncSettings {
    let default = SyncSettings::default();
    SyncSettings {
        interval: or(given.interval, default.interval),
        settle: or(given.settle, default.settle),
        remember: given.remember.map_or(default.remember, |given| given.0),
        prune: given.prune.unwrap_or(default.prune),
    }
}

fn or(given: Option<RawDuration>, default: Duration) -> Duration {
    given.map_or(default, |given| given.0)
}
