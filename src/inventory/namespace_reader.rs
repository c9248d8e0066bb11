//! Reads one namespace of one backend, independently of all others.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::answers::AnswerChecker;
use super::by_name;
use super::cache::{Listing, ReadTime, SecretListing};
use super::coalescer::{ReadCoalescer, Round};
use super::decode::{self, Decoder};
use super::source::Source;
use super::updates::FunctionListing;
use crate::backend::{BackendError, Listed};
use crate::model::{BackendNamespace, Instance, Knowledge, NamespaceState, Provider, Readiness};
use crate::openfaas::refusal::Refusal;

/// How soon a namespace is read again while a new copy in it starts, and for how long.
const EAGER_INTERVAL: Duration = Duration::from_millis(500);
const EAGER_MILLIS: u64 = 120_000;
const QUICK_READS_PER_LIST_TIMEOUT: u32 = 10;
const UNLISTED: &str = "it has left the namespace out of its list, as faas-netes does while its \
                        API server fails. If that is meant, set the backend's `namespaces`";

/// How soon a requested read of a namespace begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// Waits its turn among the backend's other namespaces.
    Background,
    /// Waits only for this namespace's round that is under way.
    Urgent,
}

/// Lists the functions and secrets of one namespace, one round at a time, and puts them in the
/// index. The backend's poller makes one for each namespace.
pub struct NamespaceReader {
    source: Arc<Source>,
    pub at: BackendNamespace,
    rounds: ReadCoalescer<()>,
    is_urgent: watch::Sender<bool>,
    is_eager: AtomicBool,
    decoder: Mutex<Decoder>,
    answers: Arc<AnswerChecker>,
}

impl NamespaceReader {
    pub fn new(source: Arc<Source>, at: BackendNamespace) -> Self {
        Self {
            answers: AnswerChecker::new(source.clone()),
            source,
            at,
            rounds: ReadCoalescer::new(),
            is_urgent: watch::Sender::new(false),
            is_eager: AtomicBool::new(false),
            decoder: Mutex::default(),
        }
    }

    pub fn request(self: &Arc<Self>, priority: Priority) -> Round {
        if priority == Priority::Urgent {
            self.is_urgent.send_replace(true);
        }
        self.rounds.request(|| self.source.tasks.spawn(self.clone().run()))
    }

    /// Ends with a round that began no sooner than now.
    pub async fn read(self: &Arc<Self>, priority: Priority) {
        self.rounds.wait(self.request(priority)).await;
    }

    pub fn is_running(&self) -> bool {
        self.rounds.is_running()
    }

    /// Reads some copies by name, beside any round. Returns whether the backend answered for all.
    pub async fn read_names(&self, names: &[Arc<str>]) -> bool {
        let keys = self.source.store.current().keys.clone();
        let client = self.source.backend.client();
        let read = || async { Ok(by_name::read(&client, &self.at, &keys, names.to_vec()).await) };
        let Ok(results) = self.source.unless_down(read).await else { return false };
        // An ingress that has lost its route answers 404 too, so only a listing shows an absence.
        let found: Vec<_> = results.iter().filter_map(|(_, found)| found.clone().ok()?).collect();
        if !found.is_empty() {
            self.source.edit(|index| {
                for instance in found {
                    index.set_found(instance);
                }
            });
        }
        results.iter().all(|(_, found)| found.is_ok())
    }

    async fn run(self: Arc<Self>) {
        let mut urgency = self.is_urgent.subscribe();
        while self.rounds.is_requested() {
            let turn = async {
                let background = self.source.background_reads.acquire().await;
                (background.ok(), self.source.quick_reads.acquire().await.ok())
            };
            let (_background, quick) = tokio::select! {
                biased;
                _ = urgency.wait_for(|is_urgent| *is_urgent) => (None, None),
                permits = turn => permits,
            };
            self.is_urgent.send_replace(false);
            let mut round = Box::pin(self.rounds.run_round(self.round()));
            let brief = self.source.backend.client().timeouts.list / QUICK_READS_PER_LIST_TIMEOUT;
            if timeout(brief, &mut round).await.is_err() {
                drop(quick);
                round.await;
            }
        }
    }

    async fn round(self: &Arc<Self>) {
        let name = &self.at.namespace;
        match self.source.timed_round(|| self.list()).await {
            Ok(()) => {
                self.source.forbidden.lock().remove(name);
            }
            Err(error) if self.is_forbidden(&error) => {
                self.source.forbidden.lock().insert(name.clone());
                self.source.edit(|index| index.remove_namespace(&self.at));
            }
            // Nothing says that it has this namespace, and it has turned the question down.
            Err(BackendError::Refused { status: 400..500, .. }) if !self.is_known() => {}
            Err(error) => {
                let cause = error.in_public_terms(&self.at).to_string().into();
                self.source.edit(|index| index.doubt_namespace(&self.at, &cause));
            }
        }
    }

    /// A bare 403 may also be about the login, and must not make functions vanish.
    fn is_forbidden(&self, error: &BackendError) -> bool {
        let reads_another = || {
            let is_another = |(name, state): (&Arc<str>, &NamespaceState)| {
                *name != self.at.namespace && state.functions.is_current()
            };
            self.source.state().is_some_and(|state| state.namespaces.iter().any(is_another))
        };
        let holds_nothing = || !self.source.store.holds_stamped_copy(&self.at);
        error.refusal() == Some(Refusal::Namespace)
            || matches!(error, BackendError::Refused { status: 403, .. })
                && self.is_known()
                && reads_another()
                && holds_nothing()
    }

