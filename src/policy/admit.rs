//! Decides whether a user's deploy may go ahead, and under which stamp.

use std::sync::Arc;

use super::constraint::{self, BadConstraint, Constraint};
use super::fence::Rules;
use super::pick::{Ask, Pass, Pick};
use super::steering::{self, BadAnnotation};
use super::{judge, listed, resolve, routes};
use crate::config::{BackendName, Config, Namespaces, User};
use crate::model::{Fence, Function, Generation, Revision, Snapshot, Subject, tag};
use crate::openfaas::name::{self, quoted};
use crate::openfaas::{Deployment, FunctionId, Resources, annotation, quantity};

/// With a key, an unsealed stamp this far ahead is a forgery, and must not drag generations along.
const FORGED_LEAD_MILLIS: u64 = 24 * 60 * 60 * 1000;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "invalid function name {0}: use at most 63 lowercase letters, digits and inner dashes, \
         starting with a letter"
    )]
    Name(String),
    #[error("the request gives no `{0}`")]
    Missing(&'static str),
    #[error("the memory {0} is no quantity, such as 128Mi")]
    Memory(String),
    #[error("the annotation `{0}` is required")]
    MissingAnnotation(String),
    #[error(transparent)]
    Annotation(#[from] BadAnnotation),
    #[error(transparent)]
    Constraint(#[from] BadConstraint),
    #[error("the image tag {0} is reserved or invalid as a revision; set {key}", key = annotation::REVISION)]
    Tag(String),
    #[error("backend {name} cannot be used: {why}. The choices are: {choices}")]
    Backend { name: String, why: String, choices: String },
    #[error("no backend can take {function}\n{reasons}")]
    Nowhere { function: FunctionId, reasons: String },
    #[error("no backend has room for {function}\n{reasons}")]
    Full { function: FunctionId, reasons: String },
    #[error("the name {name} clashes with {owner}")]
    Clash { name: String, owner: String },
    #[error(
        "a canary needs revisions, or it would take every call. Set {} to true, or remove {}",
        annotation::REVISIONS,
        annotation::CANARY
    )]
    LoneCanary,
    #[error("function {0} is also on a backend that you may not use")]
    NotYours(FunctionId),
}

/// A deploy that may go ahead.
#[derive(Debug)]
pub struct Admission {
    pub subject: Subject,
    pub revision: Option<Arc<str>>,
    pub fence: Fence,
    /// Where this revision already is, else the current one.
    pub present: Vec<BackendName>,
    intended: Vec<BackendName>,
    /// Where this revision has copies.
    pub holders: Vec<BackendName>,
}

/// Checks what needs no backend, and takes out of the request what backends must not see.
pub fn vet(
    config: &Config,
    user: &User,
    namespace: Arc<str>,
    request: &mut Deployment,
) -> Result<Subject, Refusal> {
    for (field, value) in [("service", &request.service), ("image", &request.image)] {
        if value.trim().is_empty() {
            return Err(Refusal::Missing(field));
        }
    }
    if !name::is_routable(&request.service) {
        return Err(Refusal::Name(quoted(&request.service)));
    }
    let mut memory = request.requests.iter().chain(&request.limits).filter_map(Resources::memory);
    if let Some(text) = memory.find(|text| quantity::bytes(text).is_none()) {
        return Err(Refusal::Memory(quoted(text)));
    }
    request.annotations.retain(|key, _| !annotation::is_reserved(key));
    let is_missing =
        |key: &&String| request.annotations.get(*key).is_none_or(|value| value.trim().is_empty());
    if let Some(key) = config.require_annotations.iter().find(is_missing) {
        return Err(Refusal::MissingAnnotation(key.clone()));
    }
    steering::check(&request.annotations)?;
    let constraints: Vec<String> =
        request.constraints.extract_if(.., |text| constraint::is_ours(text)).collect();
    constraints.iter().try_for_each(|text| Constraint::parse(text).map(drop))?;
    let id = FunctionId::new(namespace, request.service.as_str());
    let (requests, limits) = (request.requests.as_ref(), request.limits.as_ref());
    let subject = judge::subject(id, request.annotations.clone(), requests, limits);
    Ok(Subject { owner: Some(user.name.clone()), constraints, ..subject })
}

