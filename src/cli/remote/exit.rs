//! How a command ends when nothing has failed.

use std::process::ExitCode;

pub enum Outcome {
    Well,
    Attention,
}

impl Outcome {
    pub fn attention_if(needed: bool) -> Self {
        if needed { Self::Attention } else { Self::Well }
    }

    pub fn code(self) -> ExitCode {
        match self {
            Self::Well => ExitCode::SUCCESS,
            // 1 is an error, and 2 is clap's for bad usage.
            Self::Attention => ExitCode::from(3),
        }
    }
}
