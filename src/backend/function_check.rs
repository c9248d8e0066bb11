//! Asks one copy whether it answers, where its provider cannot tell.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{BackendError, Client};
use crate::model::Instance;
use crate::openfaas::path::could_be_another_call;
use crate::openfaas::{TextMap, name};

/// Both of OpenFaaS's watchdogs answer this themselves, and run none of the function's code.
const WATCHDOG_PATH: &str = "/_/health";
/// OpenFaaS's own annotations for a function's probes, the preferred one first.
const PATH_ANNOTATIONS: [&str; 2] =
    ["com.openfaas.ready.http.path", "com.openfaas.health.http.path"];

const LOOKS_PER_WATCH: u32 = 20;

impl Client {
    /// Succeeds if the copy's container runs, and answers.
    pub async fn check_function(&self, copy: &Instance) -> Result<(), BackendError> {
        // The status comes first, since a gateway starts a stopped container that it is asked for.
        self.check_running(copy).await?;
        if !self.is_answering(copy).await {
            return Err(BackendError::NotAnswering(self.timeouts.control));
        }
        Ok(())
    }

    /// Succeeds if the copy's container runs for this long, and answers after that. It looks often,
    /// since any call may start a container again that has exited.
    pub async fn watch_function(
        &self,
        copy: &Instance,
        time: Duration,
    ) -> Result<(), BackendError> {
        let end = Instant::now() + time;
        while Instant::now() < end {
            sleep(time / LOOKS_PER_WATCH).await;
            if let exited @ Err(BackendError::Exited) = self.check_running(copy).await {
                return exited;
            }
        }
        self.check_function(copy).await
    }

    async fn check_running(&self, copy: &Instance) -> Result<(), BackendError> {
        match self.status(&copy.location, &copy.name).await {
            Ok(Some(status)) if status.replicas == 0 => Err(BackendError::Exited),
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(BackendError::Vanished),
            Err(_) => Err(BackendError::Unconfirmed),
        }
    }

    /// Whether the copy answers its probe's path with a status below 500.
    async fn is_answering(&self, copy: &Instance) -> bool {
        let name = match &copy.location.own_namespace {
            Some(namespace) => format!("{}.{namespace}", copy.name),
            None => copy.name.to_string(),
        };
        let annotations = copy.status().annotations;
        let path = format!("/function/{name}{}", probe_path(&annotations));
        match self.get_without_login(&path, self.timeouts.connect).await {
            Ok(()) | Err(BackendError::InvalidResponse(_)) => true,
            Err(BackendError::Refused { status, text, .. }) => {
                let is_gateways_own = text.starts_with("error finding function");
                status < 500 && !is_gateways_own
            }
            Err(_) => false,
        }
    }
}

/// An annotated path counts only if it is plain, and so cannot lead to another function.
fn probe_path(annotations: &TextMap) -> &str {
    let is_plain = |path: &&String| {
        let mut segments = path.split('/').filter(|segment| !segment.is_empty());
        path.starts_with('/') && segments.all(name::is_routable) && !could_be_another_call(path)
    };
    let mut annotated = PATH_ANNOTATIONS.iter().filter_map(|key| annotations.get(*key));
    annotated.find(is_plain).map_or(WATCHDOG_PATH, String::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotated_path_cannot_leave_its_function() {
        for (annotated, expected) in [
            ("/_/ready", "/_/ready"),
            ("/../../system/functions", WATCHDOG_PATH),
            ("/function/private", WATCHDOG_PATH),
            ("-other", WATCHDOG_PATH),
            ("/a b?c", WATCHDOG_PATH),
        ] {
            let annotations = TextMap::from([(PATH_ANNOTATIONS[0].into(), annotated.into())]);
            assert_eq!(probe_path(&annotations), expected, "{annotated}");
        }
    }
}
