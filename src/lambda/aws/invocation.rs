//! Sends one event to one version of a function, once, and tells whether the function ran.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use aws_sdk_lambda::config::interceptors::BeforeTransmitInterceptorContextRef;
use aws_sdk_lambda::config::timeout::TimeoutConfig;
use aws_sdk_lambda::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_lambda::error::{BoxError, SdkError};
use aws_sdk_lambda::operation::invoke::{InvokeError, InvokeOutput};
use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::{Client, Config};
use serde::Deserialize;

use super::AwsError;
use crate::lambda::envelope::{self, Event, Reply};
use crate::openfaas::name;

/// Lambda's own timeout should end a call first, so the provider waits this much longer.
const GRACE: Duration = Duration::from_secs(15);

/// The errors with which Lambda refuses an event before any code has it, by how their names start.
/// Only the name tells: a 502 may be a refusal, or may follow a run.
const REFUSALS: [&str; 18] = [
    "AccessDenied",
    "CodeArtifactUser",
    "EC2",
    "ENI",
    "ExpiredToken",
    "IncompleteSignature",
    "InvalidParameterValue",
    "InvalidRequestContent",
    "InvalidSecurityGroupID",
    "InvalidSignature",
    "InvalidSubnetID",
    "KMS",
    "RecursiveInvocation",
    "ResourceConflict",
    "ResourceNotFound",
    "ResourceNotReady",
    "SubnetIPAddressLimitReached",
    "UnrecognizedClient",
];

pub struct Invoker {
    /// Its retries must be off. With them, a call whose answer is lost runs again.
    client: Client,
}

/// What came of an event.
pub enum InvokeOutcome {
    /// The shim has replied, and its reply says whether the function ran.
    Replied(Reply),
    /// Lambda has no room for the call now. It did not run.
    Throttled,
    /// The event is larger than Lambda takes. It did not run.
    TooLarge,
    /// Lambda did not get the event, or has refused it. It did not run.
    Refused(AwsError),
    /// The request to Lambda has failed, and the function may have run.
    Unanswered(AwsError),
    /// The event reached the image, but no reply of the shim's came back. The text says why.
    Crashed(String),
    /// The secret with this name has been deleted, so the event was not sent.
    LacksSecret(String),
}

impl Invoker {
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// `timeout` is how long Lambda lets the version run.
    pub async fn invoke(
        &self,
        name: &str,
        version: u64,
        timeout: Duration,
        event: Event,
    ) -> InvokeOutcome {
        let payload = match serde_json::to_vec(&event) {
            Ok(payload) if payload.len() <= envelope::MAX_BYTES => payload,
            _ => return InvokeOutcome::TooLarge,
        };
        drop(event);
        let timeouts = TimeoutConfig::builder().operation_timeout(timeout + GRACE).build();
        let transmission = Transmission::default();
        let request = self
            .client
            .invoke()
            .function_name(name)
            .qualifier(version.to_string())
            .payload(Blob::new(payload))
            .customize()
            .config_override(Config::builder().timeout_config(timeouts))
            .interceptor(transmission.clone());
        match Box::pin(request.send()).await {
            Ok(output) => of_output(&output),
            Err(error) => of_error(&error, transmission.has_begun.load(Ordering::Acquire)),
        }
    }
}

fn of_output(output: &InvokeOutput) -> InvokeOutcome {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct FunctionError {
        error_type: String,
    }

    let payload = output.payload().map_or(&[][..], Blob::as_ref);
    if output.function_error().is_none()
        && let Ok(reply) = serde_json::from_slice(payload)
    {
        return InvokeOutcome::Replied(reply);
    }
    // Only the error's type is kept. Its message may quote the event, with the secrets in it.
    InvokeOutcome::Crashed(match serde_json::from_slice(payload) {
        Ok(FunctionError { error_type }) if name::is_routable(&error_type) => {
            format!("Lambda reports {error_type}")
        }
        _ => "the answer is not the shim's".to_owned(),
    })
}

fn of_error(error: &SdkError<InvokeError>, was_transmitted: bool) -> InvokeOutcome {
    let worded = AwsError::of("lambda:InvokeFunction", error);
    let is_refusal = |code: &str| REFUSALS.iter().any(|start| code.starts_with(start));
    match worded.code() {
        Some("TooManyRequestsException") => InvokeOutcome::Throttled,
        Some("RequestTooLargeException" | "RequestEntityTooLargeException") => {
            InvokeOutcome::TooLarge
        }
        Some(code) if is_refusal(code) => InvokeOutcome::Refused(worded),
        None if !was_transmitted || could_not_connect(error) => InvokeOutcome::Refused(worded),
        _ => InvokeOutcome::Unanswered(worded),
    }
}

/// Whether DNS, TCP or TLS failed, so that no byte of the request was sent.
fn could_not_connect(error: &(dyn Error + 'static)) -> bool {
    let causes = std::iter::successors(Some(error), |cause| (*cause).source());
    causes.filter_map(<dyn Error>::downcast_ref::<reqwest::Error>).any(reqwest::Error::is_connect)
}

/// Notes that the SDK has begun to send a request. An error before that, such as a lack of
/// credentials, proves that nothing ran.
#[derive(Clone, Debug, Default)]
struct Transmission {
    has_begun: Arc<AtomicBool>,
}

impl Intercept for Transmission {
    fn name(&self) -> &'static str {
        "Transmission"
    }

    fn read_before_transmit(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        self.has_begun.store(true, Ordering::Release);
        Ok(())
    }
}
