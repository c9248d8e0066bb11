//! Polls the table, and runs the due jobs while this replica holds the lease.
//!
//! AWS limits control requests for a whole account, so one replica at a time sends them. A replica
//! takes the lease when there is work, and gives it up when the work is done. One function's jobs
//! run one after the other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::job::{self, Job};
use super::records::{Edit, Key, Lease, Record, TableError};
use super::state::{POLL_INTERVAL, Replica};
use crate::openfaas::FunctionId;

const RENEW_AFTER: Duration = Duration::from_secs(3);
/// A lease that has not been renewed for this long may be taken over. Each replica measures that on
/// its own clock, so the replicas' clocks need not agree.
const EXPIRE_AFTER: Duration = Duration::from_secs(10);
const MAX_JOBS: usize = 16;

struct Leader {
    replica: Arc<Replica>,
    /// This replica's number in the lease.
    holder: u64,
    /// The table's lease, and when this replica first saw it so.
    lease: Option<Lease>,
    lease_seen_at: Instant,
    running: BTreeMap<FunctionId, AbortOnDropHandle<()>>,
}

/// Runs until the replica stops.
pub async fn run(replica: Arc<Replica>) {
    let mut changes = replica.records.subscribe();
    let mut leader = Leader {
        replica: replica.clone(),
        holder: fastrand::u64(..),
        lease: None,
        lease_seen_at: Instant::now(),
        running: BTreeMap::new(),
    };
    let leading = async {
        let mut was_failing = false;
        loop {
            let result = leader.act().await;
            match &result {
                Err(error) if !was_failing => {
                    tracing::warn!(%error, "the table is away. Calls go on, but listings and writes fail");
                }
                Ok(()) if was_failing => tracing::info!("the table is back"),
                _ => {}
            }
            was_failing = result.is_err();
            // A replica that could not renew its lease must leave the jobs to the next holder.
            if leader.lease_seen_at.elapsed() >= EXPIRE_AFTER {
                leader.running.clear();
            }
            let _ = timeout(POLL_INTERVAL, changes.changed()).await;
        }
    };
    replica.stopping.run_until_cancelled(leading).await;
    // Another replica can then go on at once. If this write fails, the lease expires.
    leader.running.clear();
    let _ = leader.release().await;
}

impl Leader {
    async fn act(&mut self) -> Result<(), TableError> {
        let records = &self.replica.records;
        records.refresh(POLL_INTERVAL).await?;
        self.running.retain(|_, task| !task.is_finished());
        let (due, lease) = records.peek(|all| (job::due(all, Timestamp::now()), all.lease));
        self.note(lease);
        if due.is_empty() && self.running.is_empty() {
            return self.release().await;
        }
        self.claim().await?;
        if !self.is_holder() {
            self.running.clear();
            return Ok(());
        }
        for (id, job) in due {
            if self.running.len() < MAX_JOBS && !self.running.contains_key(&id) {
                self.start(id, job);
            }
        }
        Ok(())
    }

    fn start(&mut self, id: FunctionId, job: Job) {
        let (replica, function) = (self.replica.clone(), id.clone());
        let task = tokio::spawn(async move {
            if let Err(error) = job.run(&replica, &function).await {
                tracing::warn!(%function, %error, "a job's result was not stored, so it will run again");
            }
        });
        self.running.insert(id, AbortOnDropHandle::new(task));
    }

    fn note(&mut self, lease: Option<Lease>) {
        if lease != self.lease {
            self.lease = lease;
            self.lease_seen_at = Instant::now();
        }
    }

    fn is_holder(&self) -> bool {
        self.lease.is_some_and(|lease| lease.holder == self.holder)
    }

    /// Takes a lease that is free or has expired, and renews this replica's own.
    async fn claim(&mut self) -> Result<(), TableError> {
        let patience = if self.is_holder() { RENEW_AFTER } else { EXPIRE_AFTER };
        if self.lease.is_some() && self.lease_seen_at.elapsed() < patience {
            return Ok(());
        }
        let renewals = self.lease.map_or(0, |lease| lease.renewals.wrapping_add(1));
        self.replace_lease(Edit::Put(Record::Lease(Lease { holder: self.holder, renewals }))).await
    }

    async fn release(&mut self) -> Result<(), TableError> {
        if self.is_holder() { self.replace_lease(Edit::Delete(Key::Lease)).await } else { Ok(()) }
    }

    /// Makes the edit, unless the lease has changed since this replica saw it.
    async fn replace_lease(&mut self, edit: Edit) -> Result<(), TableError> {
        let (records, seen) = (&self.replica.records, self.lease);
        let replacing = records.write(|all| {
            Ok::<_, TableError>(if all.lease == seen { vec![edit.clone()] } else { Vec::new() })
        });
        replacing.await?;
        self.note(records.peek(|all| all.lease));
        Ok(())
    }
}
