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
/// With all shards, 65,536. While that many are busy, a function's further callers count as one.
const BUCKETS_PER_SHARD: usize = 2_048;
const SWEEP_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Limiter([Mutex<Buckets>; SHARDS]);

/// One call's place within `inflight`, until it is dropped.
pub struct LimitPermit {
    _place: Arc<()>,
    /// Its place within the function's other limits.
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
    /// When it has earned its whole burst back, and so is as good as a new one.
    full_at: Instant,
}

impl Limiter {
    /// The error says when to try again.
    pub fn admit(
        &self,
        limits: &Limits,
        function: &FunctionId,
        caller: u64,
        now: Instant,
    ) -> Result<LimitPermit, Duration> {
        let name = (limits.per != Per::Namespace).then_some(&function.name);
        let common = digest((limits, &function.namespace, name));
        if limits.per == Per::Caller {
            let own = digest((common, caller));
            let mut buckets = self.shard(own).lock();
            if buckets.has_room_for(own, now) {
                return buckets.admit(own, limits, now);
            }
        }
        let mut buckets = self.shard(common).lock();
        // Functions and namespaces are bounded already, so this only clears those that have gone.
        buckets.has_room_for(common, now);
        buckets.admit(common, limits, now)
    }

    fn shard(&self, key: u64) -> &Mutex<Buckets> {
        &self.0[key as usize % SHARDS]
    }
}

impl Buckets {
    fn has_room_for(&mut self, key: u64, now: Instant) -> bool {
        if self.all.len() >= BUCKETS_PER_SHARD
            && self.swept.is_none_or(|at| now >= at + SWEEP_EVERY)
        {
            self.swept = Some(now);
            self.all.retain(|_, bucket| bucket.inflight() > 0 || now < bucket.full_at);
        }
        self.all.len() < BUCKETS_PER_SHARD || self.all.contains_key(&key)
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

/// A second's worth of calls may come at once.
fn quota(limits: &Limits) -> Option<Quota> {
    let burst = NonZeroU32::new(limits.rate()? as u32).unwrap_or(NonZeroU32::MIN);
    Some(Quota::with_period(limits.period?)?.allow_burst(burst))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_callers_take_bounded_memory_and_get_no_free_calls() {
        let limits =
            Limits { inflight: None, period: Some(Duration::from_secs(100)), per: Per::Caller };
        let (limiter, id, now) = (Limiter::default(), FunctionId::new("n", "f"), Instant::now());
        let admitted =
            (0..100_000).filter(|caller| limiter.admit(&limits, &id, *caller, now).is_ok());
        // The one that the rest share may have come before its shard was full.
        assert!([0, 1].contains(&(admitted.count() - SHARDS * BUCKETS_PER_SHARD)));
        assert!(limiter.admit(&limits, &id, 0, now).is_err());
        assert!(limiter.admit(&limits, &id, 100_001, now + Duration::from_secs(101)).is_ok());
    }
}
