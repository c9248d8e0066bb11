//! Spots a head with both `Content-Length` and `Transfer-Encoding`, as its bytes arrive.
//!
//! hyper drops the length and carries on, which is safe here. But a proxy in front may have
//! framed the request the other way, so it is refused. A pipelined request is not seen here, and
//! gets hyper's treatment.

const LENGTH: &[u8] = b"content-length:";
const CODING: &[u8] = b"transfer-encoding:";

/// The scan of one HTTP/1 request's head. The socket starts a new scan for each head, and feeds it
/// each read, wherever those cut the lines.
#[derive(Default)]
pub struct HeadScan {
    /// The start of a line that a read has cut.
    cut_line: [u8; CODING.len()],
    /// How many bytes of `cut_line` are in use.
    filled: usize,
    has_length: bool,
    has_coding: bool,
    has_begun: bool,
    has_ended: bool,
}

impl HeadScan {
    /// Scans more bytes. Returns whether both headers have been seen so far.
    pub fn feed(&mut self, mut bytes: &[u8]) -> bool {
        while !self.has_ended && !bytes.is_empty() {
            let end = memchr::memchr(b'\n', bytes).map(|at| at + 1);
            let (part, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            bytes = rest;
            if end.is_some() && self.filled == 0 {
                self.take_line(part);
                continue;
            }
            let taken = part.len().min(self.cut_line.len() - self.filled);
            self.cut_line[self.filled..][..taken].copy_from_slice(&part[..taken]);
            self.filled += taken;
            if end.is_some() {
                let (line, length) = (self.cut_line, std::mem::take(&mut self.filled));
                self.take_line(&line[..length]);
            }
        }
        self.has_length && self.has_coding
    }

    fn take_line(&mut self, line: &[u8]) {
        let starts_with = |name: &[u8]| {
            line.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
        };
        match line {
            // A blank line ends the head, unless it comes before the request line.
            b"\n" | b"\r\n" => {
                self.has_ended = self.has_begun;
                return;
            }
            [b'c' | b'C', ..] => self.has_length |= starts_with(LENGTH),
            [b't' | b'T', ..] => self.has_coding |= starts_with(CODING),
            _ => {}
        }
        self.has_begun = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(text: &str, chunk: usize) -> bool {
        let mut scan = HeadScan::default();
        text.as_bytes().chunks(chunk).fold(false, |_, bytes| scan.feed(bytes))
    }

    #[test]
    fn finds_both_in_the_head_however_it_is_cut_and_ignores_the_body() {
        let start = "\r\nPOST / HTTP/1.1\r\nTRANSFER-Encoding: chunked\r\n";
        for chunk in 1..80 {
            assert!(scan(&format!("{start}Content-Length: 5\r\n\r\n"), chunk));
            assert!(!scan(&format!("{start}X: content-length: 5\r\n\r\n"), chunk));
            assert!(!scan(&format!("{start}\r\nContent-Length: 5\r\n"), chunk));
        }
    }
}
