//! Whether a federator is still sending a call that the ledger shows as started.
//!
//! A second delivery of a message proves nothing, since a pause of NATS loses heartbeats too. So the
//! federator that sends a call answers requests on the call's subject, and the others ask there.

use std::convert::Infallible;
use std::time::Duration;

use async_nats::Request;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::time::{Instant, sleep, sleep_until};

use super::QueueError;
use super::ledger::{Entry, Ledger};

/// Most calls have ended by then, and so cost no subscription.
const SILENT_AT_FIRST: Duration = Duration::from_secs(1);
/// Together, the questions outlast a federator's change from one NATS server to another.
const QUESTIONS: usize = 4;
const QUESTION_TIME: Duration = Duration::from_millis(1_500);

/// Answers the other federators, until this future is dropped.
pub async fn show(ledger: &Ledger<'_>) -> Infallible {
    let client = &ledger.link.client;
    sleep(SILENT_AT_FIRST).await;
    if let Ok(mut questions) = client.subscribe(ledger.link.subjects().running(ledger.nonce)).await
    {
        while let Some(question) = questions.next().await {
            if let Some(asker) = question.reply {
                let _ = client.publish(asker, Bytes::new()).await;
            }
        }
    }
    std::future::pending().await
}

/// Whether nobody is sending the call that `started` is the last entry of.
pub async fn is_abandoned(ledger: &Ledger<'_>, started: &Entry) -> Result<bool, QueueError> {
    let subject = ledger.link.subjects().running(ledger.nonce);
    for _ in 0..QUESTIONS {
        let next_question = Instant::now() + QUESTION_TIME;
        let question = Request::new().timeout(Some(QUESTION_TIME));
        if ledger.link.client.send_request(subject.clone(), question).await.is_ok() {
            return Ok(false);
        }
        sleep_until(next_question).await;
        // This read waits for NATS, so one pause of NATS spoils only one question.
        if ledger.read().await?.sequence != started.sequence {
            return Ok(false);
        }
    }
    Ok(true)
}