    async fn list(self: &Arc<Self>) -> Result<(), BackendError> {
        let source = &self.source;
        let view = source.store.current();
        let client = source.backend.client();
        let read = ReadTime {
            started: Instant::now(),
            interval: view.config().sync.interval,
            keys: NamespaceState::digest_of_keys(view.config()),
        };
        let provider = source.state().and_then(|state| state.provider()).unwrap_or(Provider::Other);
        let Listed { value: body, knowledge } = client.functions(&self.at).await?;
        let is_slow = read.started.elapsed() > client.timeouts.list;
        let listed = self.decoder.lock().functions(&body, &self.at, &view.keys, provider)?;
        drop(body);
        let missing = source.store.missing_from(&self.at, &listed, read);
        let (kept, mut doubt) = by_name::confirm(&client, &self.at, &view.keys, missing).await;
        let is_first = source.state().is_none_or(|state| !state.has_tried(&self.at.namespace));
        let untried = if provider.capabilities().is_ready_once_running {
            source.store.awaiting_answer(&self.at, &listed)
        } else {
            Vec::new()
        };
        let starting = listed.values().filter(|copy| copy.readiness() == Readiness::Starting);
        self.follow_starts(starting.chain(&untried));
        // At the first read no copy has answered yet, and a restart must not make them all starting.
        if is_first {
            self.answers.ask_once(untried).await;
        } else {
            self.answers.watch(untried);
        }

        // Functions come first: a removal writes its tombstone before it deletes.
        let is_listed = source.listed.lock().contains(&self.at.namespace);
        let mut secrets = pin!(async {
            let names = client.secrets(&self.at).await?;
            Ok(names.map(|names| decode::secrets(names, &self.at, &view.keys)))
        });
        // Functions and secrets are published together, so that no removed copy shows, unless the
        // secrets are late.
        // At the first read there are no earlier marks to go by, so the functions wait for them.
        let limit = if is_listed && !is_first { client.timeouts.list } else { Duration::MAX };
        let in_time = timeout(limit, &mut secrets).await.ok();
        if !is_listed && let Some(secrets) = &in_time {
            // What an inner federator cannot see has not gone.
            if (knowledge.is_current() || !self.is_known())
                && self.has_gone(&listed, &kept, secrets)
            {
                source.edit(|index| index.remove_namespace(&self.at));
                return Ok(());
            }
            doubt = Some(UNLISTED.to_owned());
        }
        let are_late = in_time.is_none();
        let knowledge = match (knowledge, doubt) {
            (Knowledge::Current, Some(cause)) => Knowledge::Stale(cause.into()),
            (knowledge, _) => knowledge,
        };
        let functions = FunctionListing { listed, kept, knowledge, is_slow };
        self.publish(Some(functions), in_time, read);
        if are_late {
            self.publish(None, Some(secrets.await), read);
        }
        Ok(())
    }

    /// Whether a namespace that the backend does not list is really not there. faas-netes lists
    /// functions from a cache, but its secrets come from the API server.
    fn has_gone(&self, listed: &Listing, kept: &Listing, secrets: &SecretResult) -> bool {
        let has_marks = |listing: &Option<SecretListing>| {
            listing.as_ref().is_some_and(|listing| !listing.marks.is_empty())
        };
        if !self.is_known() {
            // Anyone can make us ask, so only what a federator has written brings one in.
            let is_stamped = |instance: &Arc<Instance>| instance.stamp().is_some();
            return !listed.values().any(is_stamped) && !secrets.as_ref().is_ok_and(has_marks);
        }
        match secrets {
            Ok(secrets) => listed.is_empty() && kept.is_empty() && !has_marks(secrets),
            Err(BackendError::Refused { status: 400..500, .. }) => {
                listed.is_empty() && kept.is_empty()
            }
            Err(_) => false,
        }
    }

    fn publish(
        &self,
        functions: Option<FunctionListing>,
        secrets: Option<SecretResult>,
        read: ReadTime,
    ) {
        let sync = self.source.store.current().config().sync;
        self.source.edit(|index| {
            if let Some(functions) = functions {
                index.set_functions(&self.at, functions, read);
            }
            match secrets {
                Some(Ok(secrets)) => {
                    index.set_secrets(&self.at, secrets, read);
                    index.vigil.renew(&sync);
                }
                Some(Err(error)) => {
                    index.doubt_secrets(
                        &self.at,
                        error.in_public_terms(&self.at).to_string().into(),
                    );
                }
                None => {}
            }
        });
    }

    fn is_known(&self) -> bool {
        self.source.state().is_some_and(|state| state.namespace(&self.at.namespace).is_some())
    }

    /// Reads again soon while a copy that was written lately is still starting.
    fn follow_starts<'a>(self: &Arc<Self>, mut starting: impl Iterator<Item = &'a Arc<Instance>>) {
        let since = (self.source.store.clock)().saturating_sub(EAGER_MILLIS);
        let is_awaited = |instance: &Arc<Instance>| {
            instance.generation().is_some_and(|generation| generation.millis > since)
        };
        if starting.any(is_awaited) && !self.is_eager.swap(true, Ordering::Relaxed) {
            let reader = self.clone();
            self.source.tasks.spawn(async move {
                sleep(EAGER_INTERVAL).await;
                reader.is_eager.store(false, Ordering::Relaxed);
                reader.request(Priority::Background);
            });
        }
    }
}

type SecretResult = Result<Option<SecretListing>, BackendError>;
