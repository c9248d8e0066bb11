//! Waiting for a condition. The deadline only ends a test that has already failed.

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub const DEADLINE: Duration = Duration::from_secs(60);
const PAUSE: Duration = ms(15);

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub async fn in_time<T>(what: &str, work: impl IntoFuture<Output = T>) -> T {
    match tokio::time::timeout(DEADLINE, work).await {
        Ok(value) => value,
        Err(_) => panic!("waited {DEADLINE:?} for: {what}"),
    }
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually_some(what, async || holds().await.then_some(())).await;
}

pub async fn eventually_some<T>(what: &str, mut find: impl AsyncFnMut() -> Option<T>) -> T {
    poll(what, async || find().await.ok_or_else(String::new)).await
}

/// As [`eventually`], but a failure shows the last value.
pub async fn eventually_eq<E: Debug, T: Debug + PartialEq<E>>(
    what: &str,
    expected: E,
    mut read: impl AsyncFnMut() -> T,
) {
    poll(what, async || match read().await {
        seen if seen == expected => Ok(()),
        seen => Err(format!("\n  expected: {expected:?}\n last seen: {seen:?}")),
    })
    .await;
}

async fn poll<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(seen) if start.elapsed() > DEADLINE => {
                panic!("waited {DEADLINE:?} for: {what}{seen}")
            }
            Err(_) => tokio::time::sleep(PAUSE).await,
        }
    }
}
