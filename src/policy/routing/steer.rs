//! What a function's call settings make of one call, and the revision that it then gets.

use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::rank::CallOptions;
use super::resolve;
use super::rules::{self, Ambiguous, CallHead};
use crate::config::{BackendName, CallRule, Sticky};
use crate::model::{CallPolicy, Function, Revision, TrafficSplit};
use crate::policy::annotations::gateways_below;

/// What narrows or directs one call. [`Self::of`] makes it from the call's rules and sticky key,
/// and a picker's answer is added afterwards.
#[derive(Clone, Debug, Default)]
pub struct Steering {
    /// The rules that the call meets, by their numbers in [`CallPolicy::rules`], from 1.
    pub rules: Vec<usize>,
    /// The only backends that the call may go to.
    pub fence: Option<Arc<[BackendName]>>,
    /// The revision of the first such rule that names one. A revision that the caller names wins.
    pub revision: Option<Arc<str>>,
    /// A digest of the call's `sticky` key.
    pub key: Option<u64>,
    /// Whether this federator has just drawn that key, for a caller who had no cookie.
    pub is_key_new: bool,
    /// The picker's revision, which wins over the caller's and the rules'.
    pub picked_revision: Option<Arc<str>>,
    /// The picker's backend, which is tried first among the copies of its tier.
    pub picked_backend: Option<BackendName>,
}

impl Steering {
    pub const NONE: &Self = &Self {
        rules: Vec::new(),
        fence: None,
        revision: None,
        key: None,
        is_key_new: false,
        picked_revision: None,
        picked_backend: None,
    };

    pub fn of(policy: &CallPolicy, head: CallHead<'_>) -> Result<Self, Ambiguous> {
        let mut steering = Self::default();
        let mut first_number = 1;
        for list in &policy.rule_lists {
            if let Some(position) = rules::find(list, head)? {
                steering.obey(first_number + position, &list[position]);
            }
            first_number += list.len();
        }
        let key = match &policy.sticky {
            Some(Sticky::Header(name)) => {
                head.headers.get(name).map(|value| value.as_bytes().trim_ascii())
            }
            Some(Sticky::Cookie(name)) => rules::cookies(head.headers, name).next(),
            None => None,
        };
        steering.key = key.filter(|key| !key.is_empty()).map(key_digest);
        Ok(steering)
    }

    /// A rule narrows what the rules before it have left.
    fn obey(&mut self, number: usize, rule: &CallRule) {
        self.rules.push(number);
        if let Some(backends) = &rule.backends {
            self.narrow_to(backends);
        }
        if self.revision.is_none() {
            self.revision = rule.revision.clone();
        }
    }

    /// Takes every backend but these out of the call's fence.
    pub fn narrow_to(&mut self, backends: &Arc<[BackendName]>) {
        self.fence = Some(match &self.fence {
            Some(fence) => fence.iter().filter(|name| backends.contains(name)).cloned().collect(),
            None => backends.clone(),
        });
    }

    /// The steering of the question to a picker, which holds the call's headers. It stays within
    /// the call's rules, and within the fence of every revision that the call may reach.
    pub fn for_picker(
        &self,
        function: &Function,
        split: &TrafficSplit,
        picker: Option<&Function>,
    ) -> Self {
        let mut steering = Self { fence: self.fence.clone(), ..Self::default() };
        for position in split.sharers() {
            let revision = &function.revisions[position];
            if !revision.fence.is_chosen {
                continue;
            }
            let is_safe = |backend: &&BackendName| {
                picker.is_none_or(|picker| stays_inside_below(picker, revision, backend))
            };
            steering.narrow_to(&revision.fence.backends.iter().filter(is_safe).cloned().collect());
        }
        steering
    }

    /// The name of the revision that the call gets. `named` is the caller's own choice.
    /// A rule whose alias has lapsed names nothing, so its calls go to the current revision.
    pub fn revision_name<'a>(
        &'a self,
        function: &'a Function,
        named: Option<&'a str>,
    ) -> Option<&'a str> {
        let ruled = self.revision.as_deref().filter(|name| !function.table.lapsed.contains(*name));
        self.picked_revision.as_deref().or(named).or(ruled.map(|name| function.name_in_rule(name)))
    }

    pub fn options<'a>(&'a self, options: CallOptions<'a>) -> CallOptions<'a> {
        CallOptions {
            fence: self.fence.as_deref(),
            first: self.picked_backend.as_deref(),
            ..options
        }
    }

    pub fn allows(&self, backend: &str) -> bool {
        self.fence
            .as_ref()
            .is_none_or(|names| names.iter().any(|name| name.eq_ignore_ascii_case(backend)))
    }

    /// The position of one revision of a split: by the call's sticky key, or else at random.
    pub fn choose(
        &self,
        function: &Function,
        split: &TrafficSplit,
        random: &mut fastrand::Rng,
    ) -> Option<usize> {
        match self.key {
            Some(key) if split.len() > 1 => side_of(key, function, split),
            _ => resolve::draw(split, random),
        }
    }
}

/// Whether a picker keeps to the backends that `revision` names below an inner federator. With
/// `eu/paris`, a picker that is anywhere in `eu` does not.
fn stays_inside_below(picker: &Function, revision: &Revision, backend: &str) -> bool {
    let Some(allowed) = gateways_below(&revision.input.annotations, backend) else { return true };
    picker.revisions.iter().all(|of_picker| {
        let named = gateways_below(&of_picker.input.annotations, backend);
        named.is_some_and(|named| named.iter().all(|name| allowed.contains(name)))
    })
}

/// The same on every federator, and in every release.
pub fn key_digest(key: &[u8]) -> u64 {
    xxh3_64(key)
}

/// Weighted rendezvous hashing: a key changes sides only towards one whose weight has risen.
fn side_of(key: u64, function: &Function, split: &TrafficSplit) -> Option<usize> {
    let score = |(position, weight): &(usize, u64)| {
        let revision = function.revisions.get(*position)?;
        let hash = xxh3_64_with_seed(revision.newest.name.as_bytes(), key);
        let uniform = (hash as f64 + 1.0) / (u64::MAX as f64 + 2.0);
        Some((-uniform.ln() / *weight as f64, *position))
    };
    split.iter().filter_map(score).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, position)| position)
}