pub fn admit(
    snapshot: &Snapshot,
    user: &User,
    subject: Subject,
    image: &str,
) -> Result<Admission, Refusal> {
    let (config, id) = (&*snapshot.config, &subject.id);
    let function = snapshot.function(&id.namespace, &id.name);
    // faasd takes more names than Kubernetes, and what runs there may be updated.
    if function.is_none() && !name::is_portable(&id.name) {
        return Err(Refusal::Name(quoted(&id.name)));
    }
    if function.is_some_and(|function| !may_write(user, config, function)) {
        return Err(Refusal::NotYours(id.clone()));
    }
    let revision = revision_of(config, &subject, image)?;
    let slot = tag::slot(&id.name, revision.as_deref());
    if revision.is_none() && steering::canary(&subject.annotations).is_some() {
        return Err(Refusal::LoneCanary);
    }
    check_clash(snapshot, user, id, &slot, revision.as_deref())?;

    let before = function.and_then(|function| function.revision_in(&slot));
    // A new revision joins the current one, not a canary that was tried on one backend.
    let leader = || resolve::Found { function: function?, revision: None }.leader();
    let present = before
        .or_else(leader)
        .map(|model| judge::present(config, &model.truth, &model.copies))
        .unwrap_or_default();
    let rules = Rules::new(config, &subject, user.backends.as_deref(), &present);
    check_named(snapshot, user, &rules, id)?;
    let fence = rules.fence();
    if fence.backends.is_empty() {
        let granted = config.backends.iter().filter(|backend| user.has_backend(&backend.name));
        let reasons = granted
            .filter_map(|backend| Some(format!("{}: {}", backend.name, rules.exclusion(backend)?)));
        return Err(Refusal::Nowhere {
            function: id.clone(),
            reasons: reasons.collect::<Vec<_>>().join("\n"),
        });
    }
    let intended =
        before.and_then(Revision::stamp).map(|stamp| stamp.backends.clone()).unwrap_or_default();
    let holders = before
        .iter()
        .flat_map(|before| before.own_copies())
        .map(|copy| copy.backend().clone())
        .collect();
    Ok(Admission { subject, revision, fence, present, intended, holders })
}

impl Admission {
    pub fn ask<'a>(&'a self, refused: &'a [BackendName]) -> Ask<'a> {
        let Self { subject, fence, intended, holders, .. } = self;
        Ask { subject, fence, intended, holders, refused, is_background: false }
    }

    /// Refuses a pick that is empty, or that skips a namespace which the routing file promises.
    pub fn check(&self, config: &Config, pick: &Pick) -> Result<(), Refusal> {
        let is_promised = |name: &str| {
            config.backend(name).is_some_and(|backend| backend.namespaces != Namespaces::Listed)
        };
        let breaks_promise = pick
            .passed
            .iter()
            .any(|(name, pass)| matches!(pass, Pass::Namespace(_)) && is_promised(name));
        if !pick.wanted.is_empty() && !breaks_promise {
            return Ok(());
        }
        let function = self.subject.id.clone();
        let lines: Vec<String> =
            pick.passed.iter().map(|(name, pass)| format!("{name}: {pass}")).collect();
        let is_for_room =
            |(_, pass): &(BackendName, Pass)| !matches!(pass, Pass::Namespace(_) | Pass::Draining);
        Err(match !breaks_promise && pick.passed.iter().any(is_for_room) {
            true => Refusal::Full { function, reasons: lines.join("\n") },
            false => Refusal::Nowhere { function, reasons: lines.join("\n") },
        })
    }
}

/// Writing a function needs rights to all its holders, and to those that await a copy.
pub fn may_write(user: &User, config: &Config, function: &Function) -> bool {
    let stamps = function.revisions.iter().filter_map(Revision::stamp);
    let awaiting =
        stamps.flat_map(|stamp| &stamp.backends).filter(|name| config.backend(name).is_some());
    function.copies().map(|copy| copy.backend()).chain(awaiting).all(|name| user.has_backend(name))
}

