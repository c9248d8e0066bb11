//! Decides whether a user's deploy may go ahead, and under which stamp.

use std::sync::Arc;

use super::fence::{self, FenceRules};
use super::naming::{self, DeployRequest, Naming};
use super::place::{Placed, PlacementRequest, SkipReason};
use super::{AdmitError, privacy};
use crate::config::{BackendName, Config, Namespaces, Role, User};
use crate::model::{
    Evidence, Fence, Function, Generation, PlacementInput, Revision, Snapshot, Stamp, tag,
};
use crate::openfaas::name::{self, listed, quoted};
use crate::openfaas::{Deployment, FunctionId};
use crate::policy::routing::resolve;
use crate::policy::{annotations, unreadable};

/// A plain stamp or a claim this far ahead is a forgery, and must not drag generations along.
const FORGED_LEAD_MILLIS: u64 = 24 * 60 * 60 * 1000;

/// A deploy that may go ahead, as [`admit`] makes it. Its fence is never empty.
///
/// The caller places it with [`Self::request`], and has [`Self::check`] judge the result.
#[derive(Debug)]
pub struct Admission {
    pub input: PlacementInput,
    pub naming: Naming,
    /// See [`Stamp::in_place`](crate::model::Stamp::in_place).
    pub in_place: Vec<BackendName>,
    /// Whether the deploy takes the place of copies whose stamps are unreadable.
    pub recovers: bool,
    /// The other revisions that stay trusted beside this one, though their stamps are not sealed.
    pub inherits: Vec<Arc<str>>,
    pub fence: Fence,
    /// Where this revision already is. For a new revision, where the current revision is.
    pub present: Vec<BackendName>,
    /// The backends that this revision's last stamp names.
    intended: Vec<BackendName>,
    /// Where this revision has copies.
    pub holders: Vec<BackendName>,
    /// The backends that must have this deploy before it is accepted, since it makes the function
    /// private and their copies are public.
    pub public_holders: Vec<BackendName>,
}

/// Checks a deploy against the user's rights and the functions that exist, and finds its fence.
pub fn admit(
    evidence: Evidence<'_>,
    input: PlacementInput,
    deploy: DeployRequest<'_>,
) -> Result<Admission, AdmitError> {
    let (snapshot, user) = (evidence.snapshot, deploy.user);
    let (config, id) = (&*snapshot.config, &input.id);
    let function = snapshot.function(&id.namespace, &id.name);
    // faasd takes more names than Kubernetes, and what runs there may be updated.
    if function.is_none() && !name::is_portable(&id.name) {
        return Err(AdmitError::Name(quoted(&id.name)));
    }
    check_access(snapshot, user, id)?;
    let naming = naming::name(evidence, &input, deploy)?;
    if naming.revision.is_none() && annotations::canary(&input.annotations).is_some() {
        return Err(AdmitError::LoneCanary);
    }
    check_clash(snapshot, user, id, naming.revision.as_deref())?;

    let slot = tag::slot(&id.name, naming.revision.as_deref());
    let before = function.and_then(|function| function.revision_in(&slot));
    // A new revision joins the current one, not a canary that was tried on one backend.
    let main_revision = || resolve::Found { function: function?, revision: None }.main_revision();
    let precedent = before.or_else(main_revision);
    let homes = precedent.map(|revision| revision.fence.homes.clone()).unwrap_or_default();
    let present = precedent
        .map(|revision| fence::present(config, &revision.newest, &revision.instances, &homes))
        .unwrap_or_default();
    let rules = FenceRules::new(config, &input, user.backends.as_deref(), &present);
    check_named(snapshot, user, &rules, id)?;
    let fence = Fence { homes, ..usable_fence(config, user, rules, id)? };
    Ok(Admission {
        present,
        recovers: unreadable::is_recovery(evidence, user, id),
        intended: before.map(|before| before.stamped_backends().to_vec()).unwrap_or_default(),
        public_holders: privacy::public_holders(evidence, user, &input),
        ..Admission::new(snapshot, input, deploy.request, naming, fence)
    })
}

/// Like [`admit`], for a deploy that was accepted once and is now restored with this `stamp`.
///
/// It keeps its revision and its owner's grant, and starts from the backends that it was on. Its
/// gateway annotation may name backends that have gone since.
pub fn admit_again(
    evidence: Evidence<'_>,
    admin: &User,
    input: PlacementInput,
    request: &Deployment,
    stamp: &Stamp,
) -> Result<Admission, AdmitError> {
    let (snapshot, config, id) = (evidence.snapshot, evidence.config(), &input.id);
    check_access(snapshot, admin, id)?;
    check_clash(snapshot, admin, id, stamp.revision.as_deref())?;
    let mut present = stamp.backends.clone();
    present.retain(|name| config.backend(name).is_some());
    let rules = FenceRules::new(config, &input, fence::grant(config, stamp), &present);
    let fence = usable_fence(config, admin, rules, id)?;
    let naming = Naming { revision: stamp.revision.clone(), trial: stamp.trial, resumes: None };
    Ok(Admission {
        recovers: unreadable::is_recovery(evidence, admin, id),
        intended: present.clone(),
        present,
        ..Admission::new(snapshot, input, request, naming, fence)
    })
}

