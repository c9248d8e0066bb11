//! Why a control call failed. No variant holds a URL, a credential or a secret's value.

use std::sync::Arc;
use std::time::Duration;

use crate::model::BackendNamespace;
use crate::openfaas::redact;
use crate::openfaas::refusal::Refusal;

/// Why a control request to one backend failed, or was not made. Users see the text, in which "it"
/// is the backend.
///
/// A new variant needs a decision in [`Self::is_outage`] and [`Self::was_not_sent`], which together
/// say whether a failed write [may have landed](Self::may_have_landed).
#[derive(Clone, Debug, thiserror::Error)]
pub enum BackendError {
    /// Nothing was sent.
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("no answer within {}; see {}", humantime::format_duration(*.0), .1)]
    Timeout(Duration, &'static str),
    #[error("{}", refused(*status, *refusal, text))]
    Refused { status: u16, refusal: Refusal, text: String },
    #[error("its answer cannot be read: {0}")]
    InvalidResponse(String),
    #[error(
        "it rejected the update without saying why, and changed nothing; its own log has the cause"
    )]
    Rejected,
    #[error("it lacks the secret {0}")]
    MissingSecret(String),
    #[error("it accepted the write, but does not show it")]
    NoReadBack,
    #[error("it took the update, but the function was deleted at the same time")]
    Vanished,
    #[error("it took the write, but stopped answering before that could be confirmed")]
    Unconfirmed,
    #[error("the new container has exited; see its logs")]
    Exited,
    #[error(
        "the new container runs, but has not answered within {}; see its logs, or timeouts.control",
        humantime::format_duration(*.0)
    )]
    NotAnswering(Duration),
    #[error("another write came first")]
    Overtaken,
    #[error("its /oauth/token answered {0} to the token in `id_token_file`")]
    Exchange(u16),
    #[error(
        "it answered 403 to GET /system/info. Under OpenFaaS IAM, allow the action System:Info"
    )]
    InfoForbidden,
    #[error("{0}")]
    Loop(Arc<str>),
    #[error("it has left the routing file")]
    Dropped,
    #[error("it has no namespace {0}, or forbids it")]
    NoNamespace(Arc<str>),
    #[error(
        "it was left alone and keeps the old code, since a failed update destroys a copy on faasd"
    )]
    Skipped,
    #[error("it was left as it was, since another backend had refused")]
    Withheld,
    #[error("the write was held up for so long that it may be out of date, and was not sent")]
    Expired,
    /// As its probes found.
    #[error("{0}")]
    Down(String),
    /// As its last read found. Nothing was sent.
    #[error("it is not answering: {0}")]
    Silent(Arc<str>),
}

impl BackendError {
    pub const UNSUPPORTED: Self =
        Self::Refused { status: 501, refusal: Refusal::Unsupported, text: String::new() };

    /// Says where the JSON is wrong. serde's own message would quote it.
    pub fn invalid_json(error: serde_json::Error) -> Self {
        let (line, column) = (error.line(), error.column());
        Self::InvalidResponse(format!("it is not the JSON that OpenFaaS sends, at {line}:{column}"))
    }

    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            Self::Refused { refusal, .. } => Some(*refusal),
            Self::Loop(_) => Some(Refusal::Loop),
            _ => None,
        }
    }

    /// Whether the backend is away, rather than against the request.
    pub fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Connect(_)
                | Self::Broken(_)
                | Self::Timeout(..)
                | Self::Silent(_)
                | Self::Down(_)
                | Self::Expired
        ) || self.refusal() == Some(Refusal::ProviderDown)
    }

    pub fn is_partial(&self) -> bool {
        self.refusal() == Some(Refusal::Partial)
    }

    pub fn may_have_landed(&self) -> bool {
        self.is_outage() && !self.was_not_sent()
    }

    pub fn was_not_sent(&self) -> bool {
        matches!(
            self,
            Self::Connect(_)
                | Self::Silent(_)
                | Self::Loop(_)
                | Self::Dropped
                | Self::Skipped
                | Self::Withheld
                | Self::Expired
        )
    }

    /// Whether the request is at fault, so that its sender should get a 400.
    pub fn blames_request(&self) -> bool {
        match self {
            Self::Refused { refusal: Refusal::Other, status, text } => {
                matches!(status, 400 | 422) || text.contains("is invalid")
            }
            _ => matches!(self, Self::MissingSecret(_) | Self::NoNamespace(_)),
        }
    }

    /// Names the namespace as clients know it.
    pub fn in_public_terms(mut self, at: &BackendNamespace) -> Self {
        if let Self::Refused { refusal: Refusal::Namespace, .. } = self {
            return Self::NoNamespace(at.namespace.clone());
        }
        if let (Self::Refused { text, .. }, Some(own_name)) = (&mut self, &at.own_namespace) {
            let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
            let words = text.split_inclusive(|letter| !is_name(letter));
            let public = words.map(|word| match word.strip_prefix(&**own_name) {
                Some(end) if !end.starts_with(is_name) => format!("{}{end}", at.namespace),
                _ => word.to_owned(),
            });
            *text = public.collect();
        }
        self
    }

    /// Takes values that must not be shown out of the backend's text.
    pub fn without<'a>(mut self, values: impl IntoIterator<Item = &'a str>) -> Self {
        if let Self::Refused { text, .. } = &mut self {
            *text = redact::without(text, values);
        }
        self
    }
}

fn refused(status: u16, refusal: Refusal, text: &str) -> String {
    const SHOWN: usize = 400;
    let line: String = text
        .trim()
        .replace('\n', "; ")
        .chars()
        .take(SHOWN)
        .map(|letter| if letter.is_control() { ' ' } else { letter })
        .collect();
    match refusal {
        Refusal::Login => "it refused the federator's credentials".to_owned(),
        Refusal::Unsupported => "it does not support this".to_owned(),
        // The backend's own words would list its other namespaces.
        Refusal::Namespace => "it has no such namespace, or forbids it".to_owned(),
        Refusal::ProviderDown if line.is_empty() || line.starts_with('<') => {
            format!("it answered {status}: its provider is not answering")
        }
        _ if line.is_empty() => format!("it answered {status}"),
        _ => format!("it answered {status}: {line}"),
    }
}
