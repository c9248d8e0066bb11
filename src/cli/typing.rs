//! Keeps a password or a secret off the screen while it is typed.

use std::io::{self, IsTerminal, Write};

use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};

/// While this lives, the terminal does not show what is typed.
pub struct HiddenTyping {
    before: Termios,
}

impl HiddenTyping {
    /// Asks for `what`. `None` if standard input is no terminal, so that nobody is typing.
    pub fn ask_for(what: &str) -> io::Result<Option<Self>> {
        if !io::stdin().is_terminal() {
            return Ok(None);
        }
        let before = tcgetattr(io::stdin())?;
        let mut hidden = before.clone();
        hidden.local_modes.remove(LocalModes::ECHO);
        tcsetattr(io::stdin(), OptionalActions::Now, &hidden)?;
        let typing = Self { before };
        writeln!(io::stderr(), "Type {what}, which is not shown. Then press Enter and Ctrl-D.")?;
        Ok(Some(typing))
    }
}

impl Drop for HiddenTyping {
    fn drop(&mut self) {
        // If the terminal has gone, there is nothing to restore.
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.before);
    }
}
