//! How handlers get a view that is fresh enough, and refuse a namespace that it lacks.

use super::Api;
use super::context::RequestContext;
use super::error::ApiError;
use crate::inventory::Asker;
use crate::inventory::{ReadScope, Reading};
use crate::model::BackendState;
use crate::openfaas::FunctionId;
use crate::openfaas::name::{self, listed};
use crate::policy::placement::namespace;

impl Api {
    /// A live read. Another federator is answered from memory, or two that list each other would
    /// wait for each other.
    pub(super) async fn listing(&self, context: &RequestContext, scope: &ReadScope) -> Reading {
        if context.is_from_federator && self.inventory.is_ready() {
            return context.view.clone();
        }
        self.inventory.read(scope, context.view.config().timeouts.list, "timeouts.list").await
    }

    /// A view in which the function is known, if a look-up can find it.
    pub(super) async fn knowing(&self, context: &RequestContext, id: &FunctionId) -> Reading {
        match context.find(&context.view, id) {
            Ok(_) => context.view.clone(),
            Err(_) => self.inventory.look_up(Asker::User, [&*id.namespace].into_iter()).await,
        }
    }
}

/// A namespace that none of the user's backends has is a mistake, unless nobody named it.
pub fn refuse_unserved(
    context: &RequestContext,
    view: &Reading,
    name: &str,
) -> Result<(), ApiError> {
    let is_implied = *namespace::implied(view.config(), &context.user) == *name;
    if is_implied || context.backends(&view.snapshot).any(|backend| !backend.lacks(name)) {
        return Ok(());
    }
    Err(unserved(context, view, name))
}

pub fn unserved(context: &RequestContext, view: &Reading, name: &str) -> ApiError {
    let name = name::quoted(name);
    let backends = listed(context.backends(&view.snapshot).map(BackendState::name));
    ApiError::Invalid(format!("the namespace {name} is missing or forbidden on: {backends}"))
}
