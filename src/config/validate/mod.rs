//! Checks what a routing file says as a whole, and reads the files that it names.

mod auth;
mod backends;
mod domains;
mod hidden;
mod releases;
mod routes;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

pub use backends::parse_url;

use super::error::{Fault, shown, suggestion};
use super::files::Files;
use super::format::{self, Duration, Names, RoutingFile};
use super::yaml::{Entries, Located, Text};
use super::{Backend, BackendName, Config, Sync, Timeouts};
use crate::openfaas::{STOCK_NAMESPACE, TextMap, name};

const MAX_WARNINGS: usize = 100;

/// What the parts of one validation share.
struct Context<'a> {
    files: Files<'a>,
    backends: BTreeSet<BackendName>,
    warnings: Vec<Fault>,
}

pub fn config(
    file: RoutingFile,
    file_name: &str,
    hash: String,
    files: Files,
) -> Result<Config, Fault> {
    let mut context = Context { files, backends: BTreeSet::new(), warnings: Vec::new() };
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

    context.warnings.sort_by_key(|warning| warning.line);
    let warnings = context.warnings.into_iter().map(|warning| warning.within(file_name));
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
        warnings: warnings.map(|warning| warning.to_string()).collect(),
    })
}

impl Context<'_> {
    /// `warning` is only worded while there is room for it.
    fn warn(&mut self, warning: impl FnOnce() -> Fault) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning());
        }
    }

    fn backend(&self, name: &Text) -> Result<BackendName, Fault> {
        self.backends.get(name.to_ascii_lowercase().as_str()).cloned().ok_or_else(|| {
            let hint = suggestion(name, self.backends.iter().map(|known| &**known));
            name.fault(format!("unknown backend {}{hint}", shown(name)))
        })
    }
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

fn namespace(name: &Text) -> Result<Arc<str>, Fault> {
    if name::is_label(name) {
        return Ok(name.as_str().into());
    }
    Err(name.fault(format!(
        "{} is no namespace name: use up to 63 of a-z, 0-9 and inner dashes",
        shown(name)
    )))
}

fn annotation_name(name: &Text) -> Result<String, Fault> {
    if name.is_empty() || name.contains(char::is_whitespace) {
        return Err(name.fault(format!("{} is no annotation name", shown(name))));
    }
    Ok(name.value.clone())
}

fn text_map(entries: &Entries<Text>) -> TextMap {
    entries.iter().map(|(key, text)| (key.value.clone(), text.value.clone())).collect()
}

fn listed(names: Option<&Names>) -> &[Text] {
    names.map_or(&[], Names::as_slice)
}

/// For a key that means "any" when it is left out, so that an empty list is likely a mistake.
fn some<'a>(key: &str, names: &'a Located<Names>) -> Result<&'a [Text], Fault> {
    match names.as_slice() {
        [] => Err(names.fault(format!("`{key}` is empty: name at least one, or remove the key"))),
        names => Ok(names),
    }
}

/// Checks each name, and drops repeats.
fn distinct<T: Clone + Eq + std::hash::Hash>(
    names: &[Text],
    check: impl Fn(&Text) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    let mut checked = names.iter().map(check).collect::<Result<Vec<T>, _>>()?;
    let mut seen = HashSet::new();
    checked.retain(|name| seen.insert(name.clone()));
    Ok(checked)
}
