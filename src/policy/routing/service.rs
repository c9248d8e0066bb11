//! Finds the functions that no copy can serve, and says what hinders each copy.

use strum::IntoStaticStr;

use crate::config::BackendName;
use crate::model::{Failure, Function, InstanceState, Readiness, Revision, Snapshot};

/// Why one copy cannot serve a call now.
#[derive(Clone, Copy, Debug, thiserror::Error, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Hindrance {
    #[error("the backend is down")]
    BackendDown,
    #[error(transparent)]
    #[strum(transparent)]
    Failing(Failure),
    #[error("no replica is ready")]
    Starting,
    #[error("its container is not running")]
    Stopped,
}

/// A function whose calls all fail now, with the copies that would take them.
pub struct Unserved<'a> {
    /// Empty if no revision is current, or no copy is on duty.
    pub copies: Vec<(&'a BackendName, Hindrance)>,
}

/// Looks at the revisions that share the calls which name none. `ill_health` gives what probes and
/// calls have shown of a copy. A copy that is only asleep can serve.
pub fn unserved<'a>(
    snapshot: &Snapshot,
    function: &'a Function,
    ill_health: impl Fn(&Revision, &InstanceState) -> Option<Hindrance>,
) -> Option<Unserved<'a>> {
    let mut copies = Vec::new();
    for position in function.table.current.sharers() {
        let revision = &function.revisions[position];
        for target in revision.targets() {
            let hindrance = match (ill_health(revision, target), unreadiness(snapshot, target)) {
                (Some(Hindrance::BackendDown), _) => Hindrance::BackendDown,
                // A copy's calls fail because it is not running, and not the other way round.
                (_, Some(hindrance)) | (Some(hindrance), None) => hindrance,
                (None, None) => return None,
            };
            copies.push((target.instance.backend(), hindrance));
        }
    }
    Some(Unserved { copies })
}

fn unreadiness(snapshot: &Snapshot, target: &InstanceState) -> Option<Hindrance> {
    let capabilities = || snapshot.backends.capabilities(target.instance.backend());
    match target.readiness {
        Readiness::Starting => Some(Hindrance::Starting),
        Readiness::Cold if capabilities().no_replicas_means_dead => Some(Hindrance::Stopped),
        Readiness::Cold | Readiness::Ready => None,
    }
}

impl Unserved<'_> {
    /// One word for what hinders the preferred copy.
    pub fn cause(&self) -> &'static str {
        self.copies.first().map_or("no_copy", |(_, hindrance)| hindrance.into())
    }
    /// The causes in words, for a user who sees only some backends.
    pub fn describe(&self, sees: impl Fn(&BackendName) -> bool) -> String {
        let mut text = "no copy can serve it".to_owned();
        for (backend, hindrance) in self.copies.iter().filter(|(backend, _)| sees(backend)) {
            let sentence = format!(". On {backend}, {hindrance}");
            // Several revisions may be hindered in the same way.
            if !text.contains(&sentence) {
                text += &sentence;
            }
        }
        if self.copies.is_empty() {
            text += ", since it has no current revision or no copy that may take calls";
        }
        text
    }
}
