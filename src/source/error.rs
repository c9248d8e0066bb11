//! What is wrong with a routing file, in one line that holds no secret.

use crate::openfaas::name::quoted;

/// Reads `FILE:LINE: cause`, or `FILE: cause` where no one line is to blame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

/// An error or a warning that does not know its file yet.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub(super) struct Diagnostic {
    pub line: Option<u64>,
    pub cause: String,
}

impl Diagnostic {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into() }
    }

    pub fn at(line: u64, cause: impl Into<String>) -> Self {
        Self { line: Some(line), cause: cause.into() }
    }

    pub fn by_line(self) -> ConfigError {
        let line = self.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        ConfigError(format!("{line}{}", self.cause))
    }

    pub fn within(self, file: &str) -> ConfigError {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        ConfigError(format!("{file}{line}: {}", self.cause).replace(char::is_control, " "))
    }
}

/// A name from the file, quoted. It is cut where a slip such as `{password:hunter2}` would
/// make a secret part of it.
pub(super) fn shown(name: &str) -> String {
    match name.split_inclusive([':', '=', '$', ' ']).next() {
        Some(start) if start != name => quoted(&format!("{start}…")),
        _ => quoted(name),
    }
}

/// The end of a message about an unknown name: the nearest choice, else all of a few.
pub(super) fn suggestion<'a>(unknown: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    const NEAR: f64 = 0.8;
    const LISTED: usize = 16;
    let unknown: String = unknown.chars().take(64).flat_map(char::to_lowercase).collect();
    let choices: Vec<&str> = choices.into_iter().collect();
    let likeness = |choice: &str| match strsim::osa_distance(&unknown, choice) {
        0 => 2.0,
        1 => 1.0,
        _ => strsim::jaro_winkler(&unknown, choice),
    };
    // Reversed, so that the first of several equally near ones wins.
    let scored = choices.iter().rev().map(|choice| (likeness(choice), choice));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score >= NEAR => format!(" (did you mean `{nearest}`?)"),
        Some(_) if choices.len() <= LISTED => format!(" (choices: {})", choices.join(", ")),
        _ => String::new(),
    }
}

/// The innermost cause, which says what happened without repeating the URL.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
