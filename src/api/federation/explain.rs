//! Why a function is, or would be, where it is. It asks the same policy as a deploy and a call.

use super::{calls, copies};
use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::{self, BackendVerdict, CallPlan, Explanation, Routes};
use crate::config::{BackendName, Config, Copies, Route, percent};
use crate::converge::WriteError;
use crate::inventory::{ReadScope, Reading};
use crate::model::{
    Conflict, Function, InstanceStatus, PlacementInput, Revision, Snapshot, TrialKind,
};
use crate::openfaas::Deployment;
use crate::openfaas::name::listed;
use crate::openfaas::schedule::Schedule;
use crate::policy::FunctionSettings;
use crate::policy::converge::{self, PlanOptions};
use crate::policy::placement::admit;
use crate::policy::placement::fence::{self, FenceRules};
use crate::policy::placement::naming::{DeployRequest, Naming};
use crate::policy::placement::place::{self, Placed};
use crate::policy::placement::{changes, namespace, nesting};
use crate::policy::{annotations, routes};

impl Api {
    pub(in crate::api) async fn explain(
        &self,
        context: &RequestContext,
        name: &str,
    ) -> Result<Explanation, ApiError> {
        let id = context.function(name, "")?.id;
        let view = self.knowing(context, &id).await;
        let (config, found) = (view.config(), context.find(&view, &id)?);
        let function = found.function;
        let sees = |backend: &BackendName| context.sees(backend);
        let revision = found
            .main_revision_among(sees)
            .ok_or_else(|| ApiError::NotFound(format!("revision {id}")))?;

        let present =
            fence::present(config, &revision.newest, &revision.instances, &revision.fence.homes);
        let grant = revision.stamp().and_then(|stamp| fence::grant(config, stamp));
        let rules = FenceRules::new(config, &revision.input, grant, &present);
        let placed = converge::wanted(view.evidence(), revision, PlanOptions::default());
        let state = copies::of(context, &view, function, revision);

        let mut backends = candidates(context, config, &rules, &placed, &state);
        let request = revision.stamp().and_then(|stamp| stamp.deployment());
        add_contents(&mut backends, &view.snapshot, Some(revision), request.as_ref());
        let progress = if super::is_noteworthy(function) {
            self.visible_progress(context, &view, function)
        } else {
            None
        };
        let mut explanation = Explanation {
            deployed: true,
            adoptable: is_adoptable(context, function),
            progress,
            backends,
            ..outline(config, &revision.input)
        };
        annotations::hide_gateways(&mut explanation.annotations, &context.user);
        self.explain_call(context, &view, found, &mut explanation)?;
        Ok(explanation)
    }

