//! Writes or deletes a function on one backend, through the quirks of its provider, and reads it back.

use std::time::Duration;

use http::Method;
use tokio::time::{Instant, sleep};

use super::client::{Accepted, done_unless, own_name, scoped};
use super::{BackendError, Client};
use crate::model::{BackendNamespace, Provider, Readiness};
use crate::openfaas::refusal::{self, Refusal};
use crate::openfaas::{DeleteRequest, Deployment, FunctionStatus};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// A pod may take its whole grace period to go, and giving up would leave `--replace` with no
/// function. So a deletion is awaited this many times as long as any other control call.
const DELETION_TIMEOUT_FACTOR: u32 = 3;
const UPDATED_SHOWS_WITHIN: Duration = Duration::from_millis(500);
/// How often a write is sent again, other than while a deletion is awaited.
const MAX_REPEATS: u32 = 3;

/// Whether a deploy may create the function on the backend, update it, or do either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// Leaves alone a function that is there.
    Create,
    /// Does not bring back a function that has gone.
    Update,
    /// Whichever it takes, given how the copy was last seen, if it was.
    Either(Option<Readiness>),
}

/// What to do after one attempt.
#[derive(Debug, PartialEq, Eq)]
enum Next {
    Send(Method),
    AwaitDeletion,
    /// Clear away a half-made function, and create it afresh.
    Remake,
    GiveUp,
}

impl Client {
    /// Succeeds once `is_applied` holds of the function's status, and returns that status.
    pub async fn deploy(
        &self,
        at: &BackendNamespace,
        provider: Provider,
        mut request: Deployment,
        write: WriteMode,
        is_applied: impl Fn(&FunctionStatus) -> bool,
    ) -> Result<FunctionStatus, BackendError> {
        request.namespace = own_name(at);
        if provider == Provider::Faasd {
            self.check_secrets(at, &request).await?;
        }
        if provider == Provider::Operator {
            self.check_presence(at, &request.service, write).await?;
        }
        let sent = self.send_until_taken(at, provider, &request, write).await;
        let method =
            sent.map_err(|error| error.without(request.env_vars.values().map(String::as_str)))?;
        // A new function may take long to show. One that was just updated showed already.
        let was_there = method == Method::PUT;
        let may_be_absent = if was_there { UPDATED_SHOWS_WITHIN } else { self.timeouts.control };
        self.poll_status(at, &request.service, self.timeouts.control, may_be_absent, is_applied)
            .await
    }

    /// A function that is already gone counts as deleted.
    pub async fn delete(
        &self,
        at: &BackendNamespace,
        provider: Provider,
        name: &str,
    ) -> Result<(), BackendError> {
        let body = DeleteRequest { function_name: name.to_owned(), namespace: own_name(at) };
        let timeout = self.write_timeout(provider, &Method::DELETE);
        let sent =
            self.write_within(timeout, Method::DELETE, scoped("/system/functions", at), &body);
        done_unless(Refusal::NotFound, sent.await).map(drop)
    }

    /// faasd answers an update or a deletion only once the old container has stopped. A watchdog
    /// takes 30 s for that by default, and giving up sooner would leave the function with no container.
    fn write_timeout(&self, provider: Provider, method: &Method) -> Duration {
        if provider == Provider::Faasd && method != Method::POST {
            self.timeouts.control * DELETION_TIMEOUT_FACTOR
        } else {
            self.timeouts.control
        }
    }

    /// Asks for a function's status until `is_wanted` holds of it. Reads may lag writes.
    pub async fn await_status(
        &self,
        at: &BackendNamespace,
        name: &str,
        timeout: Duration,
        is_wanted: impl Fn(&FunctionStatus) -> bool,
    ) -> Result<FunctionStatus, BackendError> {
        self.poll_status(at, name, timeout, timeout, is_wanted).await
    }

    async fn poll_status(
        &self,
        at: &BackendNamespace,
        name: &str,
        timeout: Duration,
        may_be_absent: Duration,
        is_wanted: impl Fn(&FunctionStatus) -> bool,
    ) -> Result<FunctionStatus, BackendError> {
        let started = Instant::now();
        let deadline = started + timeout;
        let mut pause = FIRST_PAUSE;
        loop {
            match self.status(at, name).await {
                Ok(Some(status)) if is_wanted(&status) => return Ok(status),
                Err(error) if error.is_outage() || Instant::now() >= deadline => return Err(error),
                _ if Instant::now() >= deadline => return Err(BackendError::NoReadBack),
                Ok(None) if started.elapsed() >= may_be_absent => {
                    return Err(BackendError::Vanished);
                }
                _ => back_off(&mut pause).await,
            }
        }
    }

