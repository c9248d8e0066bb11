//! The state that is carried from one section to the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::BackendName;
use crate::openfaas::TextMap;
use crate::source::error::{Diagnostic, shown, suggestion};
use crate::source::files::NamedFiles;
use crate::source::yaml::Text;

const MAX_WARNINGS: usize = 100;

/// What the checks of one file share: the files that it names, its backends and its warnings.
pub struct Validator<'a> {
    pub files: NamedFiles<'a>,
    /// The backends that the file may name, with their labels.
    pub backends: BTreeMap<BackendName, TextMap>,
    /// The team whose routes are being checked. `None` for the main file.
    pub team: Option<Arc<str>>,
    warnings: Vec<Diagnostic>,
}

impl<'a> Validator<'a> {
    pub fn new(files: NamedFiles<'a>) -> Self {
        Self { files, backends: BTreeMap::new(), team: None, warnings: Vec::new() }
    }

    /// `warning` is only worded while there is room for it.
    pub fn warn(&mut self, warning: impl FnOnce() -> Diagnostic) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning());
        }
    }

    pub fn backend(&self, name: &Text) -> Result<BackendName, Diagnostic> {
        let known = self.backends.get_key_value(name.to_ascii_lowercase().as_str());
        known.map(|(name, _)| name.clone()).ok_or_else(|| {
            let hint = suggestion(name, self.backends.keys().map(|known| &**known));
            let what = if self.team.is_some() { "the team has no" } else { "unknown" };
            name.diagnostic(format!("{what} backend {}{hint}", shown(name)))
        })
    }

    /// The warnings as text, in the order of their lines.
    pub fn into_warnings(mut self, file_name: &str) -> Vec<String> {
        self.warnings.sort_by_key(|warning| warning.line);
        self.warnings.into_iter().map(|warning| warning.within(file_name).to_string()).collect()
    }
}
