//! `wait`: ends once a function's last deploy is ready and takes all calls, or never will.

use std::time::Duration;

use http::Method;
use tokio::time::{Instant, sleep, timeout_at};

use super::args::{CommonArgs, function_name};
use super::client::FederatorClient;
use super::exit::Exit;
use super::text::{self, TextOutput};
use super::{RemoteError, progress};
use crate::api::report::{Progress, ProgressState};
use crate::cli::parse;

const PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct WaitArgs {
    /// The function, as NAME or NAME.NAMESPACE
    #[arg(value_parser = function_name)]
    name: String,

    /// Give up after this long. The rollout goes on
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = parse::duration)]
    timeout: Duration,

    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(WaitArgs { name, timeout, common }: WaitArgs) -> Result<Exit, RemoteError> {
    let client = FederatorClient::new(&common)?;
    let ask = || {
        let request = client.request(Method::GET, &format!("wait/{name}"));
        client.send::<Progress>(request.query(&[("namespace", &common.namespace)]))
    };
    let deadline = Instant::now() + timeout;
    let mut last = ask().await?;
    let spinner = text::spinner(String::new());
    while !last.state.is_final() {
        spinner.set_message(text::clean(&progress::line(&last)));
        let again = async {
            sleep(PAUSE).await;
            ask().await
        };
        match timeout_at(deadline, again).await {
            Ok(Ok(next)) if next.revision == last.revision => last = next,
            Ok(Ok(next)) => {
                let detail =
                    format!("the last deploy is now {}", next.revision.unwrap_or_default());
                last = Progress { state: ProgressState::Idle, detail, rollout: None, ..last };
            }
            // A federator that restarts must not fail a build.
            Ok(Err(error)) if error.may_pass() => {}
            Ok(Err(error)) => return Err(error),
            Err(_) => {
                last.detail = format!("{}; the wait has timed out", last.detail);
                break;
            }
        }
    }
    drop(spinner);
    if common.json {
        text::print_json(&last)?;
    } else {
        let mut output = TextOutput::new();
        output.line(last.state.into(), progress::line(&last));
        output.print()?;
    }
    Ok(Exit::attention_if(last.state != ProgressState::Done))
}
