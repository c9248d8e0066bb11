//! Finds what needs attention in a [`Status`]. The `status` command and the status page both show this list.

use super::problem::{Part, Problem, Severity};
use super::{BackendStatus, Health, ProgressState, QueueStatus, Status, TeamStatus};
use crate::openfaas::name::counted;

const SHOWN_REFUSALS: usize = 5;

impl Problem {
    fn new(severity: Severity, about: Part, title: impl Into<String>) -> Self {
        Self { severity, about, title: title.into(), cause: String::new(), advice: String::new() }
    }

    fn cause(self, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    fn advice(self, advice: &str) -> Self {
        Self { advice: advice.to_owned(), ..self }
    }
}

impl Status {
    /// The drift that needs attention. Functions that no federator has deployed may differ freely.
    pub fn managed_drift(&self) -> usize {
        self.drift_total.saturating_sub(self.unmanaged_drift.values().sum())
    }

    /// Works `problems` out from the other fields.
    pub fn find_problems(&mut self) {
        let mut problems = Vec::from_iter(self.backends.iter().filter_map(of_backend));
        problems.extend(of_settings(self));
        problems.extend(self.teams.iter().filter_map(of_team));
        problems.extend(self.queue.iter().flat_map(of_queue));
        problems.extend(of_functions(self));
        problems.sort_by_key(|problem| problem.severity);
        self.problems = problems;
    }
}

fn of_backend(BackendStatus { name, health, reason, .. }: &BackendStatus) -> Option<Problem> {
    let severity = match health {
        Health::Healthy => return None,
        Health::Down => Severity::Critical,
        Health::Slow | Health::Degraded | Health::Returning | Health::Unknown => Severity::Warning,
    };
    Some(Problem::new(severity, Part::Backend, format!("{name} is {health}")).cause(reason))
}

fn of_settings(status: &Status) -> Vec<Problem> {
    let problem = |severity, title: &str| Problem::new(severity, Part::Federator, title);
    let mut problems = Vec::new();
    if status.locked > 0 {
        let functions = counted(status.locked, "function", "functions");
        problems.push(
            problem(Severity::Critical, "The key is wrong, or stamps were altered")
                .cause(format!("the stamps of {functions} do not open, so their calls are refused"))
                .advice(
                    "Give every federator the same key file, with the right key on its first line \
                     and any wrong key below. If the right key is lost, have an admin restore a \
                     backup, or deploy each function again. If a backend is a federator, first run \
                     `faas-federated status --gateway URL` with that backend's URL.",
                ),
        );
    }
    if let Some(error) = &status.config.error {
        problems
            .push(problem(Severity::Critical, "The routing file was rejected").cause(error).advice(
            "The last good file stays in force. Mend the file before the next restart: a federator \
             does not start with a rejected file.",
        ));
    }
    if let Some(trouble) = &status.config.config_map {
        problems
            .push(problem(Severity::Warning, "The ConfigMap cannot be followed").cause(trouble));
    }
    problems
}

fn of_team(TeamStatus { name, known, refused, trouble, .. }: &TeamStatus) -> Option<Problem> {
    let (severity, title, advice) = if !known {
        let title = format!("The routes of team {name} are unknown");
        (
            Severity::Critical,
            title,
            "The team's calls and deploys are refused until its routes load.",
        )
    } else if !refused.is_empty() {
        let advice = "The team's last good routes stay in force. Mend the refused routes before the \
                      next restart, which may lose the last good ones.";
        (Severity::Warning, format!("Team {name} has routes that were refused"), advice)
    } else if trouble.is_some() {
        let title = format!("The routes of team {name} cannot be followed");
        (Severity::Warning, title, "The team's last good routes stay in force.")
    } else {
        return None;
    };
    let causes = trouble.iter().chain(refused).take(SHOWN_REFUSALS);
    let cause = Vec::from_iter(causes.map(String::as_str)).join("\n");
    Some(Problem::new(severity, Part::Federator, title).cause(cause).advice(advice))
}

fn of_queue(queue: &QueueStatus) -> Vec<Problem> {
    let problem = |severity, title: &str| Problem::new(severity, Part::Federator, title);
    let mut problems = Vec::new();
    if let Some(trouble) = &queue.trouble {
        problems.push(problem(Severity::Critical, "Asynchronous calls are refused").cause(trouble));
    }
    if !queue.servers_away.is_empty() {
        let title = "These servers of the queue are not answering";
        problems.push(problem(Severity::Warning, title).cause(queue.servers_away.join(", ")));
    }
    let failing = queue.functions.iter().filter(|backlog| backlog.is_failing).count();
    let late = queue.functions.iter().filter(|backlog| backlog.is_late).count();
    for (count, what) in
        [(failing, "have failed within the last hour"), (late, "have waited for over five minutes")]
    {
        if count > 0 {
            let title =
                format!("Queued calls to {} {what}", counted(count, "function", "functions"));
            let problem = Problem::new(Severity::Warning, Part::Functions, title);
            problems.push(problem.advice(
                "Run `faas-federated queue list` to see each call. `faas-federated queue retry \
                 CALL-ID` queues a failed call again.",
            ));
        }
    }
    problems
}

fn of_functions(status: &Status) -> Vec<Problem> {
    let stuck = status.releases.iter().filter(|release| release.state == ProgressState::Stuck);
    let tallies = [
        (Severity::Critical, status.failing.len(), "Calls are failing:", "function", "functions"),
        (Severity::Critical, status.unserved.len(), "No copy can serve", "function", "functions"),
        (Severity::Warning, status.ejected.len(), "Ejected:", "copy", "copies"),
        (Severity::Warning, stuck.count(), "Stuck:", "deploy", "deploys"),
        (Severity::Warning, status.managed_drift(), "Drift:", "finding", "findings"),
    ];
    let mut problems = Vec::new();
    for (severity, count, what, one, many) in tallies {
        if count > 0 {
            let title = format!("{what} {}", counted(count, one, many));
            problems.push(Problem::new(severity, Part::Functions, title));
        }
    }
    problems
}
