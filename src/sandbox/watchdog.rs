//! Turns a call into a process and its output into an answer, as the classic watchdog does.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use percent_encoding::percent_decode_str;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::gateway::Gateway;
use super::log::Log;
use super::process::{Job, JobError, JobOutput};
use crate::openfaas::{Deployment, header};
use crate::provider::Call;
use crate::provider::reply::{plain, set_header};

/// A real gateway gives up after this long.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs one call. `invoke` makes it from the function as it was when the call arrived.
pub struct Watchdog {
    pub deployment: Arc<Deployment>,
    pub secrets: Vec<(String, Bytes)>,
    pub inflight: Arc<AtomicUsize>,
    pub log: Log,
}

/// One call's share of `max_inflight`.
struct InflightGuard<'a>(&'a AtomicUsize);

impl Drop for InflightGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Watchdog {
    pub async fn answer(&self, gateway: &Gateway, call: &Call) -> Response<Bytes> {
        let limit = self.setting("max_inflight").and_then(|text| text.parse().ok()).unwrap_or(0);
        let others = self.inflight.fetch_add(1, Ordering::Relaxed);
        let _inflight = InflightGuard(&self.inflight);
        if limit > 0 && others >= limit {
            let text =
                format!("Concurrent request limit exceeded. Max concurrent requests: {limit}\n");
            let mut response = plain(StatusCode::TOO_MANY_REQUESTS, text);
            let marker = HeaderValue::from_static("faas-middleware");
            response.headers_mut().insert(&header::INTERNAL, marker);
            return response;
        }
        if !["GET", "POST", "PUT", "PATCH", "DELETE"].contains(&call.method.as_str()) {
            return plain(StatusCode::METHOD_NOT_ALLOWED, "");
        }
        let Some(fprocess) = self.deployment.fprocess() else {
            return self.failed(format!(
                "{} has no fprocess. The sandbox runs no images: deploy it with --fprocess, or \
                 with `fprocess:` in its stack file.",
                self.deployment.service
            ));
        };

        self.log.write("Forking fprocess.");
        let started = Instant::now();
        match fork(gateway, self.job(fprocess, &gateway.name, call)).await {
            Ok(finished) => self.finished(finished, call, started.elapsed()),
            Err(JobError::TimedOut) => {
                self.log.write(&format!("Killing process: {fprocess}"));
                plain(StatusCode::REQUEST_TIMEOUT, "Killed process.\n")
            }
            Err(error) => self.failed(format!("fprocess `{fprocess}` failed: {error}")),
        }
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.deployment.env_vars.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    fn job(&self, fprocess: &str, sandbox: &str, call: &Call) -> Job {
        // The command is split at spaces, since the real watchdog knows no quoting either.
        let mut words = fprocess.split(' ').filter(|word| !word.is_empty()).map(str::to_owned);
        let declared = self.deployment.env_vars.iter();
        let mut environment: Vec<_> =
            declared.map(|(name, value)| (name.clone(), value.into())).collect();
        environment.push(("fprocess".into(), fprocess.into()));
        environment.push(("SANDBOX_NAME".into(), sandbox.into()));
        environment.extend(http_variables(call));
        Job {
            program: words.next().unwrap_or_default(),
            arguments: words.collect(),
            environment,
            secrets: self.secrets.clone(),
            input: call.body.clone(),
            combine_output: self.setting("combine_output").is_none_or(|text| text == "true"),
            timeout: self.setting("exec_timeout").and_then(duration).unwrap_or(DEFAULT_TIMEOUT),
        }
    }

    fn finished(&self, finished: JobOutput, call: &Call, took: Duration) -> Response<Bytes> {
        let JobOutput { status, output, errors } = finished;
        if !errors.is_empty() {
            self.log.write(&format!("stderr: {}", String::from_utf8_lossy(&errors)));
        }
        if !status.success() {
            let cause = status.code().map_or(status.to_string(), |n| format!("exit status {n}"));
            self.log.write(&cause);
            let text = [cause.as_bytes(), b"\n", &output].concat();
            return plain(StatusCode::INTERNAL_SERVER_ERROR, text);
        }
        let seconds = format!("{:.6}", took.as_secs_f64());
        self.log.write(&format!("Wrote {} Bytes - Duration: {seconds}s", output.len()));

        let mut response = plain(StatusCode::OK, output);
        let declared = self.setting("content_type").and_then(|text| text.parse().ok());
        let content_type = declared.or_else(|| call.headers.get(CONTENT_TYPE).cloned());
        let headers = response.headers_mut();
        if let Some(content_type) = content_type {
            headers.insert(CONTENT_TYPE, content_type);
        }
        set_header(headers, &header::DURATION, seconds);
        response
    }

    fn failed(&self, cause: String) -> Response<Bytes> {
        self.log.write(&cause);
        plain(StatusCode::INTERNAL_SERVER_ERROR, cause + "\n")
    }
}

/// The job runs in a task of its own, which still cleans up when this future is dropped.
async fn fork(gateway: &Gateway, job: Job) -> Result<JobOutput, JobError> {
    let slot = gateway.process_slots.clone().acquire_owned().await;
    let (mut sender, receiver) = oneshot::channel();
    gateway.tasks.spawn(async move {
        let outcome = job.run(sender.closed()).await;
        let _ = sender.send(outcome);
        drop(slot);
    });
    receiver.await.unwrap_or(Err(JobError::Abandoned))
}

/// Reads bare seconds, or a number with a unit. Zero means "not set".
fn duration(text: &str) -> Option<Duration> {
    crate::openfaas::parse_duration(text).filter(|limit| !limit.is_zero())
}

/// The call as environment variables. For example, the header `x-call-id` is `Http_X_Call_Id`.
fn http_variables(call: &Call) -> Vec<(String, OsString)> {
    let variable = |name: &str, value: &[u8]| {
        let words = name.split('-').map(|word| {
            let (first, rest) = word.split_at(word.len().min(1));
            first.to_ascii_uppercase() + rest
        });
        (format!("Http_{}", words.collect::<Vec<_>>().join("_")), OsStr::from_bytes(value).into())
    };
    // Some HTTP clients would take `Http_Proxy` for their proxy setting.
    let names = call.headers.keys().filter(|name| *name != "proxy");
    let mut variables: Vec<_> =
        names.map(|name| variable(name.as_str(), call.headers[name].as_bytes())).collect();
    let length = call.body.len().to_string();
    let path: Vec<u8> = percent_decode_str(&call.path).collect();
    variables.extend([
        variable("Method", call.method.as_str().as_bytes()),
        variable("Path", if path.is_empty() { b"/" } else { &path }),
        variable("ContentLength", length.as_bytes()),
        variable("Content-Length", length.as_bytes()),
    ]);
    if let Some(query) = &call.query {
        variables.push(variable("Query", query.as_bytes()));
    }
    variables
}
