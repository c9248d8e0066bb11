//! Merges the copies of a function into the one entry that clients see.

use super::listed;
use super::resolve::Found;
use crate::config::BackendName;
use crate::model::Copy;
use crate::openfaas::{FunctionStatus, annotation};

/// faas-netes labels each function with its name.
const NAME_LABEL: &str = "faas_function";

/// How a caller sees each backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Hidden,
    Unreachable,
    Answering,
}

/// `None` if the caller can see no copy.
pub fn describe(
    found: Found<'_, '_>,
    sight: impl Fn(&BackendName) -> Sight,
) -> Option<FunctionStatus> {
    let function = found.function;
    let is_visible = |copy: &Copy| sight(copy.backend()) != Sight::Hidden;
    let revision = found.leader_among(|backend| sight(backend) != Sight::Hidden)?;

    let holders: Vec<&Copy> =
        revision.own_copies().map(AsRef::as_ref).filter(|copy| is_visible(copy)).collect();
    let mut status = holders.iter().rev().max_by_key(|copy| copy.precedence())?.status();
    let mut counted: Vec<&Copy> =
        revision.serving().map(|target| &*target.copy).filter(|copy| is_visible(copy)).collect();
    if counted.is_empty() {
        counted.clone_from(&holders);
    }
    let answering = counted.iter().filter(|copy| sight(copy.backend()) == Sight::Answering);
    status.available_replicas = answering.fold(0, |sum, copy| copy.available.saturating_add(sum));
    status.replicas = counted.iter().fold(0, |sum, copy| copy.replicas.saturating_add(sum));
    status.invocation_count = match found.revision {
        Some(_) => holders.iter().map(|copy| copy.invocations).sum(),
        None => {
            function.copies().filter(|copy| is_visible(copy)).map(|copy| copy.invocations).sum()
        }
    };

    status.name = match found.revision {
        Some(name) => format!("{}-{name}", function.id.name),
        None => function.id.name.to_string(),
    };
    status.namespace = function.id.namespace.to_string();
    if let Some(label) = status.labels.get_mut(NAME_LABEL) {
        label.clone_from(&status.name);
    }
    let backends = listed(holders.iter().map(|copy| copy.backend())).replace(' ', "");
    status.annotations.insert(annotation::BACKENDS.to_owned(), backends);
    if let Some(tag) = &revision.tag {
        status.annotations.insert(annotation::SHOWN_REVISION.to_owned(), tag.to_string());
    }
    Some(status)
}
