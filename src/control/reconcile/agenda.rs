//! How long each step has been called for, and when one that failed is tried again.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;

use super::execute::StepError;
use crate::config::BackendName;
use crate::inventory::View;
use crate::openfaas::FunctionId;
use crate::policy::converge::{Drift, Step, Verb};
use crate::policy::race::Rule;

/// The pause after a failure doubles up to 2 to this power, in intervals.
const MAX_DOUBLINGS: u32 = 6;
/// A quota refusal is believed for this many times `sync.settle`, so that the next backend's
/// turn can come.
const FULL_FOR: u32 = 4;

#[derive(Default)]
pub struct Agenda {
    functions: BTreeMap<FunctionId, Page>,
    /// The functions that are being mended.
    in_hand: BTreeSet<FunctionId>,
}

#[derive(Default)]
struct Page {
    steps: BTreeMap<Step, Item>,
    /// The backends that refused a copy for lack of room, and until when that holds.
    full: BTreeMap<BackendName, Instant>,
}

struct Item {
    since: Instant,
    failure: Option<Failure>,
}

struct Failure {
    cause: String,
    count: u32,
    retry_at: Instant,
}

impl Agenda {
    pub fn keep_only(&mut self, is_unsettled: impl Fn(&FunctionId) -> bool) {
        self.functions.retain(|id, _| is_unsettled(id));
    }

    /// Takes a function's present drift. Returns the steps that have stood long enough.
    pub fn due(
        &mut self,
        view: &View,
        id: &FunctionId,
        drift: Vec<Drift>,
        now: Instant,
    ) -> Vec<Step> {
        let page = self.functions.entry(id.clone()).or_default();
        page.full.retain(|_, until| now < *until);
        let mut before = std::mem::take(&mut page.steps);
        let mut due = Vec::new();
        for Drift { step, is_blocked, .. } in drift {
            let Some(step) = step else { continue };
            let item = page.steps.entry(step.clone());
            let item = item.or_insert_with(|| {
                before.remove(&step).unwrap_or(Item { since: now, failure: None })
            });
            let has_stood = now >= earliest(view, id, step.verb, item.since);
            let is_rested = item.failure.as_ref().is_none_or(|failure| now >= failure.retry_at);
            if !is_blocked && is_rested && (has_stood || !Rule::WaitAndReread.holds()) {
                due.push(step);
            }
        }
        due
    }

    /// `false` if it is already in hand, or `limit` others are.
    pub fn take_up(&mut self, id: &FunctionId, limit: usize) -> bool {
        self.in_hand.len() < limit && self.in_hand.insert(id.clone())
    }

    pub fn put_down(&mut self, id: &FunctionId) {
        self.in_hand.remove(id);
    }

    pub fn conclude(
        &mut self,
        view: &View,
        id: &FunctionId,
        step: &Step,
        error: Option<StepError>,
    ) {
        let Some(page) = self.functions.get_mut(id) else { return };
        let (now, sync) = (Instant::now(), view.config().sync);
        let Some((error, item)) = error.zip(page.steps.get_mut(step)) else {
            // If it is called for again, its cause is a new one, and must stand anew.
            page.steps.remove(step);
            return;
        };
        if error.is_for_room() {
            page.full.insert(step.backend.clone(), now + Verb::Create.patience(&sync) * FULL_FOR);
        }
        // A backend that returns from an outage must not find a long pause in its way.
        let count = match &item.failure {
            Some(failure) if !error.is_outage() => MAX_DOUBLINGS.min(failure.count + 1),
            _ => 0,
        };
        let retry_at = now + sync.interval * (1 << count);
        item.failure = Some(Failure { cause: error.to_string(), count, retry_at });
    }

    pub fn failure(&self, id: &FunctionId, step: &Step) -> Option<&str> {
        Some(&self.functions.get(id)?.steps.get(step)?.failure.as_ref()?.cause)
    }

    pub fn full(&self, id: &FunctionId) -> Vec<BackendName> {
        self.functions.get(id).iter().flat_map(|page| page.full.keys()).cloned().collect()
    }
}

fn earliest(view: &View, id: &FunctionId, verb: Verb, called_for: Instant) -> Instant {
    let sites = view.snapshot.sites.iter().filter(|site| site.may_serve(&id.namespace));
    let since = match verb {
        Verb::Update => called_for,
        // Every backend must have answered throughout, and a short silence can fall between ticks.
        Verb::Forget if Rule::SilentMayHold.holds() => sites
            .filter_map(|site| site.last_silent)
            .fold(called_for.max(view.loaded), Instant::max),
        _ => called_for.max(view.loaded),
    };
    since + verb.patience(&view.config().sync)
}
