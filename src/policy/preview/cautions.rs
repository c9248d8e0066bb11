//! What a new routing file would do that no one function's changes show.

use crate::config::{Auth, Config, Role, User};
use crate::model::{Evidence, Function, Knowledge, Snapshot};

/// Tells `user` nothing of the functions and backends beyond their grant.
pub fn cautions(evidence: Evidence<'_>, config: &Config, user: &User) -> Vec<String> {
    let before = evidence.snapshot;
    let mut cautions = Vec::new();
    if let Some(caution) = lockout(config, user) {
        cautions.push(caution);
    }
    cautions.extend(moved_backends(&before.config, config, user));
    cautions.extend(missing_pins(before, config, user));
    let new_secrets = config
        .secrets
        .keys()
        .filter(|id| !before.config.secrets.contains_key(id) && user.has_namespace(&id.namespace));
    cautions.extend(new_secrets.map(|id| {
        format!("the secret {id} is written from its file, over what the backends have")
    }));
    // A domain may lead to any function.
    if user.is_unrestricted() {
        cautions.extend(moved_domains(&before.config, config));
    }
    let granted = before.backends.iter().filter(|backend| user.has_backend(backend.name()));
    cautions.extend(granted.filter_map(|backend| silence(evidence, backend.name())));
    cautions
}

fn silence(evidence: Evidence<'_>, backend: &str) -> Option<String> {
    match evidence.layout(backend) {
        Knowledge::Current => None,
        Knowledge::Unread(_) => Some(format!(
            "{backend} has not answered since this federator started. Only `faas-federated \
             restore` can bring back the functions that it alone holds, and `restore --dry-run` \
             lists them. Its other functions get new copies once it answers, or the file drops it"
        )),
        Knowledge::Partial(_) | Knowledge::Stale(_) => {
            Some(format!("{backend} is not answering, so the plan goes by its last listing"))
        }
    }
}

fn lockout(config: &Config, user: &User) -> Option<String> {
    let stays = user.role != Role::Admin
        || config.auth == Auth::None
        || config.auth.user(&user.name).is_some_and(|then| then.role == Role::Admin);
    (!stays).then(|| format!("you, {}, would no longer be an admin", user.name))
}

fn moved_backends(old: &Config, new: &Config, user: &User) -> impl Iterator<Item = String> {
    let known = new.backends.iter().filter(|backend| user.has_backend(&backend.name));
    known
        .filter(|backend| old.backend(&backend.name).is_some_and(|was| was.url != backend.url))
        .map(|backend| {
            format!("{} has a new URL; the plan assumes the same functions there", backend.name)
        })
}

fn missing_pins(before: &Snapshot, config: &Config, user: &User) -> Vec<String> {
    let mut cautions = Vec::new();
    for (id, release) in
        config.all_releases().into_iter().filter(|(id, _)| user.has_namespace(&id.namespace))
    {
        let function = before.function(&id.namespace, &id.name);
        let is_deployed = |function: &Function, tag: &str| {
            function.pinned_position(tag).is_some_and(|position| {
                function.revisions[position]
                    .own_instances()
                    .any(|instance| user.has_backend(instance.backend()))
            })
        };
        for (name, tag) in release.pins() {
            if !function.is_some_and(|function| is_deployed(function, tag)) {
                let why = if function.is_some_and(|function| !function.has_revisions()) {
                    "but it was deployed with revisions off"
                } else {
                    "which is not deployed"
                };
                cautions.push(format!("{name} of {id} names {tag}, {why}"));
            }
        }
    }
    cautions
}

fn moved_domains(old: &Config, new: &Config) -> impl Iterator<Item = String> {
    old.domains.iter().filter_map(|(host, from)| match new.domains.get(host) {
        Some(to) if from == to => None,
        Some(to) => Some(format!("{host} would reach {to}, in place of {from}")),
        None => Some(format!("{host} would no longer lead to {from}")),
    })
}
