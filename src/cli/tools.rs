//! The small commands that need no network.

use std::io::{self, Write};
use std::path::Path;

use super::CliError;
use super::output::print;
use super::typing::HiddenTyping;
use crate::auth;
use crate::config::Team;
use crate::source;
use crate::source::Secrets;

pub fn check(file: &Path, secrets: Secrets) -> Result<(), CliError> {
    let config = source::load(file, secrets)?;
    if let Some(refusal) = config.teams.iter().flat_map(Team::refusals).next() {
        return Err(CliError::Team(refusal));
    }
    let of_teams = config.teams.iter().flat_map(|team| &team.sets).flat_map(|set| &set.warnings);
    for warning in config.warnings.iter().chain(of_teams) {
        writeln!(io::stderr(), "warning: {warning}").map_err(CliError::Output)?;
    }
    let backends = config.backends.len();
    let routes = config.route_count();
    let hash = &config.hash;
    print(&format!(
        "{} is valid: backends {backends}, routes {routes}, hash {hash}",
        file.display()
    ))
}

/// Makes a random password that is short enough to type.
pub fn new_password() -> Result<String, CliError> {
    Ok(source::new_key()?.chars().take(24).collect())
}

pub fn hash_password() -> Result<(), CliError> {
    let _typing = HiddenTyping::ask_for("the password").map_err(CliError::Output)?;
    let password = source::read_password("standard input", Ok(io::stdin()))?;
    print(&auth::hash_password(password.expose())?)
}
