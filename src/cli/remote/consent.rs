//! Asks before a command changes what it has listed.

use std::io::{self, IsTerminal, Write};

use super::RemoteError;

#[derive(clap::Args)]
pub struct Consent {
    /// Go ahead without asking
    #[arg(short, long)]
    pub yes: bool,

    /// Only list what would be done
    #[arg(long, conflicts_with = "yes")]
    pub dry_run: bool,
}

impl Consent {
    /// Fails unless the user agrees, or has passed `--yes`.
    ///
    /// `verb` and `done` are as in "to remove these" and "nothing was removed".
    pub fn ask(
        &self,
        question: &str,
        verb: &'static str,
        done: &'static str,
    ) -> Result<(), RemoteError> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(RemoteError::NoTerminal(verb));
        }
        write!(io::stderr(), "{question} [y/N] ")?;
        let mut answer = String::new();
        let was_read = io::stdin().read_line(&mut answer).is_ok();
        let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        if was_read && agrees { Ok(()) } else { Err(RemoteError::Declined(done)) }
    }
}
