//! Reads on demand. Each waits only for what it needs, and says who did not answer in time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use tokio::time::{Instant, timeout};

use super::namespace_reader::Priority;
use super::poller::Poller;
use super::source::Source;
use super::{Inventory, Reading};
use crate::config::{BackendName, Config};
use crate::model::{BackendNamespace, BackendState, Evidence, Function, Mark, Observations};
use crate::openfaas::FunctionId;
use crate::policy::derive::{Memory, derive};

/// How many of a function's slots are read by name. The listing shows the rest.
const MAX_NAMES: usize = 32;

/// What to read.
#[derive(Clone, Debug)]
pub enum ReadScope {
    /// Only which namespaces there are.
    Layout,
    All,
    Namespace(Arc<str>),
    /// The namespace, and these slots in it by name.
    Slots {
        namespace: Arc<str>,
        names: Vec<Arc<str>>,
        /// If not, a listing that is merely slow is not waited for.
        needs_listing: bool,
        /// The backends that the write is not expected to touch. The read waits for them only as
        /// long as they usually take, so that one which has just begun to hang delays nothing.
        bystanders: Vec<BackendName>,
    },
}

impl ReadScope {
    /// Every slot that is known of a function, and `more`.
    pub fn function(
        id: &FunctionId,
        known: Option<&Function>,
        more: Option<&str>,
        needs_listing: bool,
    ) -> Self {
        let copies = known.iter().flat_map(|function| function.all_instances());
        let held = copies.map(|copy| copy.name.clone());
        let marks = known.iter().flat_map(|function| &function.marks);
        let marked = marks.filter_map(|stored| stored.mark.slot().cloned());
        let mut seen = BTreeSet::new();
        let names =
            [id.name.clone()].into_iter().chain(more.map(Arc::from)).chain(held).chain(marked);
        let names = names.filter(|name| seen.insert(name.clone())).take(MAX_NAMES).collect();
        Self::Slots {
            namespace: id.namespace.clone(),
            names,
            needs_listing,
            bystanders: Vec::new(),
        }
    }

    /// Makes a bystander of every backend that the write does not involve.
    pub fn involving(mut self, config: &Config, involved: &[BackendName]) -> Self {
        if let Self::Slots { bystanders, .. } = &mut self {
            let all = config.backends.iter().map(|backend| &backend.name);
            *bystanders = all.filter(|name| !involved.contains(name)).cloned().collect();
        }
        self
    }

    fn is_bystander(&self, backend: &BackendName) -> bool {
        matches!(self, Self::Slots { bystanders, .. } if bystanders.contains(backend))
    }

    fn namespace(&self) -> Option<&Arc<str>> {
        match self {
            Self::Layout | Self::All => None,
            Self::Namespace(namespace) | Self::Slots { namespace, .. } => Some(namespace),
        }
    }
}

impl Inventory {
    /// The view after reads that began no sooner than now. `setting` is what `limit` comes from.
    pub async fn read(&self, scope: &ReadScope, limit: Duration, setting: &str) -> Reading {
        let pollers = self.pollers.load_full();
        let reads = pollers.iter().filter_map(|(name, poller)| {
            let state = poller.source.state()?;
            if scope.namespace().is_some_and(|namespace| !state.may_serve(namespace)) {
                return None;
            }
            let limit = limit.min(patience(&poller.source, &state, scope));
            Some(async move {
                let read = poller.source.tasks.until_stopped(read_from(poller, scope));
                let cause = || {
                    let limit = humantime::format_duration(limit);
                    format!("it did not answer within {limit}; see {setting}")
                };
                timeout(limit, read).await.is_err().then(|| (name.clone(), cause().into()))
            })
        });
        let unanswered = join_all(reads).await.into_iter().flatten().collect();
        Reading { view: self.current(), unanswered, deadline: None }
    }

    /// The function as it would be if the backends held these marks too.
    pub fn with_marks(&self, id: &FunctionId, marks: Vec<Mark>) -> Option<Function> {
        let view = self.current();
        let observations = Observations { decided: marks, ..self.store.observations(id, None) };
        derive(Evidence::of(&view.snapshot), observations, &Memory::of(&view.snapshot, id))
    }

