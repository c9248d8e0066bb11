//! Log merging. The input's lines are a chunk size, a tail, and then a backend's log stream.
//!
//! In the stream, `@` and any letter start a sound line, whose time is that letter, and a line
//! that starts with `!` is too long.

use jiff::Timestamp;

use super::{lines, number};
use crate::api::{Splitter, Window};
use crate::openfaas::LogLine;

const LONGEST_LINE: usize = 256 << 10;

pub fn check(input: &[u8]) {
    let [chunk, tail, script] = lines(input);
    let (stream, expected) = stream(&script);
    // A long line in small chunks would only be slow.
    let chunk = 1 + number(&chunk) as usize % 64 + stream.len() / 256;
    let mut splitter = Splitter::default();
    let split: Vec<LogLine> = stream.chunks(chunk).flat_map(|bytes| splitter.feed(bytes)).collect();
    assert_eq!(split.len(), expected.len(), "a bad line spoils only itself");
    for (line, expected) in split.iter().zip(expected) {
        match expected {
            Some(expected) => assert_eq!(*line, expected),
            None => assert!(line.text.contains("left out")),
        }
    }
    keeps_the_newest_in_order(split, Some(number(&tail) as usize % 16).filter(|tail| *tail > 0));
}

/// The stream, and the lines that it must give. `None` stands for the notice of a line too long.
fn stream(script: &str) -> (Vec<u8>, Vec<Option<LogLine>>) {
    let (mut stream, mut expected) = (Vec::new(), Vec::new());
    for line in script.split('\n') {
        if let [b'@', time, ..] = line.as_bytes() {
            let timestamp = Timestamp::from_second((*time).into()).unwrap();
            let line = LogLine { timestamp, text: line.into(), ..LogLine::default() };
            stream.extend(serde_json::to_vec(&line).unwrap());
            expected.push(Some(line));
        } else if line.starts_with('!') && stream.len() < LONGEST_LINE {
            stream.extend(b"x".repeat(LONGEST_LINE + 1));
            expected.push(None);
        } else {
            stream.extend(line.as_bytes());
            expected.extend(serde_json::from_str(line).ok().map(Some));
        }
        stream.push(b'\n');
    }
    (stream, expected)
}

fn keeps_the_newest_in_order(mut lines: Vec<LogLine>, tail: Option<usize>) {
    let mut window = Window::new(tail);
    for line in &lines {
        window.add(line.clone());
    }
    // This sort is stable, so lines of one instant keep their order.
    lines.sort_by_key(|line| line.timestamp);
    let dropped = tail.map_or(0, |tail| lines.len().saturating_sub(tail));
    assert_eq!(window.into_sorted(), lines[dropped..]);
}