    pub(in crate::api) async fn explain_deploy(
        &self,
        context: &RequestContext,
    ) -> Result<Explanation, ApiError> {
        let (mut request, user): (Deployment, _) = (context.json()?, &*context.user);
        let given = context.deploy_namespace(&mut request)?;
        let input = match self.writer.prepare(user, &mut request, given.clone(), None).await {
            Ok((input, _)) => input,
            Err(refusal) => {
                let config = context.view.config();
                let namespace = given.unwrap_or_else(|| namespace::fallback(config, Some(user)));
                let id = crate::openfaas::FunctionId::new(namespace, request.service);
                let input = PlacementInput::new(id, request.annotations).owned_by(&user.name);
                return Ok(Explanation {
                    refusal: Some(refusal.to_string()),
                    ..outline(config, &input)
                });
            }
        };

        let view = self.listing(context, &ReadScope::Namespace(input.id.namespace.clone())).await;
        let (config, snapshot) = (view.config(), &view.snapshot);
        let deploy = DeployRequest { user, request: &request, keys: &view.keys };
        let admission = admit::admit(view.evidence(), input.clone(), deploy);
        let present =
            admission.as_ref().map(|admitted| admitted.present.clone()).unwrap_or_default();
        let mut placed = Placed::default();
        let verdict = admission.and_then(|admitted| {
            placed = place::place(view.evidence(), &admitted.request(&[]));
            admitted.check(config, &placed).map(|()| admitted.naming)
        });
        let known = context.find(&view, &input.id).ok().filter(|found| found.revision.is_none());
        let state = known.and_then(|found| {
            Some(copies::of(context, &view, found.function, found.main_revision()?))
        });
        let rollout = FunctionSettings::of(config, &input).rollout;
        let first_step = rollout.and_then(|rollout| rollout.steps.first().copied());
        let calls = verdict.iter().map(|Naming { revision, trial, .. }| CallPlan {
            revision: revision.as_deref().map(str::to_owned),
            share: match (trial, first_step) {
                (Some(TrialKind::Canary), Some(step)) => percent(step),
                _ => 100.0,
            },
            backends: placed.wanted.iter().map(ToString::to_string).collect(),
            reasons: Default::default(),
        });
        let rules = FenceRules::new(config, &input, user.backends.as_deref(), &present);
        let mut backends = candidates(context, config, &rules, &placed, &state.unwrap_or_default());
        let running = known.and_then(|found| found.main_revision());
        add_contents(&mut backends, snapshot, running, Some(&request));
        // Only a request with its environment's values and its template's command can be compared.
        if context.parsed("changes", "true or false")? == Some(true) {
            add_changes(&mut backends, snapshot, running, &request);
        }
        let silent =
            view.evidence().silent_in(&input.id.namespace).filter(|name| context.sees(name));
        let mut explanation = Explanation {
            unreachable: silent.map(ToString::to_string).collect(),
            deployed: known.is_some(),
            adoptable: known.is_some_and(|found| is_adoptable(context, found.function)),
            backends,
            calls: calls.collect(),
            refusal: verdict.err().map(|refusal| WriteError::from(refusal).to_string()),
            ..outline(config, &input)
        };
        explanation.warnings.extend(unlisted_secrets(&view, &input, &request, &placed).await);
        let steering = calls::steer(context, &routes::calls(config, &[&input]), &mut explanation)?;
        for call in &mut explanation.calls {
            call.backends
                .retain(|name| steering.as_ref().is_some_and(|steering| steering.allows(name)));
        }
        Ok(explanation)
    }
}

/// What the routes and annotations say, before any backend is looked at.
fn outline(config: &Config, input: &PlacementInput) -> Explanation {
    fn name<T>(route: Option<(&Route, T)>) -> Option<String> {
        route.map(|(route, _)| route.name.to_string())
    }
    fn names<'a>(routes: impl Iterator<Item = &'a Route>) -> Option<String> {
        let names: Vec<&str> = routes.map(|route| &*route.name).collect();
        let text = names.join(", then ");
        (!text.is_empty()).then_some(text)
    }
    let settings = FunctionSettings::of(config, input);
    Explanation {
        name: input.id.name.to_string(),
        namespace: input.id.namespace.to_string(),
        deployed: false,
        adoptable: false,
        progress: None,
        troubles: Vec::new(),
        annotations: input.annotations.clone(),
        routes: Routes {
            namespace: name(routes::namespace(config, input)),
            backends: names(settings.placements.iter().map(|(route, _)| *route)),
            calls: names(routes::for_calls(config, &[input])),
            revisions: name(routes::revisions(config, input)),
            rollout: settings
                .rollout
                .iter()
                .flat_map(|rollout| rollout.steps.iter())
                .map(|step| percent(*step))
                .collect(),
        },
        strategy: settings.strategy.name().to_owned(),
        copies: match settings.copies {
            Copies::All => "all".to_owned(),
            Copies::Count(count) => count.to_string(),
        },
        backends: Vec::new(),
        calls: Vec::new(),
        call_settings: Default::default(),
        rules_met: Vec::new(),
        call_refusal: None,
        refusal: None,
        warnings: unfired_schedule(config, input).into_iter().collect(),
        unreachable: Vec::new(),
    }
}

/// Says why the federators leave a function's `schedule` alone, although they have a queue.
fn unfired_schedule(config: &Config, input: &PlacementInput) -> Option<String> {
    if !input.annotations.contains_key("schedule") {
        return None;
    }
    let queue = config.queue.as_ref()?;
    let cause = match Schedule::of(&input.annotations) {
        _ if !queue.fires_schedules => {
            "the routing file lacks `schedules: true` under `queue`".into()
        }
        None => "it lacks the annotation `topic: cron-function`".into(),
        Some(schedule) => schedule.err()?.to_string(),
    };
    Some(format!("the federators do not fire the schedule of {}: {cause}", input.id))
}

