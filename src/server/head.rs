//! Spots a head with both `Content-Length` and `Transfer-Encoding`, as its bytes arrive.
//!
//! hyper drops the length and carries on, which is safe here. But a proxy in front may have
//! framed the request the other way, so it is refused. A pipelined request is not seen here, and
//! gets hyper's treatment.

const LENGTH: &[u8] = b"content-length:";
const CODING: &[u8] = b"transfer-encoding:";

#[derive(Default)]
pub struct HeadScan {
    line_start: [u8; CODING.len()],
    filled: usize,
    has_length: bool,
    has_coding: bool,
    has_begun: bool,
    has_ended: bool,
}

impl HeadScan {
    /// Returns whether both have been seen so far.
    pub fn feed(&mut self, bytes: &[u8]) -> bool {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.has_ended {
                break;
            }
            let taken = part.len().min(self.line_start.len() - self.filled);
            self.line_start[self.filled..][..taken].copy_from_slice(&part[..taken]);
            self.filled += taken;
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
        self.has_length && self.has_coding
    }

    fn end_line(&mut self) {
        let line = &self.line_start[..std::mem::take(&mut self.filled)];
        let starts_with =
            |name: &[u8]| line.get(..name.len()).is_some_and(|own| own.eq_ignore_ascii_case(name));
        self.has_length |= starts_with(LENGTH);
        self.has_coding |= starts_with(CODING);
        // Blank lines before the request line are skipped.
        let is_blank = matches!(line, b"\n" | b"\r\n");
        self.has_ended = is_blank && self.has_begun;
        self.has_begun |= !is_blank;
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