/// Refuses a write of a function that is beyond the user's grant, or locked against the user.
pub fn check_access(snapshot: &Snapshot, user: &User, id: &FunctionId) -> Result<(), AdmitError> {
    let Some(function) = snapshot.function(&id.namespace, &id.name) else { return Ok(()) };
    if !may_write(user, &snapshot.config, function) {
        return Err(AdmitError::NotYours(id.clone()));
    }
    match unreadable::lock_against(user, function) {
        Some(cause) => Err(AdmitError::Locked(id.clone(), cause)),
        None => Ok(()),
    }
}

/// The fence, unless it is empty. The error then has a reason for each backend that `user` has.
fn usable_fence(
    config: &Config,
    user: &User,
    rules: FenceRules<'_>,
    id: &FunctionId,
) -> Result<Fence, AdmitError> {
    let fence = rules.fence();
    if !fence.backends.is_empty() {
        return Ok(fence);
    }
    let granted = config.backends.iter().filter(|backend| user.has_backend(&backend.name));
    let reasons = granted
        .filter_map(|backend| Some(format!("{}: {}", backend.name, rules.exclusion(backend)?)));
    let reasons = reasons.collect::<Vec<_>>().join("\n");
    Err(AdmitError::Nowhere { function: id.clone(), reasons })
}

impl Admission {
    /// Fills in what follows from the copies that are in the revision's slot.
    fn new(
        snapshot: &Snapshot,
        input: PlacementInput,
        request: &Deployment,
        naming: Naming,
        fence: Fence,
    ) -> Self {
        let function = snapshot.function(&input.id.namespace, &input.id.name);
        let slot = tag::slot(&input.id.name, naming.revision.as_deref());
        let before = function.and_then(|function| function.revision_in(&slot));
        let copies = before.iter().flat_map(|before| before.own_instances());
        let in_place = before.map(|before| updated_in_place(before, &input, request));
        Self {
            holders: copies.map(|copy| copy.backend().clone()).collect(),
            in_place: in_place.unwrap_or_default(),
            inherits: function.map(|function| unsealed_slots(function, &slot)).unwrap_or_default(),
            input,
            naming,
            fence,
            recovers: false,
            present: Vec::new(),
            intended: Vec::new(),
            public_holders: Vec::new(),
        }
    }

    /// What to ask of placement. `refused` are the backends that have said that they are full.
    pub fn request<'a>(&'a self, refused: &'a [BackendName]) -> PlacementRequest<'a> {
        let Self { input, fence, intended, holders, .. } = self;
        PlacementRequest {
            input,
            fence,
            intended,
            holders,
            refused,
            usage: None,
            is_background: false,
        }
    }

    /// Refuses a placement that is empty, skips a namespace which the routing file promises, or
    /// leaves a public copy of a private function.
    pub fn check(&self, config: &Config, placed: &Placed) -> Result<(), AdmitError> {
        let is_promised = |name: &str| {
            config.backend(name).is_some_and(|backend| backend.namespaces != Namespaces::Listed)
        };
        let breaks_promise = placed
            .skipped
            .iter()
            .any(|(name, reason)| matches!(reason, SkipReason::Namespace(_)) && is_promised(name));
        if !placed.wanted.is_empty() && !breaks_promise {
            return self.check_privacy(placed);
        }
        let function = self.input.id.clone();
        let lines: Vec<String> =
            placed.skipped.iter().map(|(name, reason)| format!("{name}: {reason}")).collect();
        let is_for_room = |(_, reason): &(BackendName, SkipReason)| {
            !matches!(reason, SkipReason::Namespace(_) | SkipReason::Draining)
        };
        let reasons = lines.join("\n");
        if !breaks_promise && placed.skipped.iter().any(is_for_room) {
            Err(AdmitError::Full { function, reasons })
        } else {
            Err(AdmitError::Nowhere { function, reasons })
        }
    }

    fn check_privacy(&self, placed: &Placed) -> Result<(), AdmitError> {
        let left_out: Vec<&BackendName> =
            self.public_holders.iter().filter(|name| !placed.wanted.contains(name)).collect();
        if left_out.is_empty() {
            return Ok(());
        }
        let function = self.input.id.clone();
        Err(AdmitError::PublicElsewhere { function, backends: listed(left_out) })
    }
}

/// Writing a function needs rights to all its holders, and to those that await a copy.
pub fn may_write(user: &User, config: &Config, function: &Function) -> bool {
    let stamps = function.revisions.iter().filter_map(|revision| revision.stamp());
    let awaiting =
        stamps.flat_map(|stamp| &stamp.backends).filter(|name| config.backend(name).is_some());
    function
        .instances()
        .map(|instance| instance.backend())
        .chain(awaiting)
        .all(|name| user.has_backend(name))
}

