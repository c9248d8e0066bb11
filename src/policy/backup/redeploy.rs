//! One saved revision, as a deploy under its own owner and by today's routes.

use std::sync::Arc;

use crate::config::{BackendName, Config, User};
use crate::model::{
    Evidence, Function, Generation, PlacementInput, Rank, SavedRevision, Stamp, tag,
};
use crate::openfaas::name::{listed, quoted};
use crate::openfaas::{Deployment, FunctionId};
use crate::policy::placement::admit::{self, Admission};
use crate::policy::placement::place::{self, PlacementRequest, SkipReason, UsageTable};
use crate::policy::placement::{AdmitError, check_has_users, fence, vet_form};

/// A saved revision whose request has been checked, with the stamp that it is to have.
pub struct Redeploy {
    pub input: PlacementInput,
    pub request: Deployment,
    /// Its `backends` are where the revision was.
    stamp: Stamp,
    /// Whether the function's other revisions must not be restored without this one.
    pub is_essential: bool,
    /// Whether it comes back as replaced, and so gets only the calls that name it.
    pub is_parked: bool,
}

impl Redeploy {
    pub(super) fn new(
        id: &FunctionId,
        saved: &SavedRevision,
        generation: Generation,
    ) -> Result<Self, AdmitError> {
        if let Some(name) = saved.revision.as_deref().filter(|name| !tag::is_revision(name)) {
            return Err(AdmitError::Tag(quoted(name)));
        }
        let mut request = Deployment {
            service: id.name.to_string(),
            namespace: String::new(),
            ..saved.request.clone()
        };
        let input = vet_form(id.namespace.clone(), &mut request)?;
        let input = input.owned_by(&saved.owner).sent_by(saved.outer.clone());
        let stamp = Stamp {
            // Today's routes may give it other backends, and two lists must never share a rank.
            rank: Rank { generation, restamps: saved.restamps }.restamped(),
            revision: saved.revision.clone(),
            backends: saved.backends.clone(),
            constraints: input.constraints.clone(),
            origin: saved.origin.clone(),
            grant: saved.grant.clone(),
            trial: saved.trial,
            outer: saved.outer.clone(),
            ..Stamp::new(id, saved.owner.clone(), generation)
        };
        Ok(Self { input, request, stamp, is_essential: false, is_parked: false })
    }

    pub fn revision(&self) -> Option<&Arc<str>> {
        self.stamp.revision.as_ref()
    }

    /// The revision's name on the backends.
    pub fn slot(&self) -> Arc<str> {
        self.stamp.slot().name
    }

    pub fn generation(&self) -> Generation {
        self.stamp.rank.generation
    }

    /// Whether the slot holds this deploy or a later one, or a function that has no stamp.
    pub fn is_superseded_in(&self, function: &Function) -> bool {
        holds_deploy(function, &self.slot(), self.generation())
    }

    /// Checks the deploy for the admin who restores it, and gives the stamp to write.
    pub fn admit(
        &self,
        evidence: Evidence<'_>,
        admin: &User,
    ) -> Result<(Admission, Stamp), AdmitError> {
        check_owner(evidence.config(), admin, &self.stamp)?;
        check_has_users(evidence.config(), &self.request)?;
        let admission =
            admit::admit_again(evidence, admin, self.input.clone(), &self.request, &self.stamp)?;
        let id = &self.input.id;
        let within_grant = |mut granted: Vec<BackendName>| {
            granted.retain(|backend| admin.has_backend(backend));
            granted
        };
        let stamp = Stamp {
            backends: Vec::new(),
            grant: self.stamp.grant.clone().map(within_grant),
            in_place: admission.in_place.clone(),
            recovers: admission.recovers,
            inherits: admission.inherits.clone(),
            unseen: evidence.silent_in(&id.namespace).cloned().collect(),
            ..self.stamp.clone()
        };
        Ok((admission, stamp))
    }

    /// The backends that would get a copy. The new copies are counted in `usage`.
    pub(super) fn foresee(
        &self,
        evidence: Evidence<'_>,
        admin: &User,
        usage: &mut UsageTable,
    ) -> Result<Vec<BackendName>, AdmitError> {
        let (admission, _) = self.admit(evidence, admin)?;
        let request = PlacementRequest { usage: Some(usage), ..admission.request(&[]) };
        let placed = place::place(evidence, &request);
        admission.check(evidence.config(), &placed)?;
        let id = &self.input.id;
        if placed.wanted.iter().all(|backend| evidence.is_away(backend, &id.namespace)) {
            let reasons = format!("{}: {}", listed(&placed.wanted), SkipReason::Silent);
            return Err(AdmitError::Nowhere { function: id.clone(), reasons });
        }
        for backend in placed.wanted.iter().filter(|name| !admission.holders.contains(name)) {
            usage.entry(backend.clone()).or_default().add(self.input.memory);
        }
        Ok(placed.wanted)
    }
}

/// Whether `slot` holds a deploy that a restore of this `generation` must not be written over.
pub(super) fn holds_deploy(function: &Function, slot: &str, generation: Generation) -> bool {
    let Some(revision) = function.revision_in(slot) else { return false };
    match revision.newest.generation() {
        Some(deployed) => deployed >= generation,
        None => !revision.newest.is_unreadable(),
    }
}

/// Background writes go by the owner's grant. So an admin may name only an owner whose grant lies
/// within the admin's own, since anyone can write a backup.
fn check_owner(config: &Config, admin: &User, stamp: &Stamp) -> Result<(), AdmitError> {
    let owners_grant = fence::grant(config, stamp);
    let is_owners = |name: &&BackendName| owners_grant.is_none_or(|names| names.contains(name));
    let names = config.backends.iter().map(|backend| &backend.name);
    if names.filter(is_owners).all(|name| admin.has_backend(name)) {
        Ok(())
    } else {
        Err(AdmitError::OwnerReachesFurther(quoted(&stamp.owner)))
    }
}
