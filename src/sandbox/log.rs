//! A function's most recent log lines.

use std::collections::VecDeque;

use futures_util::{Stream, stream};
use jiff::Timestamp;
use tokio::sync::watch;

use crate::openfaas::LogLine;
use crate::provider::LogRange;

const KEPT_LINES: usize = 1000;
const MAX_LINE_BYTES: usize = 4096;

/// A handle to one function's log, which the catalogue and each running call hold.
///
/// The streams that follow the log end once every handle is dropped.
#[derive(Clone)]
pub struct Log(watch::Sender<LogBuffer>);

struct LogBuffer {
    /// The fields that every line shares.
    template: LogLine,
    kept: VecDeque<(Timestamp, String)>,
    /// How many lines came before `kept`. Lines are numbered from the first ever written.
    dropped: usize,
}

impl Log {
    pub fn new(name: &str, namespace: &str) -> Self {
        let template = LogLine {
            name: name.into(),
            namespace: namespace.into(),
            instance: format!("{name}-{:08x}", fastrand::u32(..)),
            ..LogLine::default()
        };
        Self(watch::Sender::new(LogBuffer { template, kept: VecDeque::new(), dropped: 0 }))
    }

    pub fn write(&self, text: &str) {
        self.0.send_modify(|lines| {
            for line in text.lines() {
                if lines.kept.len() == KEPT_LINES {
                    lines.kept.pop_front();
                    lines.dropped += 1;
                }
                let line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
                lines.kept.push_back((Timestamp::now(), line.to_owned()));
            }
        });
    }

    /// A reader that falls behind misses lines, and holds nothing up.
    pub fn read(&self, range: LogRange) -> impl Stream<Item = LogLine> + use<> {
        let LogRange { since, tail, follow } = range;
        let receiver = self.0.subscribe();
        let written = receiver.borrow().written();
        let first = tail.map_or(0, |tail| written.saturating_sub(tail));
        let end = if follow { usize::MAX } else { written };
        stream::unfold((receiver, first), move |(mut receiver, mut next)| async move {
            while next < end {
                let (number, line) = {
                    let lines = receiver.wait_for(|lines| lines.written() > next).await.ok()?;
                    lines.first_from(next)?
                };
                next = number + 1;
                if since.is_none_or(|since| line.timestamp >= since) {
                    return Some((line, (receiver, next)));
                }
            }
            None
        })
    }
}

impl LogBuffer {
    fn written(&self) -> usize {
        self.dropped + self.kept.len()
    }

    /// The first line still kept whose number is at least `number`, with its number.
    fn first_from(&self, number: usize) -> Option<(usize, LogLine)> {
        let number = number.max(self.dropped);
        let (timestamp, text) = self.kept.get(number - self.dropped)?.clone();
        Some((number, LogLine { timestamp, text, ..self.template.clone() }))
    }
}
