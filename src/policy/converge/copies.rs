//! Plans the copies of one revision: which to create, update and delete.

use std::sync::Arc;

use super::{Drift, Kind, Mandate, Step, Survey, Verb};
use crate::config::{BackendName, Config, Copies};
use crate::model::{Conflict, Copy, Held, Mark, Rank, Readiness, Revision, Sites, Standing};
use crate::policy::pick::{self, Ask, Pick};
use crate::policy::race::Rule;
use crate::policy::{fence, judge, listed};

/// Where a running revision should be.
pub fn wanted(config: &Config, sites: &Sites, revision: &Revision, mandate: Mandate<'_>) -> Pick {
    let holders: Vec<BackendName> =
        revision.own_copies().map(|copy| copy.backend().clone()).collect();
    // A full backend passes its turn only where another can take it.
    let refused = if revision.fence.copies == Copies::All { &[] } else { mandate.full };
    let refused: Vec<BackendName> =
        refused.iter().filter(|name| !holders.contains(name)).cloned().collect();
    let ask = Ask {
        subject: &revision.subject,
        fence: &revision.fence,
        intended: revision.stamp().map_or(&[], |stamp| &stamp.backends),
        holders: &holders,
        refused: &refused,
        is_background: true,
    };
    pick::pick(config, sites, &ask)
}

struct Plan<'a> {
    survey: &'a Survey<'a>,
    revision: &'a Revision,
    wanted: Vec<BackendName>,
    intended: &'a [BackendName],
    rank: Rank,
}

impl Survey<'_> {
    pub(super) fn copies(&self, revision: &Revision) -> Vec<Drift> {
        let plan = Plan {
            survey: self,
            revision,
            wanted: wanted(self.config, self.sites, revision, self.mandate).wanted,
            intended: revision.stamp().map_or(&[], |stamp| &stamp.backends),
            rank: revision.truth.rank().unwrap_or_default(),
        };
        let missing = plan.wanted.iter().filter(|name| revision.on(name).is_none());
        let held = revision.copies.iter().filter_map(|held| plan.held(held));
        let secrets =
            revision.copies.iter().filter(|held| !held.missing_secrets.is_empty()).map(|held| {
                let detail = format!("it lacks the secrets: {}", listed(&held.missing_secrets));
                plan.drift(Kind::SecretMissing, held.copy.backend(), detail)
            });
        missing.map(|name| plan.missing(name)).chain(held).chain(secrets).collect()
    }
}

