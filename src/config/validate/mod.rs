//! Checks what a routing file says as a whole, and reads the files that it names.

mod auth;
mod backends;
mod domains;
mod hidden;
mod names;
mod releases;
mod routes;
mod validator;

use std::sync::Arc;

pub use self::backends::parse_url;
use self::names::{annotation_name, distinct, listed, namespace};
use self::validator::Context;
use super::error::Fault;
use super::files::Files;
use super::format::{self, Duration, RoutingFile};
use super::yaml::Text;
use super::{Backend, BackendName, Config, Sync, Timeouts};
use crate::openfaas::STOCK_NAMESPACE;

pub fn config(
    file: RoutingFile,
    file_name: &str,
    hash: String,
    files: Files,
) -> Result<Config, Fault> {
    let mut context = Context::new(files);
    let backends = backends::all(&file.backends, &mut context)?;
    let auth = auth::validate(&file.auth, &mut context)?;
    let keys = file.key_file.map(|name| context.files.keys(&name)).transpose()?.unwrap_or_default();
    let default_namespace = match &file.default_namespace {
        Some(name) => namespace(name)?,
        None => STOCK_NAMESPACE.into(),
    };
    let default = default_backends(listed(file.default.as_ref()), &backends, &context)?;
    let required = distinct(listed(file.require_annotations.as_ref()), annotation_name)?;
    let routes = routes::all(&file.routes.unwrap_or_default(), &auth, &mut context)?;
    let releases = releases::all(&file.releases, &default_namespace)?;
    let domains = domains::all(&file.domains)?;
    let sync = sync(file.sync.unwrap_or_default(), !keys.is_empty(), &mut context);

    Ok(Config {
        hash,
        auth,
        keys,
        backends,
        default,
        default_namespace,
        require_annotations: required,
        routes,
        releases,
        domains,
        timeouts: timeouts(&file.timeouts.unwrap_or_default()),
        sync,
        warnings: context.into_warnings(file_name),
    })
}

fn default_backends(
    names: &[Text],
    backends: &[Arc<Backend>],
    context: &Context,
) -> Result<Vec<BackendName>, Fault> {
    match names {
        [] => Ok(backends.iter().take(1).map(|first| first.name.clone()).collect()),
        names => distinct(names, |name| context.backend(name)),
    }
}

fn timeouts(given: &format::Timeouts) -> Timeouts {
    let default = Timeouts::default();
    Timeouts {
        connect: or(given.connect, default.connect),
        list: or(given.list, default.list),
        control: or(given.control, default.control),
        invoke: or(given.invoke, default.invoke),
    }
}

fn sync(given: format::Sync, has_key: bool, context: &mut Context) -> Sync {
    let prune = given.prune.filter(|prune| prune.value);
    if let Some(prune) = &prune
        && !has_key
    {
        context.warn(|| prune.fault("`sync.prune` does nothing without `key_file`"));
    }
    let default = Sync::default();
    Sync {
        interval: or(given.interval, default.interval),
        settle: or(given.settle, default.settle),
        prune: prune.is_some(),
    }
}

fn or(given: Option<Duration>, default: std::time::Duration) -> std::time::Duration {
    given.map_or(default, |given| given.0)
}
