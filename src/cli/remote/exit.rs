//! How a command ends when nothing has failed.

use std::process::ExitCode;

/// What a command found, which decides its exit code: 0, or 3 for something that needs attention.
pub enum Exit {
    Success,
    NeedsAttention,
}

impl Exit {
    pub fn attention_if(needed: bool) -> Self {
        if needed { Self::NeedsAttention } else { Self::Success }
    }

    pub fn code(self) -> ExitCode {
        match self {
            Self::Success => ExitCode::SUCCESS,
            // 1 is an error, and 2 is clap's for bad usage.
            Self::NeedsAttention => ExitCode::from(3),
        }
    }
}
