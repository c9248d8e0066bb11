//! What a backend that is itself a federator says of its own federation.

use serde::{Deserialize, Serialize};
use strum::Display;

/// With this federator, as many as a call may pass.
const MAX_DEPTH: usize = 7;
const MAX_BACKENDS: usize = 2_000;
const MAX_TEXT_BYTES: usize = 500;

/// A federator's answer to `GET /system/federation/tree`: its backends, and theirs in turn.
///
/// An outer federator must [trim](Self::trim) the answer before keeping it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InnerFederation {
    /// The hash of its routing file, which all its federators share.
    pub hash: String,
    pub is_file_rejected: bool,
    pub drift: usize,
    pub backends: Vec<InnerBackend>,
}

/// One backend of an inner federation, as the inner federator's status describes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InnerBackend {
    pub name: String,
    pub health: Health,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inner: Option<InnerFederation>,
}

/// A backend's health in one word, as far as it concerns the user who asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Health {
    Healthy,
    /// Its listings take longer than `timeouts.list`.
    Slow,
    /// It is up, but cannot be listed in full, has a failing queue, or is a federator in trouble.
    Degraded,
    /// It is back, and its share of calls is rising.
    Returning,
    Down,
    /// It has not answered yet, or an inner federator has used a word that is not listed here.
    #[default]
    #[serde(other)]
    Unknown,
}

impl InnerFederation {
    /// Cuts the tree to a bounded size. A branch also ends where it is too deep, or comes round to
    /// the federation with `own_hash`. Returns the path to the first such place, such as
    /// `/paris/global`, if there is one.
    pub fn trim(&mut self, own_hash: &str) -> Option<String> {
        let mut room = MAX_BACKENDS;
        self.trim_at(own_hash, 1, &mut room)
    }

    fn trim_at(&mut self, own_hash: &str, depth: usize, room: &mut usize) -> Option<String> {
        shorten(&mut self.hash);
        if self.hash == own_hash || depth > MAX_DEPTH {
            self.backends.clear();
            return Some(String::new());
        }
        self.backends.truncate(*room);
        *room -= self.backends.len();
        let mut first_loop = None;
        for InnerBackend { name, reason, inner, .. } in &mut self.backends {
            shorten(name);
            shorten(reason);
            let rest = inner.as_mut().and_then(|inner| inner.trim_at(own_hash, depth + 1, room));
            first_loop = first_loop.or(rest.map(|rest| format!("/{name}{rest}")));
        }
        first_loop
    }

    /// How many levels of federators it has, itself included.
    pub fn depth(&self) -> u32 {
        1 + self
            .backends
            .iter()
            .filter_map(|backend| Some(backend.inner.as_ref()?.depth()))
            .max()
            .unwrap_or(0)
    }

    pub fn backend(&self, name: &str) -> Option<&InnerBackend> {
        self.backends.iter().find(|backend| backend.name.eq_ignore_ascii_case(name))
    }

    /// The first thing that is wrong with this federation. `name` is its name as our backend.
    pub fn trouble(&self, name: &str) -> Option<String> {
        let ill = self.backends.iter().find(|backend| backend.health != Health::Healthy);
        match ill {
            Some(InnerBackend { name: inner_name, health, reason, .. }) => {
                let colon = if reason.is_empty() { "" } else { ": " };
                Some(format!("{name}/{inner_name} is {health}{colon}{reason}"))
            }
            None if self.is_file_rejected => Some(
                "it has rejected its routing file; see its own status, with `faas-federated \
                 status --gateway URL`"
                    .into(),
            ),
            None => (self.drift > 0).then(|| {
                "it has drift; see its own status, with `faas-federated status --gateway URL`"
                    .into()
            }),
        }
    }
}

fn shorten(text: &mut String) {
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
}
