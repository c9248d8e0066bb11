//! The work that the records ask of Lambda, and the writing down of how it went.

use jiff::Timestamp;

use super::publish::{self, PublishError};
use super::records::{Contents, Edit, Failure, FunctionRecord, Key, Record, Removal, TableError};
use super::state::Replica;
use crate::openfaas::{FunctionId, redact};

/// What is to be done for one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// Makes the deploy with this ID take the calls.
    Publish(u64),
    Remove,
}

/// The jobs that the records ask for, apart from those that wait to be tried again.
pub fn due(all: &Contents, now: Timestamp) -> Vec<(FunctionId, Job)> {
    let is_due =
        |failure: &Option<Failure>| failure.as_ref().is_none_or(|last| last.retry_at <= now);
    let deploys = all.catalogue.functions.iter();
    let deploys = deploys.filter(|(_, record)| !record.is_rolled_out() && is_due(&record.failure));
    let removals = all.removals.iter().filter(|(_, removal)| is_due(&removal.failure));
    deploys
        .map(|(id, record)| (id.clone(), Job::Publish(record.deploy_id)))
        .chain(removals.map(|(id, _)| (id.clone(), Job::Remove)))
        .collect()
}

impl Job {
    /// An error means that the result is not written down, so the job is still due.
    pub async fn run(self, replica: &Replica, id: &FunctionId) -> Result<(), TableError> {
        match self {
            Self::Publish(deploy_id) => go_live(replica, id, deploy_id).await,
            Self::Remove => remove(replica, id).await,
        }
    }
}

async fn go_live(replica: &Replica, id: &FunctionId, deploy_id: u64) -> Result<(), TableError> {
    let Some(record) = replica.records.peek(|all| all.deploy(id, deploy_id).cloned()) else {
        return Ok(());
    };
    let result = publish::publish(replica, &record).await;
    if matches!(result, Err(PublishError::Replaced)) {
        return Ok(());
    }
    let result = result.map_err(|error| {
        // AWS's errors may quote the environment.
        redact::without(&error.to_string(), record.deployment.env_vars.values().map(String::as_str))
    });
    let mut has_switched = false;
    let write = replica.records.write(|all| {
        let unfinished = all.deploy(id, deploy_id).filter(|current| !current.is_rolled_out());
        has_switched = unfinished.is_some() && result.is_ok();
        let Some(current) = unfinished.cloned() else { return Ok(Vec::new()) };
        let finished = match &result {
            Ok(live) => FunctionRecord { live: Some(live.clone()), failure: None, ..current },
            Err(cause) => {
                let earlier = current.failure.as_ref();
                let failure = Failure::after(earlier, cause.clone(), replica.check_interval);
                FunctionRecord { failure: Some(failure), ..current }
            }
        };
        Ok::<_, TableError>(vec![Edit::put_function(finished)])
    });
    write.await?;
    match result {
        Ok(live) if has_switched => {
            tracing::info!(function = %id, version = live.version, "a new version takes the calls");
            let previous = record.live.map(|previous| previous.version);
            if let Err(error) = publish::prune(replica, id, live.version, previous).await {
                tracing::warn!(function = %id, %error, "old versions stay until the next deploy");
            }
        }
        Ok(_) => {}
        Err(cause) => tracing::warn!(function = %id, cause, "a deploy has failed"),
    }
    Ok(())
}

async fn remove(replica: &Replica, id: &FunctionId) -> Result<(), TableError> {
    let result = replica.control.delete_function(&replica.lambda_name(id)).await;
    if let Err(error) = &result {
        tracing::warn!(function = %id, %error, "a removed function is still on Lambda");
    }
    let write = replica.records.write(|all| {
        let edit = all.removals.get(id).map(|removal| match &result {
            Ok(()) => Edit::Delete(Key::Removal(id.clone())),
            Err(error) => {
                let earlier = removal.failure.as_ref();
                let failure = Failure::after(earlier, error.to_string(), replica.check_interval);
                Edit::Put(Record::Removal(Removal { failure: Some(failure), ..removal.clone() }))
            }
        });
        Ok(Vec::from_iter(edit))
    });
    write.await
}
