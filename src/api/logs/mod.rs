//! A function's logs, merged from its copies.
//!
//! This file opens one stream for each copy, and merges the streams. `lines.rs` cuts a stream
//! into lines, and `window.rs` sorts the lines that were logged before the request.

mod lines;
mod window;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, SelectAll};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

pub use self::lines::Splitter;
pub use self::window::Window;
use super::context::RequestContext;
use super::error::ApiError;
use super::limits::MAX_LOG_STREAMS;
use super::response::{ApiResult, naming};
use crate::api::Api;
use crate::backend::BackendError;
use crate::config::BackendName;
use crate::converge::BackendResults;
use crate::inventory::Reading;
use crate::model::Instance;
use crate::openfaas::{FunctionId, LogLine, header};

/// A follower's first lines are sorted, until the backends have been quiet for this long.
const QUIET: Duration = Duration::from_millis(200);
/// At most this many copies are asked for logs: those of the newest revisions.
const MAX_SOURCES: usize = 64;

type LogStream = BoxStream<'static, Result<LogLine, BackendError>>;
/// Each event names its backend.
type MergedLogs = SelectAll<BoxStream<'static, (BackendName, Result<LogLine, BackendError>)>>;

struct LogQuery {
    /// Unlimited if `None`.
    tail: Option<usize>,
    since: Option<Timestamp>,
    follows: bool,
    /// A pod's name, which may start with its backend's.
    instance: Option<String>,
}

impl Api {
    pub(super) async fn logs(&self, context: &RequestContext) -> ApiResult {
        let name = context.parameter("name")?;
        let name = name.ok_or_else(|| ApiError::Invalid("the query gives no `name`".to_owned()))?;
        let (id, query) = (context.function(name, "")?.id, LogQuery::of(context)?);
        let view = self.knowing(context, &id).await;
        let found = context.find(&view, &id)?;
        let copies: Vec<&Arc<Instance>> = match found.revision {
            Some(_) => {
                found.main_revision().into_iter().flat_map(|main| main.own_instances()).collect()
            }
            None => found.function.instances().collect(),
        };
        let is_asked = |backend: &str| {
            context.sees(backend) && query.backend().is_none_or(|only| only == backend)
        };
        let copies = copies.into_iter().filter(|instance| is_asked(instance.backend()));
        let copies: Vec<&Arc<Instance>> = copies.take(MAX_SOURCES).collect();
        if copies.is_empty() {
            return Err(ApiError::NotFound(format!("that instance of {id}")));
        }
        let permit = self.limits.log_streams.try_acquire(&context.user.name);
        let permit = permit.ok_or(ApiError::Busy("log streams", MAX_LOG_STREAMS))?;

        let mut events: MergedLogs =
            copies.iter().map(|instance| source(&view, instance, &query, &id)).collect();
        let (window, results) = first_lines(&mut events, &query, &view).await;
        let failed = results.backends();
        if window.is_empty() && copies.iter().all(|instance| failed.contains(instance.backend())) {
            return Err(results.into());
        }
        let away = results.errors().filter(|(_, error)| error.is_outage());
        let silent: Vec<BackendName> = away.map(|(name, _)| name.clone()).collect();

        // A task feeds the answer, so that decoding stays off the workers.
        let (sender, mut receiver) = mpsc::channel::<Bytes>(16);
        let live = events.filter_map(|(_, line)| std::future::ready(line.ok()));
        let live = live.take(if query.follows { usize::MAX } else { 0 });
        let mut lines = Box::pin(stream::iter(window.into_sorted()).chain(live));
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(async move {
            while let Some(line) = tokio::select! {
                line = lines.next() => line,
                () = sender.closed() => None,
            } {
                let mut text = serde_json::to_vec(&line).unwrap_or_default();
                text.push(b'\n');
                let _ = sender.send(text.into()).await;
            }
            drop(permit);
        }));
        let body = stream::poll_fn(move |context| receiver.poll_recv(context));
        let body = Body::from_stream(body.map(Ok::<_, Infallible>));
        naming(&header::UNREACHABLE, &silent, ([(CONTENT_TYPE, "application/x-ndjson")], body))
    }
}