impl Plan<'_> {
    fn missing(&self, backend: &BackendName) -> Drift {
        let is_here =
            |copy: &Arc<Copy>| copy.backend() == backend && copy.name == self.revision.truth.name;
        let verb = if self.survey.function.removed.iter().any(is_here) {
            Verb::Update
        } else {
            Verb::Create
        };
        let mut drift = self.catch_up(Kind::Pending, verb, backend, "its copy is missing");
        // A stamp that is only remembered may belong to a function that has since been removed.
        drift.is_blocked |= !self.current().any(|held| self.survey.answers(held.copy.backend()));
        drift
    }

    fn held(&self, held: &Held) -> Option<Drift> {
        let backend = held.copy.backend();
        let is_wanted = self.wanted.contains(backend);
        let conflict = |why: Conflict| self.drift(Kind::Conflict, backend, why.to_string());
        Some(match (held.standing, &held.copy.mark) {
            (Standing::Conflict(why), _) => conflict(why),
            (_, Mark::Unreadable(why)) => conflict(Conflict::Unreadable(*why)),
            _ if judge::is_copied(self.survey.config, &held.copy) => conflict(Conflict::Copied),
            (Standing::Old, _) if is_wanted => {
                self.catch_up(Kind::Old, Verb::Update, backend, "its copy is of an earlier deploy")
            }
            (Standing::Old, _) => self.unwanted(
                Kind::Old,
                held,
                "its copy is of an earlier deploy, and no longer wanted",
            ),
            (Standing::Outside, _) => {
                self.unwanted(Kind::Outside, held, "the routing file no longer allows this copy")
            }
            _ if !is_wanted => {
                self.unwanted(Kind::Surplus, held, "there are enough copies without this one")
            }
            (_, Mark::Sealed { with_first_key: false, .. }) => self.catch_up(
                Kind::Old,
                Verb::Reseal,
                backend,
                "its stamp is sealed with an earlier key",
            ),
            _ => return None,
        })
    }

    fn catch_up(&self, kind: Kind, verb: Verb, backend: &BackendName, what: &str) -> Drift {
        let survey = self.survey;
        if !self.revision.truth.is_sealed() {
            return self.drift(
                kind,
                backend,
                format!("{what}; with no sealed stamp, only a deploy mends that"),
            );
        }
        // A stamp must name its own backend, and two lists of backends must never share a rank.
        let step = match self.intended.contains(backend) {
            true => self.step(verb, backend, self.rank, self.intended),
            false => self.step(verb, backend, self.rank.restamped(), &self.wanted),
        };
        // A failed update destroys a faasd copy. With one gone, the others are left alone.
        let is_lost = |name: &BackendName| {
            survey.sites.is_faasd(name) && survey.answers(name) && self.revision.on(name).is_none()
        };
        let is_risky = verb != Verb::Create
            && survey.sites.is_faasd(backend)
            && self.wanted.iter().any(|name| name != backend && is_lost(name));
        let detail = if survey.answers(backend) {
            what.to_owned()
        } else {
            format!("{what}, and it is not answering")
        };
        Drift {
            step: Some(step),
            is_blocked: is_risky || !survey.answers(backend),
            ..self.drift(kind, backend, detail)
        }
    }

    fn unwanted(&self, kind: Kind, held: &Held, what: &str) -> Drift {
        Drift { step: self.deletion(held), ..self.drift(kind, held.copy.backend(), what) }
    }

    fn deletion(&self, doomed: &Held) -> Option<Step> {
        let (survey, backend) = (self.survey, doomed.copy.backend());
        let is_sound = |name: &BackendName| {
            let held = self.current().find(|held| held.copy.backend() == name)?;
            (survey.answers(name) && held.copy.readiness() != Readiness::Starting).then_some(held)
        };
        // Make before break: every wanted copy is seen ready first.
        let kept: Vec<&Held> = self.wanted.iter().map(is_sound).collect::<Option<_>>()?;
        let keeper = kept
            .iter()
            .max_by_key(|held| (held.copy.rank(), !survey.sites.is_faasd(held.copy.backend())))?;
        if !survey.answers(backend) || !survey.has_authority(self.revision) {
            return None;
        }
        let kept_stamp = keeper.copy.stamp()?;
        let is_old = doomed.standing == Standing::Old;
        let owner_may =
            fence::grant(survey.config, kept_stamp).is_none_or(|granted| granted.contains(backend));
        if is_old && owner_may && !self.intended.contains(backend) {
            return Some(self.step(Verb::Retire, backend, kept_stamp.rank, &[]));
        }
        let may_prune =
            survey.mandate.by_hand || survey.config.sync.prune && keeper.copy.is_sealed();
        if !may_prune {
            return None;
        }
        let outranks =
            Some(kept_stamp.rank) > doomed.copy.rank() && !kept_stamp.backends.contains(backend);
        // An unsealed stamp lacks the request that a restamp needs.
        Some(match outranks || !keeper.copy.is_sealed() || !Rule::StrictlyOutrank.holds() {
            true => self.step(Verb::Prune, backend, kept_stamp.rank, &[]),
            false => {
                self.step(Verb::Restamp, keeper.copy.backend(), self.rank.restamped(), &self.wanted)
            }
        })
    }

    fn current(&self) -> impl Iterator<Item = &Held> {
        self.revision
            .copies
            .iter()
            .filter(|held| matches!(held.standing, Standing::Current | Standing::Outside))
    }

    fn step(
        &self,
        verb: Verb,
        backend: &BackendName,
        rank: Rank,
        backends: &[BackendName],
    ) -> Step {
        Step {
            verb,
            backend: backend.clone(),
            name: self.revision.truth.name.clone(),
            rank,
            backends: backends.to_vec(),
        }
    }

    fn drift(&self, kind: Kind, backend: &BackendName, detail: impl Into<String>) -> Drift {
        Drift::new(kind, Some(self.revision), Some(backend), detail)
    }
}
