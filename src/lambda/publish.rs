//! Takes Lambda from whatever it has to a version of one deploy that is known to start.
//!
//! Every step changes only the function's draft, which takes no calls. So the steps may be cut off,
//! or be run again from the first by another replica, at any time.

use std::time::Duration;

use aws_sdk_lambda::types::{LastUpdateStatus, State};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::aws::{AwsError, Found, Invocation};
use super::envelope::Reply;
use super::records::{FunctionRecord, Live};
use super::spec::{START_TIME, Spec, SpecError};
use super::state::Replica;
use crate::openfaas::FunctionId;

/// How often the steps start over because something else has changed the function.
const MAX_RESTARTS: u32 = 5;
/// The longest that Lambda may work on one step. A large image takes it minutes.
const STEP_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A ping may take the shim's whole wait for the watchdog, after Lambda has started the shim.
const PING_TIMEOUT: Duration = START_TIME.saturating_add(Duration::from_secs(20));
const MAX_THROTTLED_PINGS: u32 = 5;

/// Why a deploy has not become a version that starts.
#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    #[error(transparent)]
    Spec(#[from] SpecError),
    #[error(transparent)]
    Aws(#[from] AwsError),
    /// Lambda took a write, and later gave this reason why it could not carry it out.
    #[error("Lambda could not prepare the function: {0}")]
    Unprepared(String),
    #[error("Lambda was still preparing the function after {} minutes", STEP_TIMEOUT.as_secs() / 60)]
    Slow,
    #[error("something else keeps changing the function on Lambda")]
    Overtaken,
    #[error(
        "the new version does not start: {0}. Its image needs the shim as its entry point, and the \
         watchdog as its command"
    )]
    DoesNotStart(String),
    #[error("Lambda had no room to start the new version. Check the account's concurrency limit")]
    Throttled,
    #[error("the function's secrets are larger together than the 4.5 MiB that a call can carry")]
    LargeSecrets,
}

impl PublishError {
    fn is_race(&self) -> bool {
        match self {
            Self::Aws(error) => error.is_conflict() || error.is_not_found(),
            other => matches!(other, Self::Overtaken),
        }
    }
}

/// Returns the new version. It takes no calls until it is written to the function's record.
pub async fn publish(replica: &Replica, record: &FunctionRecord) -> Result<Live, PublishError> {
    let id = record.deployment.id();
    let steps = Steps {
        replica,
        name: replica.lambda_name(&id),
        spec: Spec::of(&record.deployment, &replica.region)?,
        description: format!("{id}, deploy {:016x}", record.deploy_id),
        has_live_version: record.live.is_some(),
    };
    let mut restarts = 0;
    let version = loop {
        match steps.make_version().await {
            Err(error) if error.is_race() && restarts < MAX_RESTARTS => restarts += 1,
            result => break result?,
        }
    };
    let live = Live {
        version,
        deploy_id: record.deploy_id,
        secrets: record.deployment.secrets.clone(),
        timeout_seconds: steps.spec.timeout.as_secs(),
        is_active: true,
        pinged_at: Timestamp::now(),
    };
    prove_start(replica, &id, &live).await?;
    Ok(live)
}

/// Deletes the versions before `current`. The `previous` version stays, since it may have calls in
/// flight, and other replicas send it more until their next poll.
pub async fn prune(
    replica: &Replica,
    id: &FunctionId,
    current: u64,
    previous: Option<u64>,
) -> Result<(), AwsError> {
    let name = replica.lambda_name(id);
    for version in replica.control.versions(&name).await? {
        if version < current && Some(version) != previous {
            replica.control.delete(&name, Some(version)).await?;
        }
    }
    Ok(())
}

/// One deploy on its way to becoming a version.
struct Steps<'a> {
    replica: &'a Replica,
    /// The function's name on Lambda.
    name: String,
    spec: Spec,
    /// Written with the settings, which come last. It shows that a draft is this deploy's.
    description: String,
    has_live_version: bool,
}

