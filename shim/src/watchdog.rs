//! Starts the watchdog when it is first needed, and again if it has ended.

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::process::ExitStatus;
use std::time::Duration;
use std::{env, io};

use http::Uri;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

/// What most of OpenFaaS's templates call their watchdog.
const USUAL_COMMAND: &str = "fwatchdog";
const USUAL_PORT: u16 = 8080;
/// The longest that one event waits for a start. The provider adds as much to Lambda's timeout.
const START_TIME: Duration = Duration::from_secs(60);
const POLL_PAUSE: Duration = Duration::from_millis(5);

pub struct Watchdog {
    program: OsString,
    arguments: Vec<OsString>,
    port: u16,
    /// In of-watchdog's `http` mode: the host and port of the function's own server.
    upstream: Option<(String, u16)>,
    process: Option<Process>,
}

/// Dropping it ends the watchdog and what the watchdog has started, so that their ports are free.
struct Process {
    child: Child,
    group: Option<Pid>,
}

#[derive(Debug, thiserror::Error)]
pub enum WatchdogError {
    #[error("the watchdog's command {0:?} cannot be run: {1}")]
    Spawn(OsString, io::Error),
    #[error("the watchdog has ended, with {0}")]
    Ended(ExitStatus),
    #[error("the watchdog, or the server at its `upstream_url`, has not begun to listen in time")]
    Slow,
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(leader) = self.group {
            // This fails when no process of the group is left.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl Process {
    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }
}

impl Watchdog {
    /// The ports come from the variables that the watchdog reads itself.
    pub fn new(command: Vec<OsString>) -> Self {
        let mut words = command.into_iter();
        let port = env::var("port").ok().and_then(|text| text.parse().ok());
        Self {
            program: words.next().unwrap_or(USUAL_COMMAND.into()),
            arguments: words.collect(),
            port: port.unwrap_or(USUAL_PORT),
            upstream: upstream(),
            process: None,
        }
    }

    /// A new connection for each call, so that a failure to connect proves that nothing was sent.
    pub async fn connect(&mut self, time_left: Duration) -> Result<TcpStream, WatchdogError> {
        // A watchdog that is only slow stays, and the next event waits for it in turn.
        let connecting = tokio::time::timeout(time_left.min(START_TIME), self.await_listening());
        connecting.await.unwrap_or(Err(WatchdogError::Slow))
    }

    async fn await_listening(&mut self) -> Result<TcpStream, WatchdogError> {
        let mut has_started_it = false;
        loop {
            match self.process.as_mut().map(Process::exit_status) {
                Some(None) => {}
                Some(Some(status)) if has_started_it => return Err(WatchdogError::Ended(status)),
                Some(Some(_)) | None => {
                    self.process = None;
                    self.process = Some(self.spawn()?);
                    has_started_it = true;
                }
            }
            if let Ok(connection) = self.try_connect().await {
                return Ok(connection);
            }
            tokio::time::sleep(POLL_PAUSE).await;
        }
    }

    /// of-watchdog listens, and passes its health check, before the function's own server does.
    async fn try_connect(&self) -> io::Result<TcpStream> {
        if let Some(upstream) = &self.upstream {
            TcpStream::connect(upstream).await?;
        }
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await
    }

    fn spawn(&self) -> Result<Process, WatchdogError> {
        let spawned = Command::new(&self.program).args(&self.arguments).process_group(0).spawn();
        let child = spawned.map_err(|error| WatchdogError::Spawn(self.program.clone(), error))?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Process { child, group })
    }
}

fn upstream() -> Option<(String, u16)> {
    if env::var("mode").ok()? != "http" {
        return None;
    }
    let url = env::var("http_upstream_url").or_else(|_| env::var("upstream_url")).ok()?;
    let url: Uri = url.parse().ok()?;
    let host = url.host()?.trim_matches(['[', ']']);
    Some((host.to_owned(), url.port_u16().unwrap_or(80)))
}
