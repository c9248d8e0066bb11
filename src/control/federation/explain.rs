//! Why a function is, or would be, where it is. It asks the same policy as a deploy and a call.

use tokio::time::Instant;

use super::copies;
use crate::config::{BackendName, Config, Copies, Route, Strategy};
use crate::control::Control;
use crate::control::api::{ApiError, Asked, find};
use crate::control::report::{self, CallPlan, Candidate, Explanation, Routes};
use crate::control::write::WriteError;
use crate::inventory::{Scope, View};
use crate::model::{Revision, Subject, Target, tag};
use crate::openfaas::Deployment;
use crate::policy::choose::{self, Wish};
use crate::policy::converge::{self, Mandate};
use crate::policy::fence::{self, Rules};
use crate::policy::pick::{self, Pick};
use crate::policy::{admit, judge, namespace, releases, resolve, routes, steering};

impl Control {
    pub(in crate::control) async fn explain(
        &self,
        asked: &Asked,
        name: &str,
    ) -> Result<Explanation, ApiError> {
        let id = asked.function(name, "")?.id;
        let view = self.knowing(asked, &id).await;
        let (config, found) = (view.config(), find(asked, &view, &id)?);
        let function = found.function;
        let sees = |backend: &BackendName| asked.sees(backend);
        let revision =
            found.leader_among(sees).ok_or_else(|| ApiError::NotFound(format!("revision {id}")))?;

        let present = judge::present(config, &revision.truth, &revision.copies);
        let grant = revision.stamp().and_then(|stamp| fence::grant(config, stamp));
        let rules = Rules::new(config, &revision.subject, grant, &present);
        let pick = converge::wanted(config, &view.snapshot.sites, revision, Mandate::default());
        let held = copies::of(asked, &view, function, revision);

        let split = resolve::split(function, found.revision.unwrap_or(tag::CURRENT));
        let calls = split.into_iter().flatten().filter_map(|(position, _)| {
            let revision =
                function.revisions.get(*position).filter(|own| resolve::is_seen(own, sees))?;
            Some(CallPlan {
                revision: revision.tag.as_deref().map(str::to_owned),
                share: releases::share(split?, *position),
                backends: self.call_order(asked, &view, revision),
            })
        });
        Ok(Explanation {
            deployed: true,
            backends: candidates(asked, config, &rules, &pick, &held),
            calls: calls.collect(),
            ..outline(config, &revision.subject)
        })
    }

    pub(in crate::control) async fn explain_deploy(
        &self,
        asked: &Asked,
    ) -> Result<Explanation, ApiError> {
        let (mut request, user): (Deployment, _) = (asked.json()?, &*asked.user);
        let given = asked.deploy_namespace(&mut request)?;
        let subject = match self.writer.prepare(user, &mut request, given.clone()).await {
            Ok((subject, _)) => subject,
            Err(refusal) => {
                let config = asked.view.config();
                let namespace = given.unwrap_or_else(|| namespace::fallback(config, Some(user)));
                let id = crate::openfaas::FunctionId::new(namespace, request.service);
                let subject = judge::subject(id, request.annotations, None, None);
                let subject = Subject { owner: Some(user.name.clone()), ..subject };
                return Ok(Explanation {
                    refusal: Some(refusal.to_string()),
                    ..outline(config, &subject)
                });
            }
        };

        let view = self.listing(asked, &Scope::of(&subject.id.namespace)).await;
        let (config, snapshot) = (view.config(), &view.snapshot);
        let admission = admit::admit(snapshot, user, subject.clone(), &request.image);
        let present =
            admission.as_ref().map(|admitted| admitted.present.clone()).unwrap_or_default();
        let mut pick = Pick::default();
        let verdict = admission.and_then(|admitted| {
            pick = pick::pick(config, &snapshot.sites, &admitted.ask(&[]));
            admitted.check(config, &pick).map(|()| admitted.revision)
        });
        let known = find(asked, &view, &subject.id).ok().filter(|found| found.revision.is_none());
        let held =
            known.and_then(|found| Some(copies::of(asked, &view, found.function, found.leader()?)));
        let calls = verdict.iter().map(|revision| CallPlan {
            revision: revision.as_deref().map(str::to_owned),
            share: 100.0,
            backends: pick.wanted.iter().map(ToString::to_string).collect(),
        });
        let rules = Rules::new(config, &subject, user.backends.as_deref(), &present);
        Ok(Explanation {
            deployed: known.is_some(),
            backends: candidates(asked, config, &rules, &pick, &held.unwrap_or_default()),
            calls: calls.collect(),
            refusal: verdict.err().map(|refusal| WriteError::from(refusal).to_string()),
            ..outline(config, &subject)
        })
    }

    fn call_order(&self, asked: &Asked, view: &View, revision: &Revision) -> Vec<String> {
        let (wish, now) = (Wish { near: &self.settings.near, ..Wish::default() }, Instant::now());
        let condition = |target: &Target| view.condition(revision, target, now);
        let order =
            choose::order(&view.snapshot, revision, wish, condition, &mut fastrand::Rng::new());
        let backends = order.tries.iter().map(|(target, _)| target.copy.backend());
        backends.filter(|name| asked.sees(name)).map(ToString::to_string).collect()
    }
}

/// What the routes and annotations say, before any backend is looked at.
fn outline(config: &Config, subject: &Subject) -> Explanation {
    fn name<T>(route: Option<(&Route, T)>) -> Option<String> {
        route.map(|(route, _)| route.name.to_string())
    }
    let route = routes::placement(config, subject);
    let placement = route.map(|(_, placement)| placement);
    let strategy: Option<Strategy> =
        steering::strategy(&subject.annotations).or(placement.map(|route| route.strategy));
    let copies = steering::copies(&subject.annotations).or(placement.map(|route| route.copies));
    Explanation {
        name: subject.id.name.to_string(),
        namespace: subject.id.namespace.to_string(),
        deployed: false,
        annotations: subject.annotations.clone(),
        routes: Routes {
            namespace: name(routes::namespace(config, subject)),
            backends: name(route),
            revisions: name(routes::revisions(config, subject)),
        },
        strategy: strategy.unwrap_or_default().name().to_owned(),
        copies: match copies.unwrap_or_default() {
            Copies::All => "all".to_owned(),
            Copies::Count(count) => count.to_string(),
        },
        backends: Vec::new(),
        calls: Vec::new(),
        refusal: None,
    }
}

fn candidates(
    asked: &Asked,
    config: &Config,
    rules: &Rules<'_>,
    pick: &Pick,
    held: &[report::Copy],
) -> Vec<Candidate> {
    let backends = config.backends.iter().filter(|backend| asked.sees(&backend.name));
    let candidates = backends.map(|backend| {
        let (name, kept) = (&backend.name, pick.wanted.contains(&backend.name));
        let passed = pick.passed.iter().find(|(passed, _)| passed == name);
        let reason = match (rules.exclusion(backend), passed) {
            (Some(exclusion), _) => exclusion.to_string(),
            (None, Some((_, pass))) => pass.to_string(),
            (None, None) if kept => rules.inclusion(),
            (None, None) => "the deploy is refused".to_owned(),
        };
        let state = held.iter().find(|copy| copy.backend == **name).map(|copy| copy.state.clone());
        Candidate { name: name.to_string(), kept, reason, state }
    });
    candidates.collect()
}
