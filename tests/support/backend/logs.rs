//! A backend's `/system/logs`.

use std::sync::Arc;

use http::Response;
use jiff::Timestamp;
use serde_json::json;

use super::super::{Body, DEFAULT_NAMESPACE, body};
use super::Received;
use super::control::plain;
use super::state::{Shared, State};

pub async fn answer(shared: Arc<Shared>, request: &Received) -> Response<Body> {
    let kind = shared.kind;
    let parameter = |name| request.parameter(name);
    let namespace = parameter("namespace").unwrap_or(DEFAULT_NAMESPACE.into());
    let key = (namespace, parameter("name").unwrap_or_default());
    let follow = matches!(parameter("follow").as_deref(), Some("true" | "1"));
    let (Ok(tail), Ok(since)) = (
        parameter("tail").map_or(Ok(0), |tail| tail.parse::<i64>()),
        parameter("since").map_or(Ok(Timestamp::MIN), |since| since.parse()),
    ) else {
        return plain(422, "could not parse the log request\n");
    };
    let has_pods = shared.state().store.functions.get(&key).is_some_and(|each| each.replicas > 0);
    match has_pods {
        false if kind.is_faasd() => return plain(200, ""),
        false if kind.is_gateway() => return plain(500, "unknown log request error (500)\n"),
        false => return plain(500, "function log request failed\n"),
        true => {}
    }

    let instance = format!("{}-{}", key.1, shared.name);
    let lines = move |state: &State| -> Vec<String> {
        let wanted = state.store.logs.iter().filter(|(of, at, _)| *of == key && *at >= since);
        let line = |at: &Timestamp, text: &str| {
            let (namespace, end) = if kind.is_netes() { ("", "\n") } else { (&*key.0, "") };
            let text = format!("{text}{end}");
            json!({"name": key.1, "namespace": namespace, "instance": instance, "timestamp": at, "text": text})
        };
        wanted.map(|(_, at, text)| format!("{}\n", line(at, text))).collect()
    };
    let written = lines(&shared.state()).len();
    let mut sent = if tail > 0 { written.saturating_sub(tail as usize) } else { 0 };
    shared.state().followers += 1;
    let following = shared.afterwards(|state| state.followers -= 1);
    if follow && kind.is_gateway() {
        // A gateway holds its head back until there is a line.
        shared.wait_until(|state| lines(state).len() > sent).await;
    }
    let (feed, body) = body::streamed();
    tokio::spawn(async move {
        let _following = following;
        loop {
            let all = lines(&shared.state());
            for line in all.into_iter().skip(sent) {
                feed.send(line).await;
                sent += 1;
            }
            if !follow {
                return;
            }
            tokio::select! {
                () = shared.wait_until(|state| lines(state).len() > sent) => {}
                () = feed.reader_gone() => return,
            }
        }
    });
    body::respond_with(200, &[("content-type", "application/x-ndjson")], body)
}
