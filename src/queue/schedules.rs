//! Queues a call for each tick of each scheduled function.
//!
//! Every federator queues every tick, under a nonce that follows from the function and the time.
//! JetStream keeps the first such message, and the ledger would stop a second from running.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;

use super::message::{Admitted, QueuedCall, Sender, Target};
use super::{Queue, QueueError};
use crate::inventory::View;
use crate::model::Function;
use crate::openfaas::FunctionId;
use crate::openfaas::schedule::{self, Schedule};
use crate::policy::routing::resolve::Found;

/// A tick that could not be queued, as during a restart or an outage of NATS, is queued up to this
/// many seconds late. Of several such ticks, only the last is.
const LATEST_SECONDS: i64 = 60;
const QUEUED_AT_ONCE: usize = 32;

struct Scheduled {
    function: FunctionId,
    schedule: Schedule,
    /// No tick before the function's deploy is made up for.
    deployed_second: i64,
}

pub async fn run(queue: &Queue) {
    let mut view: Option<Arc<View>> = None;
    let mut scheduled: Vec<Scheduled> = Vec::new();
    // The last tick of each function that this federator has queued.
    let mut queued: BTreeMap<FunctionId, i64> = BTreeMap::new();
    // Until then, cron-connector may have fired the ticks.
    let mut off_until: i64 = 0;
    loop {
        let into_second = Timestamp::now().subsec_nanosecond().unsigned_abs();
        tokio::time::sleep(Duration::from_secs(1) - Duration::from_nanos(into_second.into())).await;
        let current = queue.inventory.current();
        if !current.config().queue.as_ref().is_some_and(|settings| settings.fires_schedules) {
            view = None;
            off_until = Timestamp::now().as_second();
            continue;
        }
        if !view.as_ref().is_some_and(|known| Arc::ptr_eq(known, &current)) {
            scheduled = current.snapshot.functions().filter_map(schedule_of).collect();
            view = Some(current);
        }

        let now = Timestamp::now().as_second();
        queued.retain(|_, tick| *tick >= now - LATEST_SECONDS);
        let due = scheduled.iter().filter_map(|entry| {
            let after = queued.get(&entry.function).copied().unwrap_or(now - LATEST_SECONDS);
            let mut seconds = (after.max(entry.deployed_second).max(off_until) + 1..=now).rev();
            Some((entry.function.clone(), seconds.find(|second| entry.schedule.fires_at(*second))?))
        });
        let submit = async |(function, tick): (FunctionId, i64)| {
            match queue.submit(&call_for(&function, tick), &[]).await {
                // The keeper has logged the outage, and the next second tries again.
                Err(QueueError::Away(_) | QueueError::Unconfirmed) => return None,
                Err(error) => tracing::warn!(%function, %error, "a scheduled call is left out"),
                Ok(_) => {}
            }
            Some((function, tick))
        };
        let submitted =
            stream::iter(Vec::from_iter(due)).map(submit).buffer_unordered(QUEUED_AT_ONCE);
        let submitted: Vec<Option<(FunctionId, i64)>> = submitted.collect().await;
        queued.extend(submitted.into_iter().flatten());
    }
}

/// The schedule of the current revision. What an outer federator has deployed is that federator's
/// to fire, since only it knows which revision is current.
fn schedule_of(function: &Arc<Function>) -> Option<Scheduled> {
    let revision = Found { function, revision: None }.main_revision()?;
    let schedule = Schedule::of(&revision.input.annotations)?.ok()?;
    revision.input.outer.is_none().then(|| Scheduled {
        function: function.id.clone(),
        schedule,
        deployed_second: (revision.generation().millis / 1000) as i64,
    })
}

/// The request that cron-connector would send.
fn call_for(function: &FunctionId, tick: i64) -> QueuedCall {
    let headers = [("x-topic", schedule::TOPIC), ("x-connector", "cron-connector")];
    let headers: HeaderMap = headers
        .into_iter()
        .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)))
        .collect();
    QueuedCall {
        nonce: QueuedCall::agreed_nonce(&format!("tick {tick} of {function}")),
        call_id: None,
        namespace: function.namespace.to_string(),
        function: function.name.to_string(),
        accepted_at: Timestamp::now(),
        sender: Sender::Schedule,
        client: None,
        target: Target::Function {
            path: format!("/function/{function}"),
            admitted: Admitted::default(),
            callback: None,
        },
        headers: (&headers).into(),
    }
}
