//! Asks a picker where a call goes. Whatever goes wrong, the call is routed as usual.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::{Instant, timeout_at};

use super::Invoker;
use super::call::Call;
use super::invoker::WorkerView;
use super::own_call::OwnCall;
use super::picker_health::PickerTurn;
use super::reply::Reply;
use crate::model::Instance;
use crate::openfaas::path::CallPath;
use crate::openfaas::{FunctionId, header};
use crate::policy::routing::pick::{MAX_ANSWER_BYTES, Question};
use crate::policy::routing::resolve::{self, Found};
use crate::policy::routing::steer::Steering;
use crate::telemetry::PickOutcome;

/// The whole question is given up this long after the call's own deadline. So a picker that hangs
/// meets that deadline first, and the timeout counts against its copy.
const GRACE: Duration = Duration::from_millis(5);

/// One call to a picker. It may outlive the caller's call that it asks about.
struct Asking {
    invoker: Rc<Invoker>,
    current: Rc<WorkerView>,
    picker: FunctionId,
    /// Keeps the question on the backends that the caller's call may go to.
    steering: Steering,
    call_id: HeaderValue,
    question: Bytes,
}

impl Invoker {
    /// Asks the picker, and writes a valid answer into `steering` and the call's `added_headers`.
    pub(super) async fn pick(
        self: &Rc<Self>,
        current: &Rc<WorkerView>,
        Found { function, revision }: Found<'_, '_>,
        picker: FunctionId,
        call: &mut Call<'_>,
        steering: &mut Steering,
    ) {
        let count = |outcome| self.shard.pick(&function.id, outcome);
        call.headers.insert(&header::CALL_ID, call.id.clone());
        let snapshot = &current.view.snapshot;
        let named = steering.revision_name(function, revision.or(call.revision()));
        let Ok(whole) = resolve::select(snapshot, function, named) else { return };
        let confines = call.confines(steering);
        let narrowed = current.view.narrowed(function, whole, confines);
        let split = narrowed.as_ref().unwrap_or(whole);
        let deployed = resolve::find(snapshot, &picker.namespace, &picker.name);
        let deployed = deployed.map(|found| &**found.function);
        let pickers_steering = steering.for_picker(function, split, deployed);
        let is_inside = |copy: &Arc<Instance>| pickers_steering.allows(copy.backend());
        if deployed.is_some_and(|picker| !picker.instances().any(is_inside)) {
            return count(PickOutcome::Fenced);
        }
        let turn = self.context.pickers.turn(&picker, current.view.config().sync.probe_interval());
        if turn == PickerTurn::Skip {
            return count(PickOutcome::Skipped);
        }
        let allows = |name: &str| confines.is_open(name);
        let question = Question::new(function, (split, named.is_some()), call.as_head(), allows);

        let asking = Asking {
            invoker: self.clone(),
            current: current.clone(),
            picker,
            steering: pickers_steering,
            call_id: call.id.clone(),
            question: serde_json::to_vec(&question).unwrap_or_default().into(),
        };
        if turn == PickerTurn::Try {
            tokio::task::spawn_local(asking.run());
            return count(PickOutcome::Skipped);
        }
        match asking.run().await.map(|answer| question.read(&answer)) {
            Ok(Ok(pick)) => {
                steering.picked_revision = pick.revision;
                steering.picked_backend = pick.backend;
                call.added_headers = pick.headers;
                count(PickOutcome::Ok);
            }
            Ok(Err(cause)) => {
                tracing::debug!(
                    function = function.id.to_string(),
                    %cause,
                    "a picker's answer is ignored"
                );
                count(PickOutcome::Invalid);
            }
            Err(outcome) => count(outcome),
        }
    }
}

impl Asking {
    async fn run(self) -> Result<Bytes, PickOutcome> {
        let answer = Box::pin(self.call()).await;
        let health = &self.invoker.context.pickers;
        match answer {
            Ok(_) | Err(PickOutcome::Invalid) => health.succeed(&self.picker),
            Err(outcome) if health.fail(&self.picker) => {
                let picker = self.picker.to_string();
                tracing::warn!(
                    picker,
                    ?outcome,
                    "a picker keeps failing, so calls go without it; see timeouts.picker"
                );
            }
            Err(_) => {}
        }
        answer
    }

    async fn call(&self) -> Result<Bytes, PickOutcome> {
        let Self { invoker, current, picker, .. } = self;
        let path = format!("/function/{picker}");
        let found = CallPath::parse(&path)
            .and_then(|path| resolve::locate(&current.view.snapshot, &path).ok());
        let function = found
            .filter(|found| found.function.id.namespace == picker.namespace)
            .ok_or(PickOutcome::Failed)?
            .function;
        let timeout = current.view.config().timeouts.picker;
        let deadline = Instant::now() + timeout;
        let json = HeaderValue::from_static("application/json");
        let question = OwnCall {
            function: &function.id,
            name: picker,
            headers: HeaderMap::from_iter([(CONTENT_TYPE, json)]),
            body: &self.question,
            call_id: &self.call_id,
            steering: self.steering.clone(),
            timeout,
        };
        let reading = async {
            let response = match invoker.make_own_call(current.clone(), question).await {
                Reply::Answered(response) if response.status().is_success() => response,
                _ if Instant::now() >= deadline => return Err(PickOutcome::Slow),
                _ => return Err(PickOutcome::Failed),
            };
            match Limited::new(response.into_body(), MAX_ANSWER_BYTES).collect().await {
                Ok(body) => Ok(body.to_bytes()),
                Err(error) if error.is::<LengthLimitError>() => Err(PickOutcome::Invalid),
                Err(_) => Err(PickOutcome::Failed),
            }
        };
        timeout_at(deadline + GRACE, reading).await.unwrap_or(Err(PickOutcome::Slow))
    }
}
