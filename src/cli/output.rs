//! Standard output, and warnings.

use std::io::{self, Write};

use super::CliError;

/// Unlike `println!`, it does not panic when the reader has gone.
pub fn print(text: &str) -> Result<(), CliError> {
    writeln!(io::stdout(), "{text}").map_err(CliError::Output)
}

/// A warning that nobody is left to read changes nothing.
pub fn warn(text: &str) {
    let _ = writeln!(io::stderr(), "warning: {text}");
}
