//! Answers, whole or as they arrive.

use std::fmt;

use http::{HeaderMap, Response, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;

use super::client::Broken;
use super::{Connection, in_time};

#[derive(Clone)]
pub struct Reply {
    request: String,
    pub status: u16,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub trailers: HeaderMap,
}

impl Reply {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert!(self.status == status, "expected {status}, but {self:?}");
        self
    }

    /// Use this only where a race decides the status, and say in a comment which race.
    #[track_caller]
    pub fn expect_one_of(self, statuses: &[u16]) -> Self {
        assert!(statuses.contains(&self.status), "expected one of {statuses:?}, but {self:?}");
        self
    }

    /// Expects the federator's own answer to an invocation.
    #[track_caller]
    pub fn expect_own(self, status: u16) -> Self {
        assert!(self.is_own() && !self.body.is_empty(), "expected our own answer, but {self:?}");
        self.expect(status)
    }

    /// Expects a message that holds each of these, in any letter case.
    #[track_caller]
    pub fn naming(self, words: &[&str]) -> Self {
        let text = self.text().to_lowercase();
        for word in words {
            assert!(text.contains(&word.to_lowercase()), "expected `{word}`, but {self:?}");
        }
        self
    }

    pub fn is_own(&self) -> bool {
        self.header("x-openfaas-internal") == Some("federation")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn header_values(&self, name: &str) -> Vec<&str> {
        self.headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect()
    }

    /// Who answered, or nothing.
    pub fn backend(&self) -> String {
        self.header("x-federation-backend").unwrap_or_default().into()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}), but {self:?}"),
        }
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let lines = serde_json::Deserializer::from_slice(&self.body).into_iter();
        match lines.collect() {
            Ok(lines) => lines,
            Err(error) => panic!("expected lines of JSON ({error}), but {self:?}"),
        }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { request, status, headers, .. } = self;
        write!(formatter, "{request} gave {status} {headers:?}\n{:.2000}", self.text())
    }
}

/// An answer whose body is still arriving. Dropping it hangs up.
pub struct Streaming {
    /// Its `body` holds what has arrived and was not yet taken.
    pub head: Reply,
    rest: Incoming,
    _connection: Option<Connection>,
}

impl Streaming {
    pub(super) fn new(request: String, response: Response<Incoming>) -> Self {
        let (parts, rest) = response.into_parts();
        let head = Reply {
            request,
            status: parts.status.as_u16(),
            version: parts.version,
            headers: parts.headers,
            body: Vec::new(),
            trailers: HeaderMap::new(),
        };
        Self { head, rest, _connection: None }
    }

    pub(super) fn owning(self, connection: Connection) -> Self {
        Self { _connection: Some(connection), ..self }
    }

    /// The next line without its newline, or `None` at a clean end.
    pub async fn line(&mut self) -> Option<String> {
        loop {
            if let Some(end) = self.head.body.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = self.head.body.drain(..=end).take(end).collect();
                return Some(String::from_utf8(line).unwrap());
            }
            if !self.read_more().await.expect("an unbroken stream") {
                return None;
            }
        }
    }

    /// Whatever arrives next, or `None` at a clean end.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>, Broken> {
        while self.head.body.is_empty() {
            if !self.read_more().await? {
                return Ok(None);
            }
        }
        Ok(Some(std::mem::take(&mut self.head.body)))
    }

    pub async fn finish(mut self) -> Result<Reply, Broken> {
        while self.read_more().await? {}
        Ok(self.head)
    }

    async fn read_more(&mut self) -> Result<bool, Broken> {
        let what = format!("more of the answer to {}", self.head.request);
        let Some(frame) = in_time(&what, self.rest.frame()).await else { return Ok(false) };
        match frame?.into_data() {
            Ok(bytes) => self.head.body.extend_from_slice(&bytes),
            Err(frame) => self.head.trailers = frame.into_trailers().unwrap_or_default(),
        }
        Ok(true)
    }
}
