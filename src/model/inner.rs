//! What a backend that is itself a federator says of its own federation.

use serde::{Deserialize, Serialize};

/// With this federator, as many as a call may pass.
const MAX_DEPTH: usize = 7;
const MAX_BACKENDS: usize = 2_000;
const MAX_TEXT_BYTES: usize = 500;

/// It is also the answer to `GET /system/federation/tree`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InnerFederation {
    /// Its routing file's, which all its federators share.
    pub hash: String,
    pub is_file_rejected: bool,
    pub drift: usize,
    pub backends: Vec<InnerBackend>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InnerBackend {
    pub name: String,
    pub health: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inner: Option<InnerFederation>,
}

impl InnerFederation {
    /// Cuts it to a bounded size, and where it comes round to the federation with `own_hash`.
    /// Returns the path to that place, if there is one.
    pub fn trim(&mut self, own_hash: &str) -> Option<String> {
        self.trim_at(own_hash, 1, &mut { MAX_BACKENDS })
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
        for InnerBackend { name, health, reason, inner } in &mut self.backends {
            [&mut *name, health, reason].into_iter().for_each(shorten);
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

    /// The first thing that is wrong with it, if it is the backend `name`.
    pub fn trouble(&self, name: &str) -> Option<String> {
        let ill = self.backends.iter().find(|backend| backend.health != "healthy");
        match ill {
            Some(InnerBackend { name: own, health, reason, .. }) => {
                let colon = if reason.is_empty() { "" } else { ": " };
                Some(format!("{name}/{own} is {health}{colon}{reason}"))
            }
            None if self.is_file_rejected => {
                Some("it has rejected its routing file; see its own status".into())
            }
            None => (self.drift > 0).then(|| "it has drift; see its own status".into()),
        }
    }
}

fn shorten(text: &mut String) {
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
}
