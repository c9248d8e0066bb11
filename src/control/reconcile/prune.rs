//! Pruning by hand. It takes the planner's steps, and waits two intervals in place of `settle`.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use tokio::time::sleep;

use super::Reconciler;
use crate::config::User;
use crate::control::report::{Finding, Pruned};
use crate::inventory::View;
use crate::model::Function;
use crate::openfaas::FunctionId;
use crate::policy::admit;
use crate::policy::converge::{Mandate, Step, Verb};

/// What an admin asks to have pruned.
#[derive(Clone, Copy)]
pub struct Shears<'a> {
    pub user: &'a User,
    pub keep: Option<usize>,
}

impl Reconciler {
    /// What can go now, each with the next step towards that.
    pub fn prunable(
        &self,
        view: &View,
        function: &Function,
        by: Shears<'_>,
    ) -> Vec<(Finding, Step)> {
        if !by.user.has_namespace(&function.id.namespace)
            || !admit::may_write(by.user, view.config(), function)
        {
            return Vec::new();
        }
        let mandate = Mandate { by_hand: true, keep: by.keep, ..Mandate::default() };
        let entries = self.survey(view, function, mandate).into_iter().filter_map(|drift| {
            let step = drift.step.clone().filter(|_| !drift.is_blocked)?;
            let kind = match step.verb {
                Verb::Restamp | Verb::Prune | Verb::Retire => "copy",
                Verb::Expire => "revision",
                _ => return None,
            };
            Some((Finding { kind: kind.to_owned(), ..Finding::of(&function.id, drift) }, step))
        });
        entries.collect()
    }

    /// Removes those of `asked` that can still go.
    pub async fn prune(&self, by: Shears<'_>, asked: Vec<Finding>) -> Pruned {
        let mut by_function: BTreeMap<FunctionId, Vec<Finding>> = BTreeMap::new();
        let view = self.writer.inventory.current();
        for finding in asked {
            let id = FunctionId::new(finding.namespace.as_str(), finding.function.as_str());
            if view.snapshot.entry(&id).is_some() && by.user.has_namespace(&id.namespace) {
                by_function.entry(id).or_default().push(finding);
            }
        }
        let mut pruned = Pruned::default();
        if by_function.is_empty() {
            return pruned;
        }
        pruned.failed = self.pass(by, &by_function, true).await.failed;
        // Long enough for another federator's restamp to land and be seen.
        sleep(view.config().sync.interval * 2).await;
        let Pruned { removed, failed } = self.pass(by, &by_function, false).await;
        pruned.removed = removed;
        pruned.failed.extend(failed);
        pruned
    }

    /// Takes either the restamps or the deletions.
    async fn pass(
        &self,
        by: Shears<'_>,
        asked: &BTreeMap<FunctionId, Vec<Finding>>,
        restamps: bool,
    ) -> Pruned {
        let passes: Vec<_> =
            asked.iter().map(|(id, asked)| self.pass_over(by, id, asked, restamps)).collect();
        let mut outcomes = stream::iter(passes).buffered(super::FUNCTIONS_AT_ONCE);
        let mut pruned = Pruned::default();
        while let Some(Pruned { removed, failed }) = outcomes.next().await {
            pruned.removed.extend(removed);
            pruned.failed.extend(failed);
        }
        pruned
    }

    async fn pass_over(
        &self,
        by: Shears<'_>,
        id: &FunctionId,
        asked: &[Finding],
        restamps: bool,
    ) -> Pruned {
        let _turn = self.writer.locks.lock(id).await;
        let view = self.writer.inventory.reread(id).await;
        let mut pruned = Pruned::default();
        let Some(function) = view.snapshot.entry(id) else { return pruned };
        let mut entries = self.prunable(&view, function, by);
        entries.retain(|(finding, step)| {
            let is_same = |other: &Finding| {
                (&other.revision, &other.backend) == (&finding.revision, &finding.backend)
            };
            asked.iter().any(is_same) && (step.verb == Verb::Restamp) == restamps
        });
        let steps = entries.iter().map(|(_, step)| step.clone()).collect();
        let results = self.execute(&view, function, steps).await;
        for (finding, step) in entries {
            match results.iter().find(|(taken, _)| *taken == step) {
                Some((_, Ok(()))) => pruned.removed.push(finding),
                Some((_, Err(error))) => {
                    pruned.failed.push(Finding { detail: error.to_string(), ..finding });
                }
                None => {}
            }
        }
        pruned
    }
}