/// A generation above all that is known of a function.
pub fn next_generation(
    config: &Config,
    known: Option<&Function>,
    now_millis: u64,
    write: u32,
) -> Generation {
    let held =
        known.iter().flat_map(|function| &function.revisions).flat_map(|revision| &revision.copies);
    let credible = held.filter_map(|held| {
        let generation = held.copy.generation()?;
        let is_plausible = generation.millis < now_millis.saturating_add(FORGED_LEAD_MILLIS);
        let is_believed = config.keys.is_empty() && generation.millis < Generation::MAX_MILLIS / 2;
        (is_plausible || is_believed || held.copy.is_sealed()).then_some(generation)
    });
    let buried =
        known.iter().flat_map(|function| &function.graves).map(|grave| grave.tombstone.generation);
    Generation::after(credible.chain(buried).max(), now_millis, write)
}

fn revision_of(
    config: &Config,
    subject: &Subject,
    image: &str,
) -> Result<Option<Arc<str>>, Refusal> {
    let by_route = routes::revisions(config, subject).and_then(|(_, rule)| rule.enabled);
    if by_route != Some(true) && steering::revisions(&subject.annotations) != Some(true) {
        return Ok(None);
    }
    let name =
        steering::revision(&subject.annotations).map_or_else(|| tag::of_image(image), Into::into);
    match tag::is_valid(&name) && name != tag::CURRENT {
        true => Ok(Some(name.as_ref().into())),
        false => Err(Refusal::Tag(quoted(&name))),
    }
}

/// A deploy may take neither another function's name on the backends, nor one of its URLs.
fn check_clash(
    snapshot: &Snapshot,
    user: &User,
    id: &FunctionId,
    slot: &str,
    revision: Option<&str>,
) -> Result<(), Refusal> {
    let is_other = |function: &&Arc<Function>| function.id != *id;
    let holds_slot = |function: &&Arc<Function>| function.revision_in(slot).is_some();
    let occupant = snapshot.functions_in(&id.namespace).filter(is_other).find(holds_slot);
    let urls = revision
        .map(|revision| format!("{}-{revision}", id.name))
        .into_iter()
        .chain([id.name.to_string()]);
    let mut answering =
        urls.filter_map(|url| Some((resolve::find(snapshot, &id.namespace, &url)?.function, url)));
    match occupant
        .map(|function| (function, slot.to_owned()))
        .or_else(|| answering.find(|(function, _)| is_other(function)))
    {
        Some((function, name)) => {
            let owner = match function.copies().any(|copy| user.has_backend(copy.backend())) {
                true => format!("function {}", function.id.name),
                false => "a function on a backend that you may not use".to_owned(),
            };
            Err(Refusal::Clash { name, owner })
        }
        None => Ok(()),
    }
}

/// Every backend that the gateway annotation names must be one that the function can have.
fn check_named(
    snapshot: &Snapshot,
    user: &User,
    rules: &Rules<'_>,
    id: &FunctionId,
) -> Result<(), Refusal> {
    let config = &*snapshot.config;
    let objection =
        |name: &str| match config.backend(name).filter(|backend| user.has_backend(&backend.name)) {
            // The same words for both, so that a tenant learns nothing of other backends.
            None => Some("you have no backend of that name".to_owned()),
            Some(backend) => {
                rules.exclusion_if_named(backend).map(|why| why.to_string()).or_else(|| {
                    let lacks =
                        snapshot.sites.get(name).is_some_and(|site| site.lacks(&id.namespace));
                    lacks.then(|| Pass::Namespace(id.namespace.clone()).to_string())
                })
            }
        };
    let mut named = rules.named.iter().filter(|name| *name != "*");
    let Some((name, why)) = named.find_map(|name| Some((quoted(name), objection(name)?))) else {
        return Ok(());
    };
    let names = config.backends.iter().map(|backend| &backend.name);
    Err(Refusal::Backend {
        name,
        why,
        choices: listed(names.filter(|name| objection(name).is_none())),
    })
}
