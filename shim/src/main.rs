//! Runs an unchanged OpenFaaS watchdog under AWS Lambda.
//!
//! The shim is an image's entry point, and its arguments are the watchdog's command. It takes events
//! from Lambda's Runtime API, one at a time. For each it writes the `secrets`, sees that the
//! `watchdog` runs, and lets `relay` pass the request on.

#[path = "../../src/lambda/envelope.rs"]
mod envelope;
mod relay;
mod secrets;
mod watchdog;

use std::convert::Infallible;
use std::io;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use lambda_runtime::{LambdaEvent, service_fn};
use tokio::sync::Mutex;

use self::envelope::{Event, Reply};
use self::watchdog::{Watchdog, WatchdogError};

/// The shim gives up on a start this long before Lambda's timeout. Its own reply says that the
/// function did not run, whereas a timeout leaves that in doubt.
const REPLY_MARGIN: Duration = Duration::from_secs(1);

/// Why the watchdog was not sent a request.
#[derive(Debug, thiserror::Error)]
enum NotSent {
    #[error("the event is of version {0}, which this shim is too old to read")]
    Version(u32),
    #[error("the secrets cannot be written: {0}")]
    Secrets(#[from] io::Error),
    #[error(transparent)]
    Watchdog(#[from] WatchdogError),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    if std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_none() {
        eprintln!(
            "shim: this image runs only on AWS Lambda. Elsewhere, use the image without the shim."
        );
        return ExitCode::FAILURE;
    }
    let watchdog = Mutex::new(Watchdog::new(std::env::args_os().skip(1).collect()));
    let handler = service_fn(|LambdaEvent { payload, context }: LambdaEvent<Event>| {
        let watchdog = &watchdog;
        async move {
            let time_left =
                context.deadline().duration_since(SystemTime::now()).unwrap_or_default();
            let time_left = time_left.saturating_sub(REPLY_MARGIN);
            let reply = handle(&mut *watchdog.lock().await, payload, time_left).await;
            let reply = reply.unwrap_or_else(|error| Reply::NotSent { cause: error.to_string() });
            if let Reply::NotSent { cause } | Reply::Lost { cause } = &reply {
                eprintln!("shim: {cause}");
            }
            Ok::<Reply, Infallible>(reply)
        }
    });
    match lambda_runtime::run(handler).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("shim: Lambda's Runtime API has failed: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn handle(
    watchdog: &mut Watchdog,
    event: Event,
    time_left: Duration,
) -> Result<Reply, NotSent> {
    if event.version != envelope::VERSION {
        return Err(NotSent::Version(event.version));
    }
    // A function may read its secrets as it starts, so they come first.
    secrets::write(&event.secrets)?;
    let connection = watchdog.connect(time_left).await?;
    Ok(match event.request {
        Some(request) => relay::send(connection, request).await,
        None => Reply::Ready,
    })
}
