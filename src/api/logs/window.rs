//! The newest log lines, in order of time, within a bound on their memory.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::openfaas::LogLine;

const MAX_BYTES: usize = 8 << 20;

/// Sorts log lines by time. Past `tail` lines, or past its bound on memory, it drops the oldest.
pub struct Window {
    /// Lines of one instant keep their order of arrival.
    lines: BTreeMap<(Timestamp, u64), LogLine>,
    arrived: u64,
    bytes: usize,
    tail: usize,
}

impl Window {
    pub fn new(tail: Option<usize>) -> Self {
        Self { lines: BTreeMap::new(), arrived: 0, bytes: 0, tail: tail.unwrap_or(usize::MAX) }
    }

    pub fn add(&mut self, line: LogLine) {
        self.arrived += 1;
        self.bytes += weight(&line);
        self.lines.insert((line.timestamp, self.arrived), line);
        while (self.lines.len() > self.tail || self.bytes > MAX_BYTES)
            && let Some((_, oldest)) = self.lines.pop_first()
        {
            self.bytes -= weight(&oldest);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn into_sorted(self) -> Vec<LogLine> {
        self.lines.into_values().collect()
    }
}

fn weight(line: &LogLine) -> usize {
    let texts = [&line.name, &line.namespace, &line.instance, &line.text, &line.backend];
    size_of::<LogLine>() + texts.map(String::len).iter().sum::<usize>()
}
