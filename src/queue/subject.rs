//! The subjects of the three streams.
//!
//! JetStream counts the messages of each subject. So a waiting call's subject says all that the
//! census needs: whose call it is, which key has sealed it, and about how large it is.

use uuid::Uuid;

use super::message::{QueuedCall, Sender};
use crate::config::short_hash;
use crate::model::Keyring;
use crate::openfaas::FunctionId;

/// The least that a message counts for, which also covers JetStream's own share of it.
const SMALLEST_BYTES: u64 = 1024;

/// One function's calls, or its callbacks. Each lane has a consumer of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LaneId {
    pub function: FunctionId,
    pub is_callbacks: bool,
}

/// `NAME.calls.KIND.NAMESPACE.FUNCTION.SENDER.KEY.BYTES`, taken apart.
pub struct CallSubject {
    pub lane: LaneId,
    /// A hash of the user, or of the function if its caller has not logged in.
    pub sender: String,
    /// One of [`key_names`].
    pub key: String,
    /// The message's size, rounded up to a power of two.
    pub bytes: u64,
}

/// Makes the subjects of the queue with this name.
#[derive(Clone, Copy)]
pub struct Subjects<'a>(pub &'a str);

/// Makes one token of any text.
fn hash(text: &str) -> String {
    short_hash(text.as_bytes(), 12)
}

/// A short name for each key, the first key's first. It is the same on every federator.
pub fn key_names(keys: &Keyring) -> Vec<String> {
    keys.fingerprints("queue").iter().map(|fingerprint| format!("{fingerprint:016x}")).collect()
}

impl CallSubject {
    pub fn of(call: &QueuedCall, body_bytes: usize, keys: &Keyring) -> Self {
        let function = call.function_id();
        let sender = match &call.sender {
            Sender::User(name) => format!("user {name}"),
            Sender::Anonymous => format!("callers of {function}"),
            Sender::Schedule => format!("schedule of {function}"),
        };
        let head_bytes = serde_json::to_vec(call).map_or(0, |json| json.len());
        Self {
            lane: LaneId { function, is_callbacks: call.is_callback() },
            sender: hash(&sender),
            key: key_names(keys).into_iter().next().unwrap_or_default(),
            bytes: ((head_bytes + body_bytes) as u64).next_power_of_two().max(SMALLEST_BYTES),
        }
    }

    pub fn parse(subject: &str) -> Option<Self> {
        let tokens: Vec<&str> = subject.split('.').collect();
        let [_, "calls", kind @ ("call" | "callback"), namespace, name, sender, key, bytes] =
            tokens[..]
        else {
            return None;
        };
        Some(Self {
            lane: LaneId {
                function: function_of(namespace, name),
                is_callbacks: kind == "callback",
            },
            sender: sender.to_owned(),
            key: key.to_owned(),
            bytes: bytes.parse::<u32>().map_or(SMALLEST_BYTES, u64::from),
        })
    }
}

impl Subjects<'_> {
    pub fn call(self, CallSubject { lane, sender, key, bytes }: &CallSubject) -> String {
        format!("{}.{sender}.{key}.{bytes}", self.lane_start(lane))
    }

    /// Matches every message of a lane.
    pub fn lane(self, lane: &LaneId) -> String {
        format!("{}.*.*.*", self.lane_start(lane))
    }

    /// The filter of the lane that a subject of the calls stream belongs to.
    pub fn lane_filter_of(subject: &str) -> Option<String> {
        let (queue_name, _) = subject.split_once('.')?;
        Some(Subjects(queue_name).lane(&CallSubject::parse(subject)?.lane))
    }

    /// The name of a lane's consumer. It may have no dots, which the lane's subject has.
    pub fn consumer(self, lane: &LaneId) -> String {
        hash(&self.lane(lane))
    }

    /// The subjects that the calls stream takes. Each belongs to some lane.
    pub fn all_lanes(self) -> Vec<String> {
        ["call", "callback"].map(|kind| format!("{}.calls.{kind}.*.*.*.*.*", self.0)).into()
    }

    pub fn ledger(self, nonce: Uuid) -> String {
        format!("{}.ledger.call.{}", self.0, nonce.simple())
    }

    /// No stream takes this subject. The federator that is sending the call answers requests on it.
    pub fn running(self, nonce: Uuid) -> String {
        format!("{}.running.{}", self.0, nonce.simple())
    }

    /// Holds the sequences of the waiting calls whose callers chose this ID.
    pub fn waiting_id(self, id: &str) -> String {
        format!("{}.ledger.id.{}", self.0, hash(id))
    }

    pub fn failed(self, function: &FunctionId) -> String {
        format!("{}.failed.call.{}", self.0, tokens_of(function))
    }

    pub fn all_failed(self) -> String {
        format!("{}.failed.call.*.*", self.0)
    }

    /// Holds the sequences of the failed calls with this ID.
    pub fn failed_id(self, id: &str) -> String {
        format!("{}.failed.id.{}", self.0, hash(id))
    }

    /// The subject itself, if [`Self::failed`] has made it.
    pub fn failed_filter_of(subject: &str) -> Option<String> {
        let tokens: Vec<&str> = subject.split('.').collect();
        matches!(tokens[..], [_, "failed", "call", _, _]).then(|| subject.to_owned())
    }

    /// The function of a subject that [`Self::failed`] has made.
    pub fn function_of_failed(subject: &str) -> Option<FunctionId> {
        let mut tokens = subject.rsplit('.');
        let name = tokens.next()?;
        Some(function_of(tokens.next()?, name))
    }

    fn lane_start(self, lane: &LaneId) -> String {
        let kind = if lane.is_callbacks { "callback" } else { "call" };
        format!("{}.calls.{kind}.{}", self.0, tokens_of(&lane.function))
    }
}

/// A dot would end a token, so `~` stands for each dot in a name.
fn tokens_of(function: &FunctionId) -> String {
    format!("{}.{}", function.namespace.replace('.', "~"), function.name.replace('.', "~"))
}

fn function_of(namespace: &str, name: &str) -> FunctionId {
    FunctionId::new(namespace.replace('~', "."), name.replace('~', "."))
}
