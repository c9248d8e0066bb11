//! Cuts a backend's log stream into lines. One that is too long or garbled spoils only itself.

use crate::openfaas::LogLine;

const MAX_LINE_BYTES: usize = 256 << 10;
const TOO_LONG: &str = "[a line of over 256 KiB is left out]";

/// Takes one stream's bytes in pieces of any size, and returns each line once it is complete.
#[derive(Default)]
pub struct Splitter {
    line: Vec<u8>,
    is_too_long: bool,
    /// The last line's time, which keeps the notice of a long line in its place.
    last_time: jiff::Timestamp,
}

impl Splitter {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<LogLine> {
        let mut lines = Vec::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.is_too_long |= self.line.len() + part.len() > MAX_LINE_BYTES;
            if !self.is_too_long {
                self.line.extend_from_slice(part);
            }
            if part.ends_with(b"\n")
                && let Some(line) = self.end_line()
            {
                lines.push(line);
            }
        }
        lines
    }

    fn end_line(&mut self) -> Option<LogLine> {
        let text = std::mem::take(&mut self.line);
        let was_too_long = std::mem::take(&mut self.is_too_long);
        let line: LogLine = if was_too_long {
            LogLine { timestamp: self.last_time, text: TOO_LONG.into(), ..LogLine::default() }
        } else {
            serde_json::from_slice(&text).ok()?
        };
        self.last_time = line.timestamp;
        Some(line)
    }
}