impl Steps<'_> {
    async fn make_version(&self) -> Result<u64, PublishError> {
        let Self { replica, name, spec, description, .. } = self;
        let control = &replica.control;
        match self.settled(None).await? {
            None => control.create(name, spec, description).await?,
            // A function whose creation has failed can only be made anew.
            Some(draft) if has_failed(&draft) && !self.has_live_version => {
                control.delete(name, None).await?;
                control.create(name, spec, description).await?;
            }
            Some(draft) => {
                // This is sent even for the same image name, whose tag may have moved.
                control.set_image(name, &draft, spec).await?;
                let draft = self.prepared(None).await?;
                control.set_settings(name, &draft, spec, description).await?;
            }
        }
        let draft = self.prepared(None).await?;
        let is_this_deploy = draft.configuration.description() == Some(description)
            && draft.image.as_ref() == Some(&spec.image);
        if !is_this_deploy {
            return Err(PublishError::Overtaken);
        }
        let version = control.publish(name, &draft).await?.ok_or(PublishError::Overtaken)?;
        self.prepared(Some(version)).await?;
        Ok(version)
    }

    /// Waits until Lambda has carried out the last write.
    async fn prepared(&self, version: Option<u64>) -> Result<Found, PublishError> {
        let found = self.settled(version).await?.ok_or(PublishError::Overtaken)?;
        let configuration = &found.configuration;
        let reason = if configuration.last_update_status() == Some(&LastUpdateStatus::Failed) {
            configuration.last_update_status_reason()
        } else if has_failed(&found) {
            configuration.state_reason()
        } else {
            return Ok(found);
        };
        Err(PublishError::Unprepared(reason.unwrap_or("it gave no reason").to_owned()))
    }

    /// Waits until Lambda is not working on the draft or version. `None` if that does not exist.
    async fn settled(&self, version: Option<u64>) -> Result<Option<Found>, PublishError> {
        let deadline = Instant::now() + STEP_TIMEOUT;
        let mut pause = FIRST_PAUSE;
        while Instant::now() < deadline {
            let found = self.replica.control.find(&self.name, version).await?;
            if !found.as_ref().is_some_and(is_busy) {
                return Ok(found);
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Err(PublishError::Slow)
    }
}

/// Lambda has more states than it documents. Each of those counts as busy.
fn is_busy(Found { configuration, .. }: &Found) -> bool {
    let is_at_rest =
        matches!(configuration.state(), Some(State::Active | State::Inactive | State::Failed));
    !is_at_rest || configuration.last_update_status() == Some(&LastUpdateStatus::InProgress)
}

fn has_failed(found: &Found) -> bool {
    found.configuration.state() == Some(&State::Failed)
}

/// Lambda takes an image that lacks the shim, or whose watchdog exits. Only a ping shows that.
async fn prove_start(replica: &Replica, id: &FunctionId, live: &Live) -> Result<(), PublishError> {
    for _ in 0..MAX_THROTTLED_PINGS {
        let cause = match timeout(PING_TIMEOUT, replica.send(id, live, None)).await {
            Ok(Invocation::Replied(Reply::Ready)) => return Ok(()),
            Ok(Invocation::Throttled) => {
                sleep(LONGEST_PAUSE).await;
                continue;
            }
            Ok(Invocation::TooLarge) => return Err(PublishError::LargeSecrets),
            Ok(Invocation::Refused(cause)) => return Err(PublishError::Unprepared(cause)),
            Ok(Invocation::Replied(Reply::NotSent { cause }) | Invocation::MayHaveRun(cause)) => {
                cause
            }
            Ok(Invocation::Replied(_)) => "the answer is not the shim's".to_owned(),
            Err(_) => format!("it has not answered within {} s", PING_TIMEOUT.as_secs()),
        };
        return Err(PublishError::DoesNotStart(cause));
    }
    Err(PublishError::Throttled)
}
