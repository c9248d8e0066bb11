//! The checks of a deploy that need no backend.

use std::sync::Arc;

use super::constraint::{self, Constraint};
use super::{AdmitError, bounds, overrides};
use crate::config::{Auth, Config, User};
use crate::model::PlacementInput;
use crate::openfaas::name::{self, quoted};
use crate::openfaas::schedule::Schedule;
use crate::openfaas::{Deployment, FunctionId, NAME_LABEL, Resources, annotation, quantity};
use crate::policy::retry::RetrySettings;
use crate::policy::{annotations, routes};

/// Checks a deploy request, and gives what placement needs to know of it. Also takes out of the
/// request what backends must not see.
pub fn vet(
    config: &Config,
    user: &User,
    namespace: Arc<str>,
    request: &mut Deployment,
) -> Result<PlacementInput, AdmitError> {
    let input = vet_form(namespace, request)?;
    let is_missing =
        |key: &&String| request.annotations.get(*key).is_none_or(|value| value.trim().is_empty());
    if let Some(key) = config.require_annotations.iter().find(is_missing) {
        return Err(AdmitError::MissingAnnotation(key.clone()));
    }
    check_has_users(config, request)?;
    if config.queue.is_some() {
        RetrySettings::check(&request.annotations)?;
    }
    let fires_schedules = config.queue.as_ref().is_some_and(|queue| queue.fires_schedules);
    if fires_schedules && let Some(Err(cause)) = Schedule::of(&request.annotations) {
        return Err(AdmitError::Schedule(cause));
    }
    overrides::check(config, user, request)?;
    Ok(input.owned_by(&user.name))
}

/// Refuses a private function that pages of any origin could call. `input` has its final namespace.
pub fn check_origins(config: &Config, input: &PlacementInput) -> Result<(), AdmitError> {
    let calls = routes::calls(config, &[input]);
    if calls.is_private && calls.cors.is_some_and(|cors| cors.allows_any()) {
        return Err(AdmitError::PrivateForAnyOrigin);
    }
    Ok(())
}

/// Refuses a private function that nobody could call.
pub fn check_has_users(config: &Config, request: &Deployment) -> Result<(), AdmitError> {
    if config.auth == Auth::None && annotations::is_private(&request.annotations) {
        return Err(AdmitError::PrivateWithoutUsers);
    }
    Ok(())
}

/// The part of [`vet`] that holds under any routing file. A restore begins with this, since its
/// request was accepted under the file of its own day.
pub fn vet_form(
    namespace: Arc<str>,
    request: &mut Deployment,
) -> Result<PlacementInput, AdmitError> {
    bounds::check(request)?;
    for (field, value) in [("service", &request.service), ("image", &request.image)] {
        if value.trim().is_empty() {
            return Err(AdmitError::Missing(field));
        }
    }
    if !name::is_routable(&request.service) {
        return Err(AdmitError::Name(quoted(&request.service)));
    }
    let mut memory = request.requests.iter().chain(&request.limits).filter_map(Resources::memory);
    if let Some(text) = memory.find(|text| quantity::bytes(text).is_none()) {
        return Err(AdmitError::Memory(quoted(text)));
    }
    request.annotations.retain(|key, _| !annotation::is_reserved(key));
    // A client that has read the function writes this back, and a revision has another name.
    request.labels.remove(NAME_LABEL);
    annotations::check(&request.annotations)?;
    let constraints: Vec<String> =
        request.constraints.extract_if(.., |text| constraint::is_ours(text)).collect();
    for text in &constraints {
        Constraint::parse(text)?;
    }
    let id = FunctionId::new(namespace, request.service.as_str());
    let input = PlacementInput::new(id, request.annotations.clone())
        .sized(request.requests.as_ref(), request.limits.as_ref());
    Ok(PlacementInput { constraints, ..input })
}
