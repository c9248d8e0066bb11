//! Standard output.

use std::io::{self, Write};

use super::CliError;

/// Unlike `println!`, it does not panic when the reader has gone.
pub fn print(text: &str) -> Result<(), CliError> {
    writeln!(io::stdout(), "{text}").map_err(CliError::Output)
}
