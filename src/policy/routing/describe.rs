//! Merges the copies of a function into the one entry that clients see.

use super::resolve::Found;
use crate::config::BackendName;
use crate::model::Instance;
use crate::openfaas::name::listed;
use crate::openfaas::{FunctionStatus, annotation};

/// faas-netes labels each function with its name.
const NAME_LABEL: &str = "faas_function";

/// How a caller sees each backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Hidden,
    Unreachable,
    Answering,
}

/// `None` if the caller can see no copy.
pub fn describe(
    found: Found<'_, '_>,
    visibility: impl Fn(&BackendName) -> Visibility,
) -> Option<FunctionStatus> {
    let function = found.function;
    let is_visible = |instance: &Instance| visibility(instance.backend()) != Visibility::Hidden;
    let revision =
        found.main_revision_among(|backend| visibility(backend) != Visibility::Hidden)?;

    let holders: Vec<&Instance> = revision
        .own_instances()
        .map(AsRef::as_ref)
        .filter(|instance| is_visible(instance))
        .collect();
    let mut status = holders.iter().rev().max_by_key(|instance| instance.precedence())?.status();
    let mut counted: Vec<&Instance> = revision
        .targets()
        .map(|target| &*target.instance)
        .filter(|instance| is_visible(instance))
        .collect();
    if counted.is_empty() {
        counted.clone_from(&holders);
    }
    let answering =
        counted.iter().filter(|instance| visibility(instance.backend()) == Visibility::Answering);
    status.available_replicas =
        answering.fold(0, |sum, instance| instance.available.saturating_add(sum));
    status.replicas = counted.iter().fold(0, |sum, instance| instance.replicas.saturating_add(sum));
    status.invocation_count = match found.revision {
        Some(_) => holders.iter().map(|instance| instance.invocations).sum(),
        None => function
            .instances()
            .filter(|instance| is_visible(instance))
            .map(|instance| instance.invocations)
            .sum(),
    };

    status.name = match found.revision {
        Some(name) => format!("{}-{name}", function.id.name),
        None => function.id.name.to_string(),
    };
    status.namespace = function.id.namespace.to_string();
    if let Some(label) = status.labels.get_mut(NAME_LABEL) {
        label.clone_from(&status.name);
    }
    let backends = listed(holders.iter().map(|instance| instance.backend())).replace(' ', "");
    status.annotations.insert(annotation::BACKENDS.to_owned(), backends);
    if let Some(tag) = &revision.tag {
        status.annotations.insert(annotation::SHOWN_REVISION.to_owned(), tag.to_string());
    }
    Some(status)
}