    /// The operator's POST overwrites and its PUT creates, so only a read can hold a write back.
    async fn check_presence(
        &self,
        at: &BackendNamespace,
        name: &str,
        write: WriteMode,
    ) -> Result<(), BackendError> {
        let must_be_there = match write {
            WriteMode::Create => false,
            WriteMode::Update => true,
            WriteMode::Either(_) => return Ok(()),
        };
        let is_there = self.status(at, name).await?.is_some();
        (is_there == must_be_there).then_some(()).ok_or(BackendError::Overtaken)
    }

    /// faasd removes the old container before it finds that a secret is missing.
    async fn check_secrets(
        &self,
        at: &BackendNamespace,
        request: &Deployment,
    ) -> Result<(), BackendError> {
        if request.secrets.is_empty() {
            return Ok(());
        }
        let Some(present) = self.secrets(at).await? else { return Ok(()) };
        match request.secrets.iter().find(|name| !present.value.contains(name)) {
            Some(name) => Err(BackendError::MissingSecret(crate::openfaas::name::quoted(name))),
            None => Ok(()),
        }
    }

    async fn send_until_taken(
        &self,
        at: &BackendNamespace,
        provider: Provider,
        request: &Deployment,
        write: WriteMode,
    ) -> Result<Method, BackendError> {
        let deadline = Instant::now() + self.timeouts.control * DELETION_TIMEOUT_FACTOR;
        let (mut method, mut pause, mut repeats) = (first_method(provider, write), FIRST_PAUSE, 0);
        loop {
            let timeout = self.write_timeout(provider, &method);
            let sent = self.write_within(
                timeout,
                method.clone(),
                scoped("/system/functions", at),
                request,
            );
            let error = match sent.await {
                // faas-netes answers 202 to an update that it has made.
                Ok(Accepted { status: 200, .. })
                    if provider == Provider::Netes && method == Method::PUT =>
                {
                    BackendError::Rejected
                }
                Ok(_) => return Ok(method),
                Err(error) => error,
            };
            // Its text is that of its own backends, whose quirks it has dealt with.
            if provider == Provider::Federator
                && !matches!(error, BackendError::Refused { status: 404 | 409, .. })
            {
                return Err(error);
            }
            if matches!(&error, BackendError::Refused { text, .. } if refusal::left_half_made(text))
            {
                self.delete(at, provider, &request.service).await?;
            }
            method = match next(&method, &error, write, repeats) {
                Next::AwaitDeletion if Instant::now() < deadline => Method::POST,
                Next::Remake if repeats <= MAX_REPEATS => {
                    repeats += 1;
                    self.delete(at, provider, &request.service).await?;
                    Method::POST
                }
                Next::Send(method) if repeats < MAX_REPEATS => {
                    repeats += 1;
                    method
                }
                _ => return Err(error),
            };
            back_off(&mut pause).await;
        }
    }
}

fn first_method(provider: Provider, write: WriteMode) -> Method {
    match write {
        WriteMode::Create | WriteMode::Either(None) => Method::POST,
        // Kubernetes accepts an update to a function that is being deleted, and then loses both.
        // Only a create says that it is.
        WriteMode::Either(Some(readiness))
            if provider == Provider::Netes && readiness != Readiness::Ready =>
        {
            Method::POST
        }
        WriteMode::Update | WriteMode::Either(Some(_)) => Method::PUT,
    }
}

fn next(method: &Method, error: &BackendError, write: WriteMode, repeats: u32) -> Next {
    let BackendError::Refused { refusal, text, .. } = error else {
        // An update also fails when it meets another writer, such as the autoscaler.
        return if matches!(error, BackendError::Rejected) {
            Next::Send(Method::PUT)
        } else {
            Next::GiveUp
        };
    };
    let is_create = method == Method::POST;
    match (refusal, write) {
        (Refusal::BeingDeleted, _) if is_create => Next::AwaitDeletion,
        _ if refusal::left_half_made(text) && text.contains("already exists") => {
            Next::AwaitDeletion
        }
        (Refusal::Exists, WriteMode::Either(_)) if is_create => Next::Send(Method::PUT),
        // Quotas are checked before names, so this says nothing of an update.
        (Refusal::Full, WriteMode::Either(Some(_))) if is_create && repeats == 0 => {
            Next::Send(Method::PUT)
        }
        // It exists to a create and not to an update: a Deployment without its Service.
        (Refusal::NotFound, WriteMode::Either(_)) if !is_create && repeats >= 2 => Next::Remake,
        (Refusal::NotFound, WriteMode::Either(_)) if !is_create => Next::Send(Method::POST),
        _ => Next::GiveUp,
    }
}

async fn back_off(pause: &mut Duration) {
    sleep(*pause).await;
    *pause = LONGEST_PAUSE.min(*pause * 2);
}
