//! Standard output, and warnings.

use std::io::{self, Write};

use super::CliError;

/// Prints a line. Unlike `println!`, this does not panic when the reader has gone.
pub fn print(text: &str) -> Result<(), CliError> {
    writeln!(io::stdout(), "{text}").map_err(CliError::Output)
}

/// Prints a warning to standard error. The command goes on even if the warning cannot be written.
pub fn warn(text: &str) {
    let _ = writeln!(io::stderr(), "warning: {text}");
}
