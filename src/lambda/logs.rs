//! Reads a function's log from CloudWatch Logs, which can only be polled.

use std::collections::{BTreeSet, VecDeque};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use aws_sdk_cloudwatchlogs::Client;
use aws_sdk_cloudwatchlogs::types::FilteredLogEvent;
use futures_util::{Stream, stream};
use governor::{DefaultDirectRateLimiter, Quota};
use jiff::Timestamp;

use super::aws::AwsError;
use crate::openfaas::{FunctionId, LogLine};
use crate::provider::LogRange;

/// In some regions, AWS allows an account only 5 of these requests a second.
const REQUESTS_A_SECOND: NonZeroU32 = NonZeroU32::new(2).unwrap();
const FOLLOW_PAUSE: Duration = Duration::from_secs(1);
/// Lines can reach CloudWatch late, so each poll reaches back this far before the newest line.
const LATENESS_MS: i64 = 3 * 60 * 1000;
/// The most lines that `tail` gives, and that a reader remembers having sent.
const MAX_LINES: usize = 10_000;

#[derive(Clone)]
pub struct LogReader {
    client: Client,
    rate: Arc<DefaultDirectRateLimiter>,
}

/// One client's way through one log. A *pass* reads all pages from `start_ms` to the newest line.
struct Cursor {
    reader: LogReader,
    function: FunctionId,
    group: String,
    start_ms: i64,
    /// `None` between two passes.
    next_page: Option<String>,
    /// The times and IDs of the lines that the next pass will meet again.
    seen: BTreeSet<(i64, String)>,
    /// Lines that have been read, and not yet sent.
    waiting: VecDeque<LogLine>,
}

impl LogReader {
    pub fn new(client: Client) -> Self {
        let rate = DefaultDirectRateLimiter::direct(Quota::per_second(REQUESTS_A_SECOND));
        Self { client, rate: Arc::new(rate) }
    }

    /// An error of the first request is returned. A later error ends the stream.
    pub async fn read(
        &self,
        function: &FunctionId,
        lambda_name: &str,
        range: LogRange,
    ) -> Result<impl Stream<Item = LogLine> + use<>, AwsError> {
        let mut cursor = Cursor {
            reader: self.clone(),
            function: function.clone(),
            group: format!("/aws/lambda/{lambda_name}"),
            start_ms: range.since.map_or(0, Timestamp::as_millisecond),
            next_page: None,
            seen: BTreeSet::new(),
            waiting: VecDeque::new(),
        };
        cursor.read_page().await?;
        if let Some(tail) = range.tail {
            cursor.skip_to_last(tail.min(MAX_LINES)).await?;
        }
        Ok(stream::unfold(cursor, move |mut cursor| async move {
            let line = cursor.next_line(range.follow).await?;
            Some((line, cursor))
        }))
    }
}

impl Cursor {
    /// CloudWatch reads only forwards, so the last lines come at the end of a whole pass.
    async fn skip_to_last(&mut self, count: usize) -> Result<(), AwsError> {
        loop {
            self.waiting.drain(..self.waiting.len().saturating_sub(count));
            if self.next_page.is_none() {
                return Ok(());
            }
            self.read_page().await?;
        }
    }

    async fn next_line(&mut self, follow: bool) -> Option<LogLine> {
        // An empty page may still have a next one.
        while self.waiting.is_empty() {
            if self.next_page.is_none() {
                if !follow {
                    return None;
                }
                tokio::time::sleep(FOLLOW_PAUSE).await;
                self.begin_next_pass();
            }
            if let Err(error) = self.read_page().await {
                tracing::warn!(function = %self.function, %error, "a log was cut short");
                return None;
            }
        }
        self.waiting.pop_front()
    }

    fn begin_next_pass(&mut self) {
        let (Some((oldest_ms, _)), Some((newest_ms, _))) = (self.seen.first(), self.seen.last())
        else {
            return;
        };
        self.start_ms = self.start_ms.max(newest_ms.saturating_sub(LATENESS_MS));
        // Lines of the oldest millisecond may have been forgotten, and must not be sent twice.
        if self.seen.len() == MAX_LINES {
            self.start_ms = self.start_ms.max(oldest_ms.saturating_add(1));
        }
    }

    async fn read_page(&mut self) -> Result<(), AwsError> {
        self.reader.rate.until_ready().await;
        let request = self.reader.client.filter_log_events().log_group_name(&self.group);
        let request = request.start_time(self.start_ms).set_next_token(self.next_page.take());
        let page = match request
            .send()
            .await
            .map_err(|error| AwsError::of("logs:FilterLogEvents", &error))
        {
            Ok(page) => page,
            // Lambda makes the log group when the function writes its first line.
            Err(error) if error.is_not_found() => return Ok(()),
            Err(error) => return Err(error),
        };
        self.next_page = page.next_token;
        for event in page.events.unwrap_or_default() {
            self.take(event);
        }
        Ok(())
    }

    fn take(&mut self, event: FilteredLogEvent) {
        let time_ms = event.timestamp.unwrap_or_default();
        let is_new = self.seen.insert((time_ms, event.event_id.unwrap_or_default()));
        if self.seen.len() > MAX_LINES {
            self.seen.pop_first();
        }
        if is_new {
            self.waiting.push_back(LogLine {
                name: self.function.name.to_string(),
                namespace: self.function.namespace.to_string(),
                instance: event.log_stream_name.unwrap_or_default(),
                timestamp: Timestamp::from_millisecond(time_ms).unwrap_or_default(),
                text: event.message.unwrap_or_default().trim_end_matches('\n').to_owned(),
                ..LogLine::default()
            });
        }
    }
}
