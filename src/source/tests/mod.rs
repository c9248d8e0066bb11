//! The loader, from text to values and messages.
//!
//! `values` and `errors` load text alone, and `files` adds the files that it names. `environment`
//! tests faas-federation's variables, `watching` tests reloads, and `version_1` the frozen samples.

mod environment;
mod errors;
mod files;
mod values;
mod version_1;
mod watching;

use super::load_offline;
use crate::config::Config;

const BACKENDS: &str = "backends: {east: {url: 'http://east'}, west: {url: 'http://west'}}";

/// Adds the required keys that `text` lacks after it, so that its lines keep their numbers.
fn completed(text: &str) -> String {
    let has = |key: &str| text.lines().any(|line| line.starts_with(key));
    let auth =
        if has("auth:") { "" } else { "auth: {users: {al: {password_file: p, role: admin}}}" };
    let backends = if has("backends:") { "" } else { BACKENDS };
    format!("{text}\n{auth}\n{backends}\n")
}

fn config(text: &str) -> Config {
    load_offline(completed(text).as_bytes()).unwrap()
}

/// The message after `the uploaded file:`.
fn error_of(whole_file: &str) -> String {
    let error = load_offline(whole_file.as_bytes()).expect_err(whole_file).to_string();
    error.strip_prefix("the uploaded file:").unwrap().to_owned()
}