    /// The function as these reads show it. Our own writes count only while a read could lag them.
    pub async fn reread(
        &self,
        id: &FunctionId,
        slot: Option<&str>,
        limit: Duration,
        setting: &str,
    ) -> (Reading, Option<Function>) {
        let before = self.current();
        let doubt_before = Instant::now().checked_sub(before.config().sync.interval);
        let scope =
            ReadScope::function(id, before.snapshot.entry(id).map(AsRef::as_ref), slot, true);
        drop(before);
        let reading = self.read(&scope, limit, setting).await;
        let observations = self.store.observations(id, doubt_before);
        let function = derive(reading.evidence(), observations, &Memory::of(&reading.snapshot, id));
        (reading, function)
    }

    /// Has one namespace read again soon, because we have changed it.
    pub fn refresh(&self, at: &BackendNamespace) {
        let pollers = self.pollers.load();
        if let Some(poller) = pollers.get(&at.backend)
            && let Some(reader) = poller.reader(&at.namespace)
        {
            reader.request(Priority::Urgent);
        }
    }
}

async fn read_from(poller: &Arc<Poller>, scope: &ReadScope) {
    let Some(namespace) = scope.namespace() else {
        poller.read_layout().await;
        if matches!(scope, ReadScope::All) {
            join_all(poller.readers().iter().map(|reader| reader.read(Priority::Background))).await;
        }
        return;
    };
    let is_served = |state: Arc<BackendState>| {
        state.layout.is_current() && poller.source.listed.lock().contains(namespace)
    };
    if !poller.source.state().is_some_and(is_served) {
        poller.read_layout().await;
    }
    let Some(state) = poller.source.state().filter(|state| state.layout.is_current()) else {
        return;
    };
    // It is asked even if it does not list the namespace, since that list may be short.
    let Some(reader) = poller.reader(namespace) else { return };
    let ReadScope::Slots { names, needs_listing, .. } = scope else {
        return reader.read(Priority::Urgent).await;
    };
    match state.namespace(namespace) {
        None => {
            reader.read(Priority::Urgent).await;
            if poller.source.state().is_some_and(|state| !state.lacks(namespace)) {
                reader.read_names(names).await;
            }
        }
        Some(known) if known.functions.is_current() && !needs_listing => {
            // The reads by name are what it needs. A listing adds to them only if it comes soon.
            let usual = poller.source.backend.client().timeouts.list / 2;
            let limit = if known.is_slow { Duration::ZERO } else { usual };
            let listing = timeout(limit, reader.read(Priority::Urgent));
            let (listed, has_all_names) = join(listing, reader.read_names(names)).await;
            if listed.is_err() && !has_all_names {
                reader.read(Priority::Urgent).await;
            }
        }
        Some(_) => {
            join(reader.read(Priority::Urgent), reader.read_names(names)).await;
        }
    }
    // Just after the start, the room on a backend is known only once all of it has been read.
    if state.has_unknown_room() {
        let is_untried = |name: &str| state.namespace(name).is_some_and(|known| !known.was_tried);
        let readers = poller.readers().into_iter();
        let untried = readers.filter(|reader| is_untried(&reader.at.namespace));
        let reads = untried.map(|reader| async move { reader.read(Priority::Background).await });
        join_all(reads).await;
    }
}

/// The longest that a read waits for one backend, whatever its own limit is.
fn patience(source: &Source, state: &BackendState, scope: &ReadScope) -> Duration {
    if is_silent(state, scope) {
        source.grace()
    } else if scope.is_bystander(state.name()) && state.was_tried_whole() {
        source.pace.patience(source.backend.client().timeouts.list / 2)
    } else {
        Duration::MAX
    }
}

/// Whether its last read of what is asked for has failed.
fn is_silent(state: &BackendState, scope: &ReadScope) -> bool {
    if state.was_tried && !state.layout.is_current() {
        return true;
    }
    let namespace = scope.namespace().and_then(|namespace| state.namespace(namespace));
    namespace.is_some_and(|known| known.was_tried && known.functions.absence().is_some())
}
