//! Puts an asynchronous call into the federation's queue, and cancels one that waits there.

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::uri::Authority;
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::BodyExt;
use jiff::Timestamp;
use tokio::time::{Instant, timeout};
use url::{Position, Url};

use super::call::Call;
use super::error::CallError;
use super::failover::Chosen;
use super::reply::Answer;
use super::{Invoker, ResponseBody};
use crate::config::{Config, QueueConfig, Role, User};
use crate::inventory::View;
use crate::openfaas::{header, name, path};
use crate::policy::routing::resolve;
use crate::queue::{Admitted, Callback, MAX_BODY_BYTES, QueueError, QueuedCall, Sender, Target};

/// A call's ID is stored with each of its messages, and shown by `queue list`.
const MAX_ID_BYTES: usize = 256;

impl Invoker {
    /// Stores a call that has passed its function's login, rules and limits. `in_path` is the
    /// revision that the call's path names.
    pub(super) async fn enqueue(
        &self,
        (view, settings): (&View, &QueueConfig),
        (chosen, in_path): (Chosen<'_>, Option<&str>),
        call: &mut Call<'_>,
    ) -> Result<Answer, CallError> {
        let Chosen { function, steering, .. } = chosen;
        if call.head.method != Method::POST {
            return Err(CallError::NotPost);
        }
        if let Some(pin) = call.pin()
            && !function.instances().any(|copy| copy.backend().eq_ignore_ascii_case(pin))
        {
            return Err(CallError::NotPinned {
                function: function.id.clone(),
                pin: name::quoted(pin),
            });
        }
        let call_id = call.headers.remove(&header::CALL_ID).map(|id| own_id(&id)).transpose()?;
        let shown_user =
            call.user.take().and_then(|user| String::from_utf8(user.as_bytes().to_vec()).ok());
        let callback = callback_of(view.config(), settings, call)?;
        let mut sender = match &shown_user {
            Some(user) if function.is_private() => Sender::User(user.clone()),
            _ => Sender::Anonymous,
        };
        if let Some(Callback::Function(target)) = &callback {
            sender = self.sender_for_callback(view, target, sender, call).await?;
        }
        let body = read_body(call, chosen).await?;

        let mut path = match in_path {
            Some(revision) => format!("/release/{}/{revision}{}", function.id, call.path.suffix),
            None => format!("/function/{}{}", function.id, call.path.suffix),
        };
        if let Some(query) = call.head.uri.query() {
            path.extend(["?", query]);
        }
        let admitted = Admitted {
            fence: steering.fence.as_deref().map(<[_]>::to_vec),
            revision: steering.revision.as_deref().map(str::to_owned),
            sticky_key: steering.key,
            shown_user,
        };
        let mut headers = call.headers_to_store();
        headers.remove(CONTENT_LENGTH);
        headers.remove(TRANSFER_ENCODING);
        let queued = QueuedCall {
            nonce: QueuedCall::random_nonce().ok_or(QueueError::Unsealed)?,
            call_id,
            namespace: function.id.namespace.to_string(),
            function: function.id.name.to_string(),
            accepted_at: Timestamp::now(),
            sender,
            client: call.peer.client.to_str().ok().and_then(|address| address.parse().ok()),
            target: Target::Function { path, admitted, callback },
            headers: (&headers).into(),
        };
        let id = self.context.queue.submit(&queued, &body).await?;
        call.queued_id = id.parse().ok();
        Ok(accepted())
    }

    /// A callback to a private function needs the caller's login, even if the called function is
    /// public. It is checked now, so that the caller learns of a refusal.
    async fn sender_for_callback(
        &self,
        view: &View,
        target: &str,
        sender: Sender,
        call: &Call<'_>,
    ) -> Result<Sender, CallError> {
        let receiver = resolve::locate_target(&view.snapshot, target)
            .ok_or(CallError::BadRequest("X-Callback-Url names a function that is not deployed"))?
            .function;
        if !receiver.is_private() {
            return Ok(sender);
        }
        let config = &view.snapshot.config;
        let user = match &sender {
            Sender::User(name) => config.auth.user(name).cloned(),
            _ => Some(
                self.log_in(config, call.removed_login.as_deref(), call.peer, Instant::now())
                    .await?,
            ),
        };
        let user = user.filter(|user| user.has_namespace(&receiver.id.namespace));
        let user = user.ok_or_else(|| CallError::Forbidden(receiver.id.namespace.clone()))?;
        Ok(Sender::User(user.name.to_string()))
    }

    /// `DELETE /async-function/CALL-ID`
    pub(super) async fn cancel(&self, view: &View, call: &Call<'_>) -> Result<Answer, CallError> {
        let id = percent_encoding::percent_decode_str(call.path.name).decode_utf8_lossy();
        let queue = &self.context.queue;
        let (mut is_cancelled, mut refusal) = (false, CallError::NotWaiting);
        for waiting in queue.find_waiting(&id).await? {
            if needs_login_to_cancel(view, waiting.call()) {
                let login = call.headers.get(AUTHORIZATION);
                match self.log_in(&view.snapshot.config, login, call.peer, Instant::now()).await {
                    Ok(user) if may_cancel(view, &user, waiting.call()) => {}
                    Ok(_) => continue,
                    Err(error) => {
                        refusal = error.into();
                        continue;
                    }
                }
            }
            if queue.cancel(&waiting).await? {
                is_cancelled = true;
            } else {
                refusal = CallError::Started;
            }
        }
        if is_cancelled { Ok(accepted()) } else { Err(refusal) }
    }
}

/// Whoever has the ID of an anonymous call to a public function may cancel it.
fn needs_login_to_cancel(view: &View, call: &QueuedCall) -> bool {
    let function = view.snapshot.function(&call.namespace, &call.function);
    let was_vouched_for =
        matches!(&call.target, Target::Function { admitted, .. } if admitted.shown_user.is_some());
    call.sender != Sender::Anonymous
        || was_vouched_for
        || function.is_some_and(|function| function.is_private())
}

/// A user may cancel their own calls, and a deployer all calls within their grant.
fn may_cancel(view: &View, user: &User, call: &QueuedCall) -> bool {
    let is_own = call.sender == Sender::User(user.name.to_string());
    let is_granted = resolve::sees_queued_calls(&view.snapshot, user, &call.function_id());
    is_own || (user.role >= Role::Deployer && is_granted)
}

fn accepted() -> Answer {
    let mut response = Response::new(ResponseBody::default());
    *response.status_mut() = StatusCode::ACCEPTED;
    // An outer federator knows a gateway's answers by this header.
    let now = HeaderValue::from(Timestamp::now().as_nanosecond() as i64);
    response.headers_mut().insert(&header::START_TIME, now);
    Box::new(response)
}

fn own_id(id: &HeaderValue) -> Result<String, CallError> {
    let text = id.to_str().ok().filter(|text| text.len() <= MAX_ID_BYTES);
    let refusal =
        CallError::BadRequest("X-Call-Id of a queued call must be ASCII, of 256 bytes at most");
    text.map(str::to_owned).ok_or(refusal)
}

fn callback_of(
    config: &Config,
    settings: &QueueConfig,
    call: &Call<'_>,
) -> Result<Option<Callback>, CallError> {
    let Some(given) = call.headers.get(&header::CALLBACK_URL).filter(|value| !value.is_empty())
    else {
        return Ok(None);
    };
    let url = given.to_str().ok().and_then(|text| Url::parse(text).ok());
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or(CallError::BadRequest("X-Callback-Url is not an http or https URL"))?;
    if let Some(target) = own_function(config, &url, call) {
        return Ok(Some(Callback::Function(target)));
    }
    if settings.allows_callback(&url) {
        return Ok(Some(Callback::Url(url.into())));
    }
    Err(CallError::BadRequest(
        "X-Callback-Url names neither a function on this host, nor a URL that `queue.callbacks` in \
         the routing file allows",
    ))
}

/// The path and query of a synchronous call, if `url` calls a function of this federation.
fn own_function(config: &Config, url: &Url, call: &Call<'_>) -> Option<String> {
    let host = url.host_str()?;
    let is_this_host = |given: &HeaderValue| {
        Authority::try_from(given.as_bytes()).is_ok_and(|own| {
            let own_port =
                own.port_u16().or(url.port_or_known_default().filter(|_| url.port().is_none()));
            own.host().eq_ignore_ascii_case(host) && own_port == url.port_or_known_default()
        })
    };
    let authority = call.authority();
    let mut own_hosts =
        [authority.as_ref(), call.headers.get(HOST), call.headers.get(&header::FORWARDED_HOST)]
            .into_iter()
            .flatten();
    let base = match config.domains.get(host) {
        Some(base) => base.as_str(),
        None if own_hosts.any(is_this_host) => "",
        None => return None,
    };
    let path = format!("{base}{}", url.path());
    if !path::is_invocation(&path) || path::has_dot_segment(&path) {
        return None;
    }
    // The callback is queued already, so it is delivered as a synchronous call.
    let path = path.strip_prefix("/async-").map_or(path.clone(), |route| format!("/{route}"));
    Some(path + &url[Position::AfterPath..Position::AfterQuery])
}

/// The worker's budget for replays holds the body, so slow uploads take bounded memory.
async fn read_body(
    call: &Call<'_>,
    Chosen { function, limit, .. }: Chosen<'_>,
) -> Result<Bytes, CallError> {
    if call.body.length().is_some_and(|length| length > MAX_BODY_BYTES as u64) {
        return Err(QueueError::TooLarge.into());
    }
    let mut reader = call.body.reader();
    while let Some(part) =
        timeout(limit, reader.frame()).await.map_err(|_| CallError::StalledUpload(limit))?
    {
        part.map_err(|_| CallError::BrokenUpload)?;
        if call.body.bytes_read() > MAX_BODY_BYTES {
            return Err(QueueError::TooLarge.into());
        }
    }
    call.body.kept().ok_or_else(|| CallError::Full {
        function: function.id.clone(),
        lines: "\nThe federator holds too many bodies now.".to_owned(),
    })
}
