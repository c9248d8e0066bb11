//! Secrets: each goes to every backend of the user's that serves its namespace and takes secrets.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use http::StatusCode;

use super::audit::Audit;
use super::endpoint::Verb;
use super::functions::{refuse_unserved, unserved};
use super::{Answer, ApiError, Asked, naming};
use crate::backend::BackendError;
use crate::config::BackendName;
use crate::control::Control;
use crate::control::write::Failures;
use crate::inventory::{Scope, View};
use crate::model::{Location, Site, Tombstone};
use crate::openfaas::name::{self, quoted};
use crate::openfaas::{Secret, header};
use crate::policy::listed;

/// The names of the secrets on each backend that has such a thing.
#[derive(Default)]
struct Stores {
    read: Vec<(Location, Vec<String>)>,
    unread: Failures,
}

impl Control {
    pub(super) async fn list_secrets(&self, asked: &Asked) -> Answer {
        let namespace = asked.namespace(&[])?;
        let view = self.listing(asked, &Scope::NAMES_ONLY).await;
        refuse_unserved(asked, &view, &namespace)?;
        let Stores { read, unread } =
            stores(asked, &view, &namespace, view.config().timeouts.list).await;
        // Clients do not show the header, and would report that there are no secrets.
        if read.is_empty() && !unread.backends().is_empty() {
            return Err(unread.into());
        }
        let names = read.into_iter().flat_map(|(_, names)| names);
        let names: BTreeSet<String> = names.filter(|name| !Tombstone::reserves(name)).collect();
        let entry = |name| Secret { name, namespace: namespace.to_string(), ..Secret::default() };
        let secrets: Vec<Secret> = names.into_iter().map(entry).collect();
        naming(&header::UNREACHABLE, &unread.backends(), Json(secrets))
    }

    pub(super) async fn write_secret(
        &self,
        asked: &Asked,
        verb: Verb,
        audit: &mut Audit,
    ) -> Answer {
        let secret: Secret = asked.json()?;
        audit.target(&secret.name);
        let namespace = asked.namespace(&[&secret.namespace])?;
        audit.namespace(&namespace);
        let what = format!("secret {}", quoted(&secret.name));
        if !name::is_routable(&secret.name) || secret.name.contains("..") {
            let rule = "use letters, digits, `-`, `_` and single dots";
            return Err(ApiError::Invalid(format!("invalid name for the {what}: {rule}")));
        } else if Tombstone::reserves(&secret.name) {
            return Err(ApiError::Invalid(format!("the name of the {what} is reserved")));
        }

        let view = self.writer.read(&Scope::of(&namespace)).await;
        if asked.sites(&view.snapshot).all(|site| site.lacks(&namespace)) {
            return Err(unserved(asked, &view, &namespace));
        }
        let Stores { mut read, unread: mut lines } =
            stores(asked, &view, &namespace, view.config().timeouts.control).await;
        let is_anywhere = read.iter().any(|(_, names)| names.contains(&secret.name));
        let all_answer = lines.backends().is_empty();
        match verb {
            _ if read.is_empty() && all_answer => {
                let backends = listed(asked.sites(&view.snapshot).map(Site::name));
                return Err(ApiError::Unsupported(format!(
                    "none of these takes secrets: {backends}"
                )));
            }
            Verb::Create if is_anywhere => return Err(ApiError::Exists(what)),
            Verb::Update | Verb::Delete if !is_anywhere && all_answer => {
                return Err(ApiError::NotFound(what));
            }
            Verb::Delete => read.retain(|(_, names)| names.contains(&secret.name)),
            Verb::Create | Verb::Update => {}
        }

        let write = async |at: &Location, exists: bool| match verb {
            Verb::Delete => view.client(&at.backend)?.delete_secret(at, &secret.name).await,
            _ => view.client(&at.backend)?.put_secret(at, &secret, exists).await,
        };
        let writes: Vec<_> =
            read.iter().map(|(at, names)| write(at, names.contains(&secret.name))).collect();
        for ((at, _), result) in read.iter().zip(join_all(writes).await) {
            lines.note(at, result, if verb == Verb::Delete { "removed" } else { "stored" });
            self.inventory.nudge(at);
        }
        audit.backends = lines.into_result()?;
        Ok(StatusCode::ACCEPTED.into_response())
    }
}

async fn stores(asked: &Asked, view: &View, namespace: &Arc<str>, patience: Duration) -> Stores {
    let takes_them = |site: &&Site| site.config.takes_secrets && !site.lacks(namespace);
    let backends: Vec<&BackendName> =
        asked.sites(&view.snapshot).filter(takes_them).map(Site::name).collect();
    let read = async |backend: &str| {
        let (at, client) = (view.locate(backend, namespace)?, view.client(backend)?);
        let names = tokio::time::timeout(patience, client.secrets(&at)).await;
        let names = names.unwrap_or(Err(BackendError::Timeout(patience)));
        Ok(names.map_err(|error| error.in_public_terms(&at))?.map(|names| (at, names)))
    };
    let reads: Vec<_> = backends.iter().map(|backend| read(backend)).collect();
    let mut stores = Stores::default();
    for (backend, result) in backends.iter().zip(join_all(reads).await) {
        match result {
            Ok(store) => stores.read.extend(store),
            Err(error) => stores.unread.failed(backend, error),
        }
    }
    stores
}
