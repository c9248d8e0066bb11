//! Decides which revision a deploy makes, and whether it is rolled out.
//!
//! Without `rollout`, a deploy makes or updates the revision that its tag names. Under `rollout`,
//! no change may reach a revision that serves, so the first row that fits decides:
//!
//! | The function has | The deploy | Rollout |
//! |---|---|---|
//! | No revision at all | Makes `TAG` | None, unless an earlier one turns up |
//! | The same request as its current revision | Writes that again | None |
//! | The same request as its canary on trial | Writes that again | Goes on |
//! | The same request as another revision | Writes that again | Starts |
//! | No revision of this tag | Makes `TAG` | Starts |
//! | A revision of this tag | Makes `TAG+SUFFIX` | Starts |
//!
//! An image that is [floating](tag::is_floating) is never the same request twice. A backend that
//! has never been read may hold `TAG`, so while there is one, a new revision always gets a suffix.

use std::sync::Arc;

use super::AdmitError;
use crate::config::{Config, User};
use crate::model::{Evidence, Keyring, PlacementInput, Rank, Revision, Role, TrialKind, tag};
use crate::openfaas::Deployment;
use crate::openfaas::name::quoted;
use crate::policy::{FunctionSettings, annotations};

/// A deploy, as the rules in this folder are asked about it.
#[derive(Clone, Copy)]
pub struct DeployRequest<'a> {
    pub user: &'a User,
    /// Without what backends may not see.
    pub request: &'a Deployment,
    pub keys: &'a Keyring,
}

/// The revision that a deploy writes.
#[derive(Debug, Default)]
pub struct Naming {
    /// `None` if the function has revisions off.
    pub revision: Option<Arc<str>>,
    pub trial: Option<TrialKind>,
    /// The rank of the deploy that this one repeats. Keeping its generation keeps its rollout's steps.
    pub resumes: Option<Rank>,
}

/// The table at the top of this file.
pub fn name(
    evidence: Evidence<'_>,
    input: &PlacementInput,
    deploy: DeployRequest<'_>,
) -> Result<Naming, AdmitError> {
    let config = evidence.config();
    let Some(tag) = tag_of(config, input, &deploy.request.image)? else {
        return Ok(Naming::default());
    };
    let named = |revision: &str, trial: Option<TrialKind>| Naming {
        revision: Some(revision.into()),
        trial,
        resumes: None,
    };
    if FunctionSettings::of(config, input).rollout.is_none() {
        return Ok(named(&tag, None));
    } else if annotations::canary(&input.annotations).is_some() {
        return Err(AdmitError::CanaryInRollout);
    }
    let function = evidence.snapshot.function(&input.id.namespace, &input.id.name);
    let revisions = function.map_or(&[][..], |function| &function.revisions);

    // A copy that no key opens serves nothing, and is there to be written over.
    let is_of_tag = |revision: &&Revision| {
        *tag::without_suffix(revision.name()) == *tag && !revision.newest.is_unreadable()
    };
    let of_tag = || revisions.iter().filter(is_of_tag);
    let repeated = of_tag().filter(|revision| is_repeat_of(revision, input, deploy.request));
    let canary = Some(if revisions.is_empty() { TrialKind::First } else { TrialKind::Canary });
    let is_tag_free = of_tag().next().is_none() && !is_any_unread(evidence, input, deploy.user);
    Ok(match repeated.min_by_key(|revision| revision.role != Role::Current) {
        Some(same) if same.role == Role::Current => named(same.name(), None),
        Some(same) => Naming {
            resumes: rank_to_resume(evidence, same, deploy.user),
            ..named(same.name(), canary)
        },
        None if is_tag_free => named(&tag, canary),
        None => named(&format!("{tag}+{}", suffix(revisions.first(), input, deploy)), canary),
    })
}

/// The tag of a deploy: its `revision` annotation, or else its image's tag. `None` if the function
/// has revisions off.
pub fn tag_of(
    config: &Config,
    input: &PlacementInput,
    image: &str,
) -> Result<Option<Arc<str>>, AdmitError> {
    if !FunctionSettings::of(config, input).has_revisions {
        return Ok(None);
    }
    let name =
        annotations::revision(&input.annotations).map_or_else(|| tag::of_image(image), Into::into);
    if !tag::is_valid(&name) || name == tag::CURRENT {
        return Err(AdmitError::Tag(quoted(&name)));
    }
    Ok(Some(name.as_ref().into()))
}

/// Whether a deploy asks for just what this revision's last deploy asked for.
pub fn is_repeat_of(revision: &Revision, input: &PlacementInput, request: &Deployment) -> bool {
    let Some(stamp) = revision.stamp() else { return false };
    !tag::is_floating(&request.image)
        && stamp.constraints == input.constraints
        && stamp.deployment().as_ref() == Some(request)
}

/// `None` unless the revision is on trial, and a write under its old generation is safe. A silent
/// backend may hold a later tombstone, which would cover that write.
fn rank_to_resume(evidence: Evidence<'_>, revision: &Revision, user: &User) -> Option<Rank> {
    let stamp = revision.stamp()?;
    let is_all_seen = evidence.silent_in(&stamp.namespace).next().is_none();
    (revision.role.is_on_trial() && stamp.owner == user.name && is_all_seen).then_some(stamp.rank)
}

fn is_any_unread(evidence: Evidence<'_>, input: &PlacementInput, user: &User) -> bool {
    let namespace = &input.id.namespace;
    let mut silent = evidence.silent_in(namespace).filter(|backend| user.has_backend(backend));
    silent.any(|backend| evidence.functions(backend, namespace).is_unread())
}

/// Every federator gives one deploy the same suffix. It is signed, since a plain digest would let
/// anyone who sees the name test guesses at the function's environment.
fn suffix(last: Option<&Revision>, input: &PlacementInput, deploy: DeployRequest<'_>) -> String {
    let last_deploy = last.map(|last| last.generation().millis);
    let content = serde_json::json!([deploy.request, input.constraints, last_deploy]);
    let signature = deploy.keys.sign(&format!("revision:{}/{content}", input.id));
    signature.chars().take(tag::SUFFIX_DIGITS).collect()
}
