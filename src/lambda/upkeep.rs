//! Looks at each live version in turn, and keeps it able to take calls.
//!
//! A version cannot be edited, so only two things can happen to it. Somebody may delete it or its
//! image, and the function's last deploy is then published again. And after some idle weeks Lambda
//! makes it inactive, as is likely for an overflow function. A ping a day prevents that.

use std::sync::Arc;
use std::time::Duration;

use aws_sdk_lambda::types::{State, StateReasonCode};
use jiff::Timestamp;
use tokio::time::sleep;

use super::aws::{Found, InvokeOutcome};
use super::envelope::Reply;
use super::records::{Edit, FunctionRecord, Live, TableError};
use super::state::Replica;
use crate::openfaas::FunctionId;

/// The pause between two functions. Every replica looks, and AWS allows 100 looks a second in all.
const PAUSE: Duration = Duration::from_millis(200);

pub async fn run(replica: Arc<Replica>) {
    loop {
        sleep(replica.check_interval).await;
        let functions: Vec<FunctionId> =
            replica.records.peek(|all| all.catalogue.functions.keys().cloned().collect());
        for id in functions {
            // The leader logs a table that is away, and the next round tries again.
            let _ = look_after(&replica, &id).await;
            sleep(PAUSE).await;
        }
    }
}

async fn look_after(replica: &Replica, id: &FunctionId) -> Result<(), TableError> {
    let live = replica.records.peek(|all| all.catalogue.functions.get(id)?.live.clone());
    let Some(live) = live else { return Ok(()) };
    let found = match replica.control.find(&replica.lambda_name(id), Some(live.version)).await {
        Ok(found) => found,
        Err(error) => {
            tracing::warn!(function = %id, %error, "the live version cannot be checked");
            return Ok(());
        }
    };
    let state = match found.filter(has_its_image).and_then(|found| found.configuration.state) {
        None | Some(State::Failed) => {
            if replace(replica, id, &live, None).await? {
                tracing::warn!(function = %id, "the live version is lost, so it is published again");
            }
            return Ok(());
        }
        Some(state) => state,
    };

    // Pinging an inactive version fails, but wakes it.
    let now = Timestamp::now();
    let needs_ping = state == State::Inactive || live.pinged_at + replica.ping_interval <= now;
    let checked = Live {
        is_active: state == State::Active,
        pinged_at: if needs_ping { now } else { live.pinged_at },
        ..live.clone()
    };
    // Of several replicas, only the one whose write is first sends the ping.
    let is_first = checked != live && replace(replica, id, &live, Some(checked)).await?;
    if needs_ping && is_first {
        let invocation = replica.send(id, &live, None).await;
        if state == State::Active && !matches!(invocation, InvokeOutcome::Replied(Reply::Ready)) {
            tracing::warn!(function = %id, "the live version has not answered its ping");
        }
    }
    Ok(())
}

fn has_its_image(found: &Found) -> bool {
    use StateReasonCode::{ImageAccessDenied, ImageDeleted, InvalidImage};
    !matches!(
        found.configuration.state_reason_code(),
        Some(ImageAccessDenied | ImageDeleted | InvalidImage)
    )
}

/// Replaces what the record says of its live version. `false` if that is no longer what was `seen`.
async fn replace(
    replica: &Replica,
    id: &FunctionId,
    seen: &Live,
    live: Option<Live>,
) -> Result<bool, TableError> {
    let mut is_replaced = false;
    let replacing = replica.records.write(|all| {
        let record = all.catalogue.functions.get(id);
        let unchanged = record.filter(|record| record.live.as_ref() == Some(seen));
        is_replaced = unchanged.is_some();
        let edited =
            unchanged.map(|record| FunctionRecord { live: live.clone(), ..record.clone() });
        Ok::<_, TableError>(Vec::from_iter(edited.map(Edit::put_function)))
    });
    replacing.await?;
    Ok(is_replaced)
}
