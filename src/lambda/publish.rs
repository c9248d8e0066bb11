//! Takes Lambda from whatever it has to a version of one deploy that is known to start.
//!
//! No step touches a version that takes calls. So the steps may be cut off, or be run again from the
//! first by another replica, at any time. A deploy that has been replaced stops at its next wait, and
//! never in the middle of a request, which could still land after those of its successor.

use std::time::Duration;

use aws_sdk_lambda::types::{LastUpdateStatus, State};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::aws::{AwsError, Found, InvokeOutcome};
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
const MAX_PINGS: u32 = 5;
/// The pause before a ping is sent again, and before the steps start over.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Why a deploy has not become a version that starts.
#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    #[error(transparent)]
    Spec(#[from] SpecError),
    #[error(transparent)]
    Aws(#[from] AwsError),
    /// Lambda took a write, and later gave this reason why it could not carry it out.
    #[error("Lambda could not prepare the function: {0}")]
    LambdaFailed(String),
    #[error("Lambda was still preparing the function after {} minutes", STEP_TIMEOUT.as_secs() / 60)]
    Slow,
    #[error("something else keeps changing the function on Lambda")]
    ChangedByOthers,
    #[error(
        "the new version does not start: {0}. Its image needs the shim as its entry point, and the \
         watchdog as its command"
    )]
    NoShim(String),
    #[error("the new version does not start: {0}. `faas-cli logs` may say more")]
    DoesNotStart(String),
    #[error("its secret {0} has been deleted")]
    LacksSecret(String),
    #[error("a later deploy or a removal has taken its place")]
    Replaced,
    #[error("Lambda had no room to start the new version. Check the account's concurrency limit")]
    Throttled,
    #[error("the function's secrets are larger together than the 4.7 MB that a call can carry")]
    LargeSecrets,
}

impl PublishError {
    fn is_race(&self) -> bool {
        match self {
            Self::Aws(error) => error.is_conflict() || error.is_not_found(),
            other => matches!(other, Self::ChangedByOthers),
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
        id: id.clone(),
        deploy_id: record.deploy_id,
    };
    let mut restarts = 0;
    let version = loop {
        match steps.make_version().await {
            Err(error) if error.is_race() && restarts < MAX_RESTARTS => {
                restarts += 1;
                sleep(RETRY_PAUSE).await;
            }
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
    let mut changes = replica.records.subscribe();
    let replaced =
        async { drop(changes.wait_for(|all| all.deploy(&id, record.deploy_id).is_none()).await) };
    tokio::select! {
        result = prove_start(replica, &id, &live) => result?,
        () = replaced => return Err(PublishError::Replaced),
    }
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
            replica.control.delete_version(&name, version).await?;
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
    id: FunctionId,
    deploy_id: u64,
}

impl Steps<'_> {
    async fn make_version(&self) -> Result<u64, PublishError> {
        let Self { replica, name, spec, description, .. } = self;
        let control = &replica.control;
        match self.await_idle(None).await? {
            None => control.create(name, spec, description).await?,
            // A function whose creation has failed can only be made anew.
            Some(draft) if has_failed(&draft) && !self.has_live_version()? => {
                control.delete_function(name).await?;
                control.create(name, spec, description).await?;
            }
            Some(draft) => {
                // This is sent even for the same image name, whose tag may have moved.
                control.set_image(name, &draft, spec).await?;
                let draft = self.await_success(None).await?;
                control.set_settings(name, &draft, spec, description).await?;
            }
        }
        let draft = self.await_success(None).await?;
        let is_this_deploy = draft.configuration.description() == Some(description)
            && draft.image.as_ref() == Some(&spec.image);
        if !is_this_deploy {
            return Err(PublishError::ChangedByOthers);
        }
        let version = control.publish(name, &draft).await?.ok_or(PublishError::ChangedByOthers)?;
        self.await_success(Some(version)).await?;
        Ok(version)
    }

    fn has_live_version(&self) -> Result<bool, PublishError> {
        self.look_at_record(|record| record.live.is_some())
    }

    /// Fails once the deploy has been replaced.
    fn look_at_record<T>(
        &self,
        look: impl FnOnce(&FunctionRecord) -> T,
    ) -> Result<T, PublishError> {
        let seen = self.replica.records.peek(|all| all.deploy(&self.id, self.deploy_id).map(look));
        seen.ok_or(PublishError::Replaced)
    }

    /// Waits until Lambda has carried out the last write to a version, or with `None` to the draft.
    async fn await_success(&self, version: Option<u64>) -> Result<Found, PublishError> {
        let found = self.await_idle(version).await?.ok_or(PublishError::ChangedByOthers)?;
        let configuration = &found.configuration;
        let reason = if configuration.last_update_status() == Some(&LastUpdateStatus::Failed) {
            configuration.last_update_status_reason()
        } else if has_failed(&found) {
            configuration.state_reason()
        } else {
            return Ok(found);
        };
        Err(PublishError::LambdaFailed(reason.unwrap_or("it gave no reason").to_owned()))
    }

    /// Waits until Lambda is not working on the draft or version. `None` if that does not exist.
    async fn await_idle(&self, version: Option<u64>) -> Result<Option<Found>, PublishError> {
        let deadline = Instant::now() + STEP_TIMEOUT;
        let mut pause = FIRST_PAUSE;
        while Instant::now() < deadline {
            let found = self.replica.control.find(&self.name, version).await?;
            self.look_at_record(|_| ())?;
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
    let mut pings_left = MAX_PINGS;
    loop {
        let outcome = timeout(PING_TIMEOUT, replica.send(id, live, None)).await;
        let silent = format!("it has not answered within {} s", PING_TIMEOUT.as_secs());
        let passing_error = match outcome.map_err(|_| PublishError::NoShim(silent))? {
            InvokeOutcome::Replied(Reply::Ready) => return Ok(()),
            InvokeOutcome::Replied(Reply::NotSent { cause }) => {
                return Err(PublishError::DoesNotStart(cause));
            }
            InvokeOutcome::Replied(_) => {
                return Err(PublishError::NoShim("its answer is not the shim's".to_owned()));
            }
            InvokeOutcome::Crashed(cause) => return Err(PublishError::NoShim(cause)),
            InvokeOutcome::TooLarge => return Err(PublishError::LargeSecrets),
            InvokeOutcome::LacksSecret(name) => return Err(PublishError::LacksSecret(name)),
            InvokeOutcome::Refused(error) if error.is_denied() => return Err(error.into()),
            InvokeOutcome::Refused(error) | InvokeOutcome::Unanswered(error) => error.into(),
            InvokeOutcome::Throttled => PublishError::Throttled,
        };
        pings_left -= 1;
        if pings_left == 0 {
            return Err(passing_error);
        }
        sleep(RETRY_PAUSE).await;
    }
}
