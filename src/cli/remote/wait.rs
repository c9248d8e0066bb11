//! `wait`: ends once a function's last deploy is ready and takes all calls, or never will.

use std::time::Duration;

use http::Method;
use tokio::time::{Instant, sleep, timeout_at};

use super::args::{CommonArgs, function_name};
use super::client::FederatorClient;
use super::exit::Exit;
use super::text::{self, Emphasis, TextOutput};
use super::{RemoteError, progress};
use crate::api::report::{Progress, ProgressState};
use crate::cli::parse;

const PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct WaitArgs {
    /// The function, as NAME or NAME.NAMESPACE
    #[arg(value_parser = function_name)]
    name: String,

    /// What to wait for
    #[arg(long = "for", value_name = "GOAL", default_value = "ready")]
    goal: Goal,

    /// Give up after this long. The rollout goes on
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = parse::duration)]
    timeout: Duration,

    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Goal {
    /// The last deploy is ready on every backend, and takes all calls
    Ready,
    /// Every backend has the last deploy, whether or not it has started
    Written,
}

/// Where a wait stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Waiting,
    Reached,
    Missed,
}

impl Goal {
    fn standing(self, progress: &Progress) -> Standing {
        match self {
            Self::Ready if progress.state == ProgressState::Done => Standing::Reached,
            Self::Ready if progress.state.is_final() => Standing::Missed,
            Self::Written if progress.unwritten.is_none() => Standing::Reached,
            Self::Ready | Self::Written => Standing::Waiting,
        }
    }

    /// The report, with a detail that is about this goal.
    fn view_of(self, progress: Progress) -> Progress {
        let Self::Written = self else { return progress };
        let detail = match (&progress.unwritten, progress.state) {
            (Some(why), _) => why.clone(),
            (None, ProgressState::Withdrawn) => {
                format!("every backend has it, but it is {}", progress.detail)
            }
            (None, _) => "every backend has it".to_owned(),
        };
        Progress { detail, rollout: None, ..progress }
    }
}

pub(super) async fn run(arguments: WaitArgs) -> Result<Exit, RemoteError> {
    let WaitArgs { name, goal, timeout, common } = arguments;
    let client = FederatorClient::new(&common)?;
    let ask = async || {
        let request = client.request(Method::GET, &format!("wait/{name}"));
        let request = request.query(&[("namespace", &common.namespace)]);
        client.send::<Progress>(request).await.map(|progress| goal.view_of(progress))
    };
    let deadline = Instant::now() + timeout;
    let mut last = ask().await?;
    let spinner = text::spinner(String::new());
    let mut standing = goal.standing(&last);
    while standing == Standing::Waiting {
        spinner.set_message(text::clean(&progress::line(&last)));
        let again = async {
            sleep(PAUSE).await;
            ask().await
        };
        match timeout_at(deadline, again).await {
            Ok(Ok(next)) if next.revision == last.revision => {
                standing = goal.standing(&next);
                last = next;
            }
            Ok(Ok(next)) => {
                let detail =
                    format!("the last deploy is now {}", next.revision.unwrap_or_default());
                last = Progress { state: ProgressState::Idle, detail, rollout: None, ..last };
                standing = Standing::Missed;
            }
            // A federator that restarts must not fail a build.
            Ok(Err(error)) if error.is_transient() => {}
            Ok(Err(error)) => return Err(error),
            Err(_) => {
                last.detail = format!(
                    "{}; the wait has timed out. Give a longer --timeout to wait longer",
                    last.detail
                );
                break;
            }
        }
    }
    drop(spinner);
    if common.json {
        text::print_json(&last)?;
    } else {
        let mut output = TextOutput::new();
        let emphasis =
            if standing == Standing::Reached { Emphasis::Good } else { last.state.into() };
        output.line(emphasis, progress::line(&last));
        output.print()?;
    }
    Ok(Exit::attention_if(standing != Standing::Reached))
}
