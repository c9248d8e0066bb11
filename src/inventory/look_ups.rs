//! Reads for names that are not known yet. Anyone can call such a name, so these are paced.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::coalescer::Round;
use super::state::{Asker, LookUp, LookUpKey};
use super::{Inventory, ReadScope, Reading};
use crate::config::BackendName;
use crate::openfaas::name;

/// A look-up rests between rounds for this many times as long as the last one took, within limits.
const REST_FACTOR: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_millis(200);
const LONGEST_REST: Duration = Duration::from_secs(1);
/// How many namespaces that no backend lists are asked for at once. For others, only the lists
/// are read again.
const MAX_UNLISTED: usize = 4;
/// For all namespaces together. A round costs a backend two listings, or three if it does not list
/// the namespace.
pub(super) const CALLERS_ROUNDS_A_SECOND: usize = 15;

impl Inventory {
    /// Waits for the next look-up in each namespace, which all who need one there share.
    pub async fn look_up(
        self: &Arc<Self>,
        asker: Asker,
        namespaces: impl Iterator<Item = &str>,
    ) -> Reading {
        let rounds: Vec<_> =
            namespaces.map(|namespace| self.request_look_up(asker, namespace)).collect();
        let rounds = rounds.iter().map(|(look_up, round)| look_up.wait(*round));
        let late = self.tasks.until_stopped(join_all(rounds)).await.unwrap_or_default();
        let unanswered: BTreeMap<_, _> = late.into_iter().flatten().collect();
        Reading { view: self.current(), unanswered, deadline: None }
    }

    pub fn request_look_up(
        self: &Arc<Self>,
        asker: Asker,
        namespace: &str,
    ) -> (Arc<LookUp>, Round) {
        let known = self.current().snapshot.namespaces.clone();
        let mut look_ups = self.look_ups.lock();
        let key = known.get(namespace).cloned().or_else(|| {
            if !name::is_label(namespace) {
                return None;
            }
            let running = look_ups.keys().filter_map(|(_, namespace)| namespace.as_ref());
            let unlisted = running.filter(|running| !known.contains(*running)).count();
            let key = Some(Arc::from(namespace));
            if unlisted < MAX_UNLISTED || look_ups.contains_key(&(asker, key.clone())) {
                key
            } else {
                None
            }
        });
        let key = (asker, key);
        let look_up = look_ups.entry(key.clone()).or_insert_with(|| Arc::new(LookUp::new()));
        let round =
            look_up.request(|| self.tasks.spawn(self.clone().run_look_ups(key, look_up.clone())));
        (look_up.clone(), round)
    }

    async fn run_look_ups(self: Arc<Self>, key: LookUpKey, look_up: Arc<LookUp>) {
        let (asker, namespace) = &key;
        let scope = namespace.clone().map_or(ReadScope::Layout, ReadScope::Namespace);
        loop {
            let limit = self.current().config().timeouts.list;
            let has_turn = *asker == Asker::User || self.await_turn(limit).await;
            let started = Instant::now();
            let reading = async {
                if has_turn {
                    self.read(&scope, limit, "timeouts.list").await.unanswered
                } else {
                    self.all_unasked()
                }
            };
            look_up.run_round(reading).await;
            sleep((started.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST)).await;
            let mut look_ups = self.look_ups.lock();
            if !look_up.is_requested() {
                look_ups.remove(&key);
                return;
            }
        }
    }

    /// Waits until fewer than [`CALLERS_ROUNDS_A_SECOND`] rounds have begun within the last second.
    /// Returns `false` if that takes longer than `limit`.
    async fn await_turn(&self, limit: Duration) -> bool {
        let Ok(Ok(turn)) = timeout(limit, self.look_up_turns.clone().acquire_owned()).await else {
            return false;
        };
        self.tasks.spawn(async move {
            sleep(Duration::from_secs(1)).await;
            drop(turn);
        });
        true
    }

    /// Without a read, nobody may say that a name does not exist.
    fn all_unasked(&self) -> BTreeMap<BackendName, Arc<str>> {
        let cause: Arc<str> =
            "it was not asked, since so many unknown names are being called".into();
        self.pollers.load().keys().map(|name| (name.clone(), cause.clone())).collect()
    }
}
