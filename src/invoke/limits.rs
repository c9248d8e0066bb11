//! A route's `limits`. All workers count in one table, so they are exact.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::config::{Limits, Per};
use crate::model::digest;
use crate::openfaas::FunctionId;

const SHARDS: usize = 32;
/// The 32 shards hold 65,536 buckets in all. While a shard is full of busy buckets, a function's
/// further callers share one bucket.
const BUCKETS_PER_SHARD: usize = 2_048;
const SWEEP_EVERY: Duration = Duration::from_millis(100);

/// Counts calls against `limits`, in one bucket for each function, namespace or caller. All workers
/// share one limiter, which is split into shards so that they seldom wait for the same lock.
#[derive(Default)]
pub struct Limiter([Mutex<Buckets>; SHARDS]);

/// One call's place within `inflight`, until it is dropped.
pub struct LimitPermit {
    _place: Arc<()>,
    /// The call's place within the function's other limits.
    _others: Option<Box<Self>>,
}

impl LimitPermit {
    pub fn with(self, others: Option<Self>) -> Self {
        Self { _others: others.map(Box::new), ..self }
    }
}

#[derive(Default)]
struct Buckets {
    all: HashMap<u64, Bucket>,
    swept: Option<Instant>,
}

struct Bucket {
    /// Each permit holds a clone.
    places: Arc<()>,
    rate: Option<DefaultDirectRateLimiter>,
    /// When the bucket will have earned its whole burst back, and so can be dropped without loss.
    full_at: Instant,
}

impl Limiter {
    /// Takes a place for one call. `caller` is a digest of its client, user or header. The error is how long to wait before trying again.
    pub fn admit(
        &self,
        limits: &Limits,
        function: &FunctionId,
        caller: u64,
        now: Instant,
    ) -> Result<LimitPermit, Duration> {
        let name = (limits.per != Per::Namespace).then_some(&function.name);
        let common = digest((limits, &function.namespace, name));
        if matches!(limits.per, Per::Caller | Per::Header(_)) {
            let per_caller = digest((common, caller));
            let mut buckets = self.shard(per_caller).lock();
            if buckets.has_room_for(per_caller, now) {
                return buckets.admit(per_caller, limits, now);
            }
        }
        let mut buckets = self.shard(common).lock();
        // The number of functions and namespaces is bounded already, so each always gets a bucket.
        buckets.sweep_if_full(now);
        buckets.admit(common, limits, now)
    }

    fn shard(&self, key: u64) -> &Mutex<Buckets> {
        &self.0[key as usize % SHARDS]
    }
}

impl Buckets {
    fn has_room_for(&mut self, key: u64, now: Instant) -> bool {
        self.sweep_if_full(now);
        self.all.len() < BUCKETS_PER_SHARD || self.all.contains_key(&key)
    }

    /// Drops the buckets that are as good as new, at most once in [`SWEEP_EVERY`].
    fn sweep_if_full(&mut self, now: Instant) {
        if self.all.len() >= BUCKETS_PER_SHARD
            && self.swept.is_none_or(|at| now >= at + SWEEP_EVERY)
        {
            self.swept = Some(now);
            self.all.retain(|_, bucket| bucket.inflight() > 0 || now < bucket.full_at);
        }
    }

    fn admit(&mut self, key: u64, limits: &Limits, now: Instant) -> Result<LimitPermit, Duration> {
        let bucket = self.all.entry(key).or_insert_with(|| Bucket {
            places: Arc::default(),
            rate: quota(limits).map(RateLimiter::direct),
            full_at: now,
        });
        if limits.inflight.is_some_and(|most| bucket.inflight() >= most as usize) {
            return Err(Duration::ZERO);
        }
        if let Some((rate, period)) = bucket.rate.as_ref().zip(limits.period) {
            rate.check().map_err(|refusal| refusal.wait_time_from(rate.clock().now()))?;
            bucket.full_at = bucket.full_at.max(now) + period;
        }
        Ok(LimitPermit { _place: bucket.places.clone(), _others: None })
    }
}

impl Bucket {
    fn inflight(&self) -> usize {
        Arc::strong_count(&self.places) - 1
    }
}

/// Unless `burst` says otherwise, a second's worth of calls may come at once.
fn quota(limits: &Limits) -> Option<Quota> {
    let burst =
        NonZeroU32::new(limits.burst.unwrap_or(limits.rate()? as u32)).unwrap_or(NonZeroU32::MIN);
    Some(Quota::with_period(limits.period?)?.allow_burst(burst))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_callers_take_bounded_memory_and_get_no_free_calls() {
        let limits = Limits {
            inflight: None,
            period: Some(Duration::from_secs(100)),
            burst: None,
            per: Per::Caller,
        };
        let (limiter, id, now) = (Limiter::default(), FunctionId::new("n", "f"), Instant::now());
        let admitted =
            (0..100_000).filter(|caller| limiter.admit(&limits, &id, *caller, now).is_ok());
        // The bucket that the other callers share may have come before its shard was full.
        assert!([0, 1].contains(&(admitted.count() - SHARDS * BUCKETS_PER_SHARD)));
        assert!(limiter.admit(&limits, &id, 0, now).is_err());
        assert!(limiter.admit(&limits, &id, 100_001, now + Duration::from_secs(101)).is_ok());
    }
}
