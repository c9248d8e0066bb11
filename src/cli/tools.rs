//! The small commands that need no network.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use super::CliError;
use super::output::print;
use crate::auth;
use crate::config::{self, Secrets, Team};

pub fn check(file: &Path, secrets: Secrets) -> Result<(), CliError> {
    let config = config::load(file, secrets)?;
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

/// 256 random bits, as hex.
pub fn new_key() -> Result<String, CliError> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| CliError::Random)?;
    Ok(data_encoding::HEXLOWER.encode(&bytes))
}

/// Short enough to type.
pub fn new_password() -> Result<String, CliError> {
    Ok(new_key()?.chars().take(24).collect())
}

pub fn hash_password() -> Result<(), CliError> {
    if io::stdin().is_terminal() {
        let prompt = "Type the password, which is shown, then Enter and Ctrl-D.";
        writeln!(io::stderr(), "{prompt}").map_err(CliError::Output)?;
    }
    let password = config::read_password("standard input", Ok(io::stdin()))?;
    print(&auth::hash_password(password.expose())?)
}