/// A generation above all that is known of a function.
pub fn next_generation(known: Option<&Function>, now_millis: u64, write: u32) -> Generation {
    let instances = known.iter().flat_map(|function| function.all_instances());
    let credible = instances.filter_map(|instance| {
        let generation = instance.generation().or(instance.claimed_generation())?;
        (is_plausible(generation, now_millis) || instance.is_sealed()).then_some(generation)
    });
    let marked =
        known.iter().flat_map(|function| &function.marks).map(|known| known.mark.generation);
    Generation::after(credible.chain(marked).max(), now_millis, write)
}

/// Whether a generation that no key vouches for can be that of a real write.
pub fn is_plausible(generation: Generation, now_millis: u64) -> bool {
    generation.millis < now_millis.saturating_add(FORGED_LEAD_MILLIS)
}

/// The holders of `revision` on which this deploy would be written over a running copy.
fn updated_in_place(
    revision: &Revision,
    input: &PlacementInput,
    request: &Deployment,
) -> Vec<BackendName> {
    let is_repeat = naming::is_repeat_of(revision, input, request);
    let copies = revision.own_instances().filter(|copy| {
        let has_same_request = is_repeat && copy.generation() == revision.newest.generation();
        copy.would_be_updated_in_place(has_same_request)
    });
    copies.map(|copy| copy.backend().clone()).collect()
}

/// The slots of the trusted revisions that have no sealed stamp, less the one being deployed.
fn unsealed_slots(function: &Function, deployed_slot: &str) -> Vec<Arc<str>> {
    let trusted = function.revisions.iter().filter(|revision| revision.is_trusted);
    let newest_copies = trusted.map(|revision| &revision.newest);
    let unsealed = newest_copies.filter(|copy| !copy.is_sealed() && !copy.is_unreadable());
    unsealed.map(|copy| copy.name.clone()).filter(|slot| **slot != *deployed_slot).collect()
}

/// A deploy may take neither another function's name on the backends, nor one of its URLs.
fn check_clash(
    snapshot: &Snapshot,
    user: &User,
    id: &FunctionId,
    revision: Option<&str>,
) -> Result<(), AdmitError> {
    let slot: &str = &tag::slot(&id.name, revision);
    // The function of an unreadable copy may be only a guess, so an admin may deploy over the copy.
    let gives_way = |function: &Function| {
        user.role == Role::Admin
            && may_write(user, &snapshot.config, function)
            && function.instances().all(|copy| copy.is_unreadable())
    };
    let is_other = |function: &&Arc<Function>| function.id != *id && !gives_way(function);
    let holds_slot = |function: &&Arc<Function>| function.revision_in(slot).is_some();
    let occupant = snapshot.functions_in(&id.namespace).filter(is_other).find(holds_slot);
    let urls = revision
        .map(|revision| format!("{}-{revision}", id.name))
        .into_iter()
        .chain([id.name.to_string()]);
    let mut answering =
        urls.filter_map(|url| Some((resolve::find(snapshot, &id.namespace, &url)?.function, url)));
    let clash = match occupant {
        Some(function) => Some((function, slot.to_owned())),
        None => answering.find(|(function, _)| is_other(function)),
    };
    let Some((function, name)) = clash else { return Ok(()) };
    let owner = if function.instances().any(|instance| user.has_backend(instance.backend())) {
        format!("function {}", function.id.name)
    } else {
        "a function on a backend that you may not use".to_owned()
    };
    Err(AdmitError::Clash { name, owner })
}

/// Every backend that the gateway annotation names must be one that the function can have.
fn check_named(
    snapshot: &Snapshot,
    user: &User,
    rules: &FenceRules<'_>,
    id: &FunctionId,
) -> Result<(), AdmitError> {
    let config = &*snapshot.config;
    let objection = |name: &str| {
        let Some(backend) = config.backend(name).filter(|backend| user.has_backend(&backend.name))
        else {
            // An unknown backend and a forbidden one get the same words, so that a tenant learns
            // nothing of other backends.
            return Some("you have no backend of that name".to_owned());
        };
        if let Some(exclusion) = rules.exclusion_if_named(backend) {
            return Some(exclusion.to_string());
        }
        let lacks = snapshot.backends.get(name).is_some_and(|state| state.lacks(&id.namespace));
        lacks.then(|| SkipReason::Namespace(id.namespace.clone()).to_string())
    };
    let mut named = rules.named.iter().filter(|name| *name != "*");
    let Some((name, why)) = named.find_map(|name| Some((quoted(name), objection(name)?))) else {
        return Ok(());
    };
    let names = config.backends.iter().map(|backend| &backend.name);
    Err(AdmitError::UnusableBackend {
        name,
        why,
        choices: listed(names.filter(|name| objection(name).is_none())),
    })
}
