//! Lambda's control requests. Each waits for its turn, so that the provider keeps within AWS's rates.

use std::error::Error;
use std::num::NonZeroU32;
use std::time::Duration;

use aws_sdk_lambda::Client;
use aws_sdk_lambda::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_lambda::types::{
    Architecture, Environment, FunctionCode, FunctionConfiguration, PackageType,
};
use governor::{DefaultDirectRateLimiter, Quota};

use super::AwsError;
use crate::lambda::spec::Spec;

/// AWS allows an account 15 of these a second in each region. The provider sends 5 a second, plus a
/// burst of 5, which leaves room for the account's other tools. Only the lease's holder sends them.
const WRITES_A_SECOND: NonZeroU32 = NonZeroU32::new(5).unwrap();
/// AWS allows 100 `GetFunction` a second.
const READS_A_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();
/// The pauses before a request is sent again, after throttling or an error of AWS's own.
const RETRY_PAUSES_MS: [u64; 4] = [500, 1000, 2000, 4000];

pub struct Control {
    /// Its own retries are off, since they would not wait for their turn.
    client: Client,
    /// The role that functions run as.
    role: String,
    architecture: Architecture,
    writes: DefaultDirectRateLimiter,
    reads: DefaultDirectRateLimiter,
}

/// A function, or one version of it, as Lambda has it now.
pub struct Found {
    pub configuration: FunctionConfiguration,
    pub image: Option<String>,
}

impl Control {
    pub fn new(client: Client, role: String, architecture: Architecture) -> Self {
        Self {
            client,
            role,
            architecture,
            writes: DefaultDirectRateLimiter::direct(Quota::per_second(WRITES_A_SECOND)),
            reads: DefaultDirectRateLimiter::direct(Quota::per_second(READS_A_SECOND)),
        }
    }

    /// Reads one version, or else the draft that Lambda calls `$LATEST`. `None` if it does not exist.
    pub async fn find(&self, name: &str, version: Option<u64>) -> Result<Option<Found>, AwsError> {
        let request =
            self.client.get_function().function_name(name).set_qualifier(qualifier(version));
        match send("lambda:GetFunction", &self.reads, || request.clone().send()).await {
            Ok(answer) => {
                let image = answer.code.and_then(|code| code.image_uri);
                let blank = || FunctionConfiguration::builder().build();
                Ok(Some(Found { configuration: answer.configuration.unwrap_or_else(blank), image }))
            }
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn create(&self, name: &str, spec: &Spec, description: &str) -> Result<(), AwsError> {
        let request = self
            .client
            .create_function()
            .function_name(name)
            .package_type(PackageType::Image)
            .code(FunctionCode::builder().image_uri(&spec.image).build())
            .architectures(self.architecture.clone())
            .description(description)
            .role(&self.role)
            .environment(environment(spec))
            .memory_size(spec.memory_mb)
            .timeout(timeout_seconds(spec));
        send("lambda:CreateFunction", &self.writes, || request.clone().send()).await.map(drop)
    }

    /// Like the writes below, this fails with a conflict if the draft has changed since it was `seen`.
    pub async fn set_image(&self, name: &str, seen: &Found, spec: &Spec) -> Result<(), AwsError> {
        let request = self
            .client
            .update_function_code()
            .function_name(name)
            .set_revision_id(seen.configuration.revision_id.clone())
            .image_uri(&spec.image)
            .architectures(self.architecture.clone());
        send("lambda:UpdateFunctionCode", &self.writes, || request.clone().send()).await.map(drop)
    }

    pub async fn set_settings(
        &self,
        name: &str,
        seen: &Found,
        spec: &Spec,
        description: &str,
    ) -> Result<(), AwsError> {
        let request = self
            .client
            .update_function_configuration()
            .function_name(name)
            .set_revision_id(seen.configuration.revision_id.clone())
            .description(description)
            .role(&self.role)
            .environment(environment(spec))
            .memory_size(spec.memory_mb)
            .timeout(timeout_seconds(spec));
        let action = "lambda:UpdateFunctionConfiguration";
        send(action, &self.writes, || request.clone().send()).await.map(drop)
    }

    /// Freezes the draft as a version, and returns the version's number if Lambda gives one.
    pub async fn publish(&self, name: &str, seen: &Found) -> Result<Option<u64>, AwsError> {
        let request = self.client.publish_version().function_name(name);
        let request = request.set_revision_id(seen.configuration.revision_id.clone());
        let answer = send("lambda:PublishVersion", &self.writes, || request.clone().send()).await?;
        Ok(answer.version().and_then(|number| number.parse().ok()))
    }

    pub async fn versions(&self, name: &str) -> Result<Vec<u64>, AwsError> {
        let mut versions = Vec::new();
        let mut request = self.client.list_versions_by_function().function_name(name);
        loop {
            let action = "lambda:ListVersionsByFunction";
            let page = send(action, &self.writes, || request.clone().send()).await?;
            let numbers = page.versions().iter().filter_map(|listed| listed.version());
            versions.extend(numbers.filter_map(|number| number.parse::<u64>().ok()));
            match page.next_marker {
                Some(marker) => request = request.marker(marker),
                None => return Ok(versions),
            }
        }
    }

    /// Deletes a function with all its versions.
    pub async fn delete_function(&self, name: &str) -> Result<(), AwsError> {
        self.delete(name, None).await
    }

    pub async fn delete_version(&self, name: &str, version: u64) -> Result<(), AwsError> {
        self.delete(name, Some(version)).await
    }

    /// What is already gone counts as deleted.
    async fn delete(&self, name: &str, version: Option<u64>) -> Result<(), AwsError> {
        let request =
            self.client.delete_function().function_name(name).set_qualifier(qualifier(version));
        match send("lambda:DeleteFunction", &self.writes, || request.clone().send()).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }
}

async fn send<T, E, Sending>(
    action: &'static str,
    rate: &DefaultDirectRateLimiter,
    request: impl Fn() -> Sending,
) -> Result<T, AwsError>
where
    E: ProvideErrorMetadata + Error + 'static,
    Sending: Future<Output = Result<T, SdkError<E>>>,
{
    let mut pauses = RETRY_PAUSES_MS.into_iter();
    loop {
        rate.until_ready().await;
        let error = match Box::pin(request()).await {
            Ok(answer) => return Ok(answer),
            Err(error) => AwsError::of(action, &error),
        };
        match pauses.next() {
            Some(pause) if error.is_transient() => {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(pause..2 * pause))).await;
            }
            _ => return Err(error),
        }
    }
}

fn qualifier(version: Option<u64>) -> Option<String> {
    version.map(|number| number.to_string())
}

/// An update must send the environment even if it is empty, or Lambda keeps the old variables.
fn environment(spec: &Spec) -> Environment {
    Environment::builder()
        .set_variables(Some(spec.environment.clone().into_iter().collect()))
        .build()
}

fn timeout_seconds(spec: &Spec) -> i32 {
    spec.timeout.as_secs_f64().ceil() as i32
}
