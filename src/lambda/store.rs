//! The routes under `/system/`, answered from the records. None of them sends Lambda a request.

use std::time::Duration;

use futures_util::StreamExt;
use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;

use super::envelope::Binary;
use super::records::{Contents, Edit, FunctionRecord, Key, Record, TableError};
use super::spec::Spec;
use super::state::{POLL_INTERVAL, Replica};
use crate::openfaas::{Deployment, FunctionId, LAMBDA_PROVIDER, ProviderInfo, Version};
use crate::provider::reply::HttpError;
use crate::provider::{Catalogue, Change, Freshness, LogLines, LogRange, Provider};

/// An item of the table holds 400 KB. This leaves room for the rest of a record.
const MAX_REQUEST_BYTES: usize = 350_000;
/// How many of a namespace's functions and secrets one transaction deletes.
const DELETED_AT_ONCE: usize = 8;
/// How long a deploy waits for Lambda's objections. Lambda refuses an image or a missing right at
/// once, but takes longer to start a function than clients wait.
const OBJECTION_TIME: Duration = Duration::from_secs(3);
/// How often a waiting deploy reads the table, for the case that another replica does the work.
const OBJECTION_POLL: Duration = Duration::from_millis(200);

impl From<TableError> for HttpError {
    fn from(error: TableError) -> Self {
        let status = match &error {
            TableError::Aws(error) if error.is_denied() => StatusCode::FORBIDDEN,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl Provider for Replica {
    type Function = FunctionRecord;

    /// As Base64, it must fit into an item of the table.
    const MAX_SECRET_BYTES: usize = 256 << 10;

    fn info() -> Value {
        let info = ProviderInfo {
            provider: LAMBDA_PROVIDER,
            orchestration: "lambda",
            version: Version::OURS,
        };
        serde_json::json!(info)
    }

    async fn read<T>(
        &self,
        freshness: Freshness,
        look: impl FnOnce(&Catalogue<FunctionRecord>) -> Result<T, HttpError> + Send,
    ) -> Result<T, HttpError> {
        let max_age = match freshness {
            // The replica's own poll keeps the copy this new, so such a read costs nothing.
            Freshness::Recent => 2 * POLL_INTERVAL,
            Freshness::Latest => Duration::ZERO,
        };
        self.records.refresh(max_age).await?;
        self.records.peek(|all| look(&all.catalogue))
    }

    async fn write(&self, change: Change) -> Result<(), HttpError> {
        match &change {
            Change::PutFunction(_, deployment) => self.deploy(&change, deployment).await,
            Change::DeleteNamespace(name) => self.delete_namespace(&change, name).await,
            Change::PutNamespace(_, namespace) => {
                check_size(namespace)?;
                self.commit(&change, vec![Edit::Put(Record::Namespace(namespace.clone()))]).await
            }
            Change::DeleteFunction(id) => {
                self.commit(&change, Edit::remove_function(id).into()).await
            }
            // Lambda scales by itself.
            Change::Scale(..) => self.commit(&change, Vec::new()).await,
            Change::PutSecret(_, id, value) => {
                let (namespace, name) = (id.namespace.to_string(), id.name.to_string());
                let secret = Record::Secret { namespace, name, value: Binary(value.clone()) };
                self.commit(&change, vec![Edit::Put(secret)]).await
            }
            Change::DeleteSecret(id) => {
                self.commit(&change, vec![Edit::Delete(Key::Secret(id.clone()))]).await
            }
        }
    }

    async fn logs(
        &self,
        function: &FunctionId,
        range: LogRange,
    ) -> Result<Option<LogLines>, HttpError> {
        let created_at = self.read(Freshness::Latest, |catalogue| {
            Ok(catalogue.functions.get(function).map(|record| record.created_at))
        });
        let Some(created_at) = created_at.await? else { return Ok(None) };
        // A log group outlives its function, and the lines of an earlier namesake are not this one's.
        let range = LogRange { since: range.since.max(Some(created_at)), ..range };
        let lambda_name = self.lambda_name(function);
        let lines = self.log_reader.read(function, &lambda_name, range).await;
        let lines = lines.map_err(|error| HttpError::internal(error.to_string()))?;
        Ok(Some(lines.take_until(self.stopping.clone().cancelled_owned()).boxed()))
    }
}

impl Replica {
    async fn commit(&self, change: &Change, edits: Vec<Edit>) -> Result<(), HttpError> {
        self.records.write(|all| change.check(&all.catalogue).map(|()| edits.clone())).await
    }

    /// Stores a deploy. If Lambda objects to it at once, takes it back and returns the objection.
    async fn deploy(&self, change: &Change, deployment: &Deployment) -> Result<(), HttpError> {
        Spec::of(deployment, &self.region)
            .map_err(|error| HttpError::bad_request(error.to_string()))?;
        check_size(deployment)?;
        let (id, deploy_id) = (deployment.id(), fastrand::u64(..));
        let mut replaced: Option<FunctionRecord> = None;
        let storing = self.records.write(|all| {
            change.check(&all.catalogue)?;
            replaced = all.catalogue.functions.get(&id).cloned();
            let record = FunctionRecord {
                deployment: deployment.clone(),
                deploy_id,
                created_at: replaced.as_ref().map_or_else(Timestamp::now, |old| old.created_at),
                live: replaced.as_ref().and_then(|old| old.live.clone()),
                failure: None,
            };
            // A namesake that was still to be deleted from Lambda is updated instead.
            Ok::<_, HttpError>(vec![
                Edit::put_function(record),
                Edit::Delete(Key::Removal(id.clone())),
            ])
        });
        storing.await?;

        let objection = tokio::time::timeout(OBJECTION_TIME, self.objection(&id, deploy_id)).await;
        let Ok(Some(cause)) = objection else { return Ok(()) };
        let undoing = self.records.write(|all| {
            Ok::<_, HttpError>(match (all.deploy(&id, deploy_id), &replaced) {
                (None, _) => Vec::new(),
                (Some(_), Some(old)) => vec![Edit::put_function(old.clone())],
                (Some(_), None) => Edit::remove_function(&id).into(),
            })
        });
        undoing.await?;
        Err(HttpError::bad_request(format!("Lambda cannot run {}: {cause}", id.name)))
    }

    /// Waits until a deploy has failed, and returns why. `None` once it is live, or replaced.
    async fn objection(&self, id: &FunctionId, deploy_id: u64) -> Option<String> {
        let mut changes = self.records.subscribe();
        loop {
            let unfinished = self.records.peek(|all| {
                let record = all.deploy(id, deploy_id).filter(|record| !record.is_rolled_out())?;
                Some(record.failure.clone())
            });
            if let Some(failure) = unfinished? {
                return Some(failure.cause);
            }
            let _ = tokio::time::timeout(OBJECTION_POLL, changes.changed()).await;
            // The deploy is stored, so a table that is away is no reason to refuse it.
            let _ = self.records.refresh(OBJECTION_POLL).await;
        }
    }

    /// A transaction is small, so the contents go in several. The namespace goes with the last.
    async fn delete_namespace(&self, change: &Change, name: &str) -> Result<(), HttpError> {
        let mut is_gone = false;
        while !is_gone {
            let deleting = self.records.write(|all| {
                change.check(&all.catalogue)?;
                let edits = delete_some_contents(all, name);
                is_gone = edits.is_empty();
                let itself = || vec![Edit::Delete(Key::Namespace(name.to_owned()))];
                Ok::<_, HttpError>(if is_gone { itself() } else { edits })
            });
            deleting.await?;
        }
        Ok(())
    }
}

fn delete_some_contents(all: &Contents, namespace: &str) -> Vec<Edit> {
    let functions =
        all.catalogue.functions_in(namespace).map(|(id, _)| Edit::remove_function(id).to_vec());
    let secrets =
        all.catalogue.secrets_in(namespace).map(|id| vec![Edit::Delete(Key::Secret(id.clone()))]);
    functions.chain(secrets).take(DELETED_AT_ONCE).flatten().collect()
}

fn check_size(request: &impl serde::Serialize) -> Result<(), HttpError> {
    let bytes = serde_json::json!(request).to_string().len();
    if bytes <= MAX_REQUEST_BYTES {
        return Ok(());
    }
    let text =
        format!("the request has {bytes} bytes, and a record holds {MAX_REQUEST_BYTES} at most");
    Err(HttpError::bad_request(text))
}
