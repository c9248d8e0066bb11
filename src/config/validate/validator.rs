//! The state that is carried from one section to the next.

use std::collections::BTreeSet;

use crate::config::BackendName;
use crate::config::error::{Fault, shown, suggestion};
use crate::config::files::Files;
use crate::config::yaml::Text;

const MAX_WARNINGS: usize = 100;

pub struct Context<'a> {
    pub files: Files<'a>,
    pub backends: BTreeSet<BackendName>,
    warnings: Vec<Fault>,
}

impl<'a> Context<'a> {
    pub fn new(files: Files<'a>) -> Self {
        Self { files, backends: BTreeSet::new(), warnings: Vec::new() }
    }

    /// `warning` is only worded while there is room for it.
    pub fn warn(&mut self, warning: impl FnOnce() -> Fault) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning());
        }
    }

    pub fn backend(&self, name: &Text) -> Result<BackendName, Fault> {
        self.backends.get(name.to_ascii_lowercase().as_str()).cloned().ok_or_else(|| {
            let hint = suggestion(name, self.backends.iter().map(|known| &**known));
            name.fault(format!("unknown backend {}{hint}", shown(name)))
        })
    }

    /// In the order of their lines.
    pub fn into_warnings(mut self, file_name: &str) -> Vec<String> {
        self.warnings.sort_by_key(|warning| warning.line);
        self.warnings.into_iter().map(|warning| warning.within(file_name).to_string()).collect()
    }
}