fn candidates(
    context: &RequestContext,
    config: &Config,
    rules: &FenceRules<'_>,
    placed: &Placed,
    copies: &[report::CopyReport],
) -> Vec<BackendVerdict> {
    let backends = config.backends.iter().filter(|backend| context.sees(&backend.name));
    let candidates = backends.map(|backend| {
        let (name, kept) = (&backend.name, placed.wanted.contains(&backend.name));
        let skipped = placed.skipped.iter().find(|(skipped, _)| skipped == name);
        let reason = match (rules.exclusion(backend), skipped) {
            (Some(exclusion), _) => exclusion.to_string(),
            (None, Some((_, reason))) => reason.to_string(),
            (None, None) if kept => rules.inclusion(),
            (None, None) => "the deploy is refused".to_owned(),
        };
        let copy = copies.iter().find(|copy| copy.backend == **name);
        let state = copy.map(|copy| copy.state);
        let reason = match copy.and_then(|copy| copy.cause.as_ref()) {
            Some(cause) => format!("{reason}, but it is ejected: {cause}"),
            None => reason,
        };
        BackendVerdict {
            name: name.to_string(),
            kept,
            reason,
            state,
            runs: None,
            image: None,
            overrides: Vec::new(),
            changes: Vec::new(),
        }
    });
    candidates.collect()
}

/// Adds what each backend runs, and what it gets of `request`.
fn add_contents(
    verdicts: &mut [BackendVerdict],
    snapshot: &Snapshot,
    running: Option<&Revision>,
    request: Option<&Deployment>,
) {
    for verdict in verdicts {
        let copy = running.and_then(|revision| revision.on(&verdict.name));
        verdict.runs = copy.map(|state| state.instance.status().image);
        if verdict.kept
            && let Some(request) = request
        {
            let overridden = nesting::request_for(snapshot, request, &verdict.name);
            let sent = overridden.as_ref().map_or(request, |overridden| &overridden.request);
            verdict.image = Some(sent.image.clone());
            verdict.overrides =
                overridden.map(|overridden| overridden.differences).unwrap_or_default();
        }
    }
}

/// Adds what `request` would change in each copy that no federator has deployed.
fn add_changes(
    verdicts: &mut [BackendVerdict],
    snapshot: &Snapshot,
    running: Option<&Revision>,
    request: &Deployment,
) {
    for verdict in verdicts.iter_mut().filter(|verdict| verdict.kept) {
        let copy = running.and_then(|revision| revision.on(&verdict.name));
        let Some(copy) = copy.filter(|copy| copy.instance.stamp().is_none()) else { continue };
        let overridden = nesting::request_for(snapshot, request, &verdict.name);
        let sent = overridden.as_ref().map_or(request, |overridden| &overridden.request);
        verdict.changes = changes::between(&copy.instance.status(), sent);
    }
}

pub(super) fn is_adoptable(context: &RequestContext, function: &Function) -> bool {
    let mut states = function.revisions.iter().flat_map(|revision| &revision.instances);
    states.any(|state| {
        let is_foreign =
            !function.is_managed() || state.status == InstanceStatus::Conflict(Conflict::Unstamped);
        is_foreign && context.sees(state.instance.backend())
    })
}

/// Warns of each wanted backend that does not list a secret which `request` needs. An unlisted
/// secret may still exist, so the deploy is not refused.
async fn unlisted_secrets(
    view: &Reading,
    input: &PlacementInput,
    request: &Deployment,
    placed: &Placed,
) -> Vec<String> {
    let is_asked = |name: &str| {
        !request.secrets.is_empty() && placed.wanted.iter().any(|wanted| **wanted == *name)
    };
    let stores = view
        .read_secrets(&input.id.namespace, is_asked, (view.config().timeouts.list, "timeouts.list"))
        .await;
    let warnings = stores.iter().filter(|store| store.knowledge.is_current()).filter_map(|store| {
        let lacking: Vec<&String> =
            request.secrets.iter().filter(|name| !store.names.listed.contains(*name)).collect();
        (!lacking.is_empty()).then(|| {
            format!(
                "{} needs secrets that {} does not list: {}",
                input.id,
                store.at.backend,
                listed(lacking)
            )
        })
    });
    warnings.collect()
}