impl LogQuery {
    fn of(context: &RequestContext) -> Result<Self, ApiError> {
        let tail: Option<i64> = context.parsed("tail", "a number")?;
        let follow = context.parameter("follow")?.map(str::to_ascii_lowercase);
        Ok(Self {
            tail: tail.and_then(|tail| tail.try_into().ok()).filter(|tail| *tail > 0),
            since: context.parsed("since", "a time such as 2026-01-31T12:00:00Z")?,
            instance: context.parameter("instance")?.map(str::to_owned),
            follows: matches!(follow.as_deref(), Some("true" | "t" | "1")),
        })
    }

    fn backend(&self) -> Option<&str> {
        Some(self.instance.as_ref()?.split_once('/')?.0)
    }

    /// The query that one copy's backend is sent.
    fn for_instance(&self, instance: &Instance) -> String {
        let tail = self.tail.map(|tail| format!("&tail={tail}")).unwrap_or_default();
        let since = self.since.map(|since| format!("&since={since}")).unwrap_or_default();
        let pod = self.instance.as_deref().map(|text| {
            let pod = text.split_once('/').map_or(text, |(_, pod)| pod);
            format!(
                "&instance={}",
                String::from_iter(url::form_urlencoded::byte_serialize(pod.as_bytes()))
            )
        });
        format!(
            "name={}&follow={}{tail}{since}{}",
            instance.name,
            self.follows,
            pod.unwrap_or_default()
        )
    }
}

/// One copy's lines, under the public names.
fn source(
    view: &Reading,
    instance: &Instance,
    query: &LogQuery,
    id: &FunctionId,
) -> BoxStream<'static, (BackendName, Result<LogLine, BackendError>)> {
    let follows = query.follows;
    let (backend, id, query) =
        (instance.backend().clone(), id.clone(), query.for_instance(instance));
    let reach =
        view.locate(&backend, &id.namespace).and_then(|at| Ok((view.client(&backend)?, at)));
    let opening = async move {
        let (client, at) = reach?;
        client.logs(&at, &query).await.map_err(|error| error.in_public_terms(&at))
    };
    // The newline at the end completes a last line that has none.
    let bytes = opening.try_flatten_stream().chain(stream::iter([Ok(Bytes::from_static(b"\n"))]));
    let mut splitter = Splitter::default();
    let lines =
        bytes.map_ok(move |bytes| stream::iter(splitter.feed(&bytes)).map(Ok)).try_flatten();
    let source = backend.clone();
    let public = lines.map_ok(move |line| LogLine {
        // Clients drop the field that they do not know, but can show the instance.
        instance: format!("{source}/{}", line.instance),
        backend: match line.backend.as_str() {
            "" => source.to_string(),
            inner => format!("{source}/{inner}"),
        },
        name: id.name.to_string(),
        namespace: id.namespace.to_string(),
        ..line
    });
    let events = if follows {
        public.boxed()
    } else {
        within(view.config().timeouts.control, public.boxed())
    };
    events.map(move |line| (backend.clone(), line)).boxed()
}

/// Ends a stream that outlasts `limit`, with an error that says so.
fn within(limit: Duration, lines: LogStream) -> LogStream {
    let deadline = Instant::now() + limit;
    let next = move |lines: Option<LogStream>| async move {
        let mut lines = lines?;
        match timeout_at(deadline, lines.next()).await {
            Ok(line) if Instant::now() < deadline => Some((line?, Some(lines))),
            _ => Some((Err(BackendError::Timeout(limit, "timeouts.control")), None)),
        }
    };
    stream::unfold(Some(lines), next).boxed()
}

/// What the backends have already logged. Without `follow`, that is everything.
async fn first_lines(
    events: &mut MergedLogs,
    query: &LogQuery,
    view: &Reading,
) -> (Window, BackendResults) {
    let timeouts = view.config().timeouts;
    // The sources of a reader who does not follow end sooner than this, by themselves.
    let deadline =
        Instant::now() + if query.follows { timeouts.list } else { timeouts.control * 2 };
    let (mut window, mut results) = (Window::new(query.tail), BackendResults::default());
    let mut until = deadline;
    while let Ok(Some((backend, line))) = timeout_at(until, events.next()).await {
        match line {
            Ok(line) => window.add(line),
            Err(error) => results.failed(&backend, error),
        }
        if Instant::now() >= deadline {
            break;
        } else if query.follows && !window.is_empty() {
            until = deadline.min(Instant::now() + QUIET);
        }
    }
    (window, results)
}
