//! A failed request to AWS, in words that name its cause.

use std::error::Error;
use std::fmt;

use aws_sdk_lambda::error::{ProvideErrorMetadata, SdkError};

#[derive(Clone, Debug)]
pub struct AwsError {
    /// The request, as IAM names it, such as `lambda:CreateFunction`.
    action: &'static str,
    /// AWS's name for the error. `None` if AWS gave no answer that names one.
    code: Option<String>,
    message: String,
}

impl AwsError {
    pub fn of<E>(action: &'static str, error: &SdkError<E>) -> Self
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        let message = match error.message() {
            Some(message) => message.to_owned(),
            None => {
                let causes =
                    std::iter::successors(Some::<&dyn Error>(error), |cause| (*cause).source());
                causes.map(ToString::to_string).collect::<Vec<String>>().join(": ")
            }
        };
        Self { action, code: error.code().map(str::to_owned), message }
    }

    pub fn code(&self) -> Option<&str> {
        self.code.as_deref()
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some("ResourceNotFoundException")
    }

    pub fn is_denied(&self) -> bool {
        self.code() == Some("AccessDeniedException")
    }

    /// Whether the function was busy, or had changed since it was read.
    pub fn is_conflict(&self) -> bool {
        matches!(self.code(), Some("ResourceConflictException" | "PreconditionFailedException"))
    }

    /// Whether the same request may succeed a moment later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self.code(),
            None | Some("TooManyRequestsException" | "ThrottlingException" | "ServiceException")
        )
    }
}

impl fmt::Display for AwsError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { action, code, message } = self;
        match code {
            Some(_) if self.is_denied() => {
                write!(formatter, "a right that {action} needs is missing: {message}")
            }
            Some(code) => write!(formatter, "{action} failed with {code}: {message}"),
            None => write!(formatter, "{action} failed: {message}"),
        }
    }
}

impl Error for AwsError {}
